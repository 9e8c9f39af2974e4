import socket
from http.client import HTTPConnection
from ipaddress import IPv4Address

import pytest

from edge_app.console import web
from edge_app.console.card import card_page
from edge_app.console.pin import Pin
from edge_app.errors import InputError
from tests.clinic import Clinic


class Clock:
    seconds = 0.0

    def __call__(self):
        return self.seconds


def wrong(pin):
    return f"{(int(pin.value) + 1) % 10**6:06}"


def every_request(app, slide):
    values = {
        "uuid": slide.uuid,
        "key": slide.uuid,
        "name": "gallery.js",
        "number": 1,
        "filename": "base.css",
    }
    for rule in app.url_map.iter_rules():
        path = rule.build({name: values[name] for name in rule.arguments})[1]
        for method in rule.methods & {"GET", "POST"}:
            yield method, path


def test_only_signing_in_and_styles_answer_before_the_pin(clinic, stranger, system_calls):
    slide, answered = clinic.screen("K-4711"), set()
    for method, path in every_request(stranger.application, slide):
        response = stranger.open(path, method=method, data={"pin": "x", "language": "en"})
        assert "K-4711" not in response.text and slide.uuid not in response.text
        answered |= set() if response.status_code == 401 else {path}
    assert answered == {"/", "/language", "/new-pin", "/static/base.css"}
    assert 'type="password"' in stranger.get("/").text
    assert system_calls == []


@pytest.mark.parametrize("origin", ["http://elsewhere.test", "http://localhost:81", "null", ""])
def test_no_form_is_taken_from_another_site(clinic, operator, origin, system_calls):
    slide = clinic.screen("K-1")
    for method, path in every_request(operator.application, slide):
        if method == "POST":
            assert operator.post(path, environ_base={"HTTP_ORIGIN": origin}).status_code == 403
    assert system_calls == []


def test_the_page_does_not_answer_under_a_foreign_name(stranger):
    assert stranger.get("/", headers={"Host": "elsewhere.test"}).status_code == 400


def test_the_session_is_hidden_from_scripts_and_other_sites(operator):
    cookie = operator.get_cookie("papscreen")
    assert (cookie.http_only, cookie.same_site) == (True, "Strict")
    headers = operator.get("/slides").headers
    assert headers["Cache-Control"] == "no-store"
    assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]


def test_locking_the_page_ends_the_session(operator):
    assert operator.get("/slides").status_code == 200
    operator.post("/sign-out")
    assert operator.get("/slides").status_code == 401


def test_after_five_wrong_tries_even_the_right_pin_must_wait(clinic, stranger):
    tries = [wrong(clinic.pin)] * 5 + [clinic.pin.value]
    answers = [stranger.post("/sign-in", data={"pin": pin}).status_code for pin in tries]
    assert answers == [401, 401, 401, 401, 429, 429]


def test_a_day_of_guessing_gets_about_a_hundred_tries(clinic):
    now, tries = Clock(), 0
    pin = Pin(clinic.store, now)
    while now.seconds < 86_400:
        pin.sign_in(wrong(pin))
        tries += 1
        now.seconds += pin.wait_s
    assert tries < 110
    assert pin.sign_in(pin.value)


def test_a_session_ends_after_a_working_day(clinic):
    now = Clock()
    pin = Pin(clinic.store, now)
    token = pin.sign_in(pin.value)
    assert pin.admits(token)
    now.seconds += 13 * 3600
    assert not pin.admits(token)


def test_the_pin_is_the_devices_own_and_outlasts_a_restart(clinic, tmp_path):
    assert Pin(clinic.store).value == clinic.pin.value
    assert len({Clinic(tmp_path / str(number)).pin.value for number in range(3)}) > 1


def test_a_lost_pin_is_reset_once_after_the_button_and_no_slide_is_lost(clinic, stranger, operator):
    clinic.screen("K-1")
    assert stranger.post("/new-pin").status_code == 403
    clinic.pin.allow_reset()
    shown = stranger.post("/new-pin").text
    assert f">{clinic.pin.value}<" in shown
    assert stranger.post("/new-pin").status_code == 403
    assert operator.get("/slides").status_code == 401
    stranger.post("/sign-in", data={"pin": clinic.pin.value})
    assert "K-1" in stranger.get("/slides").text


def test_the_chance_to_reset_passes(clinic):
    now = Clock()
    pin = Pin(clinic.store, now)
    pin.allow_reset()
    now.seconds += 301
    assert pin.reset() is None


@pytest.mark.parametrize(
    ("hotspot", "expected"),
    [(None, []), ("0.0.0.0", []), ("10.42.0.1", ["10.42.0.1"])],
)
def test_the_page_listens_on_loopback_and_the_hotspot_only(tmp_path, hotspot, expected):
    clinic = Clinic(tmp_path, hotspot_address=hotspot and IPv4Address(hotspot))
    assert web.addresses(clinic.settings) == ["127.0.0.1", *expected]


def test_a_large_request_is_refused_before_it_is_sent(clinic):
    with web.serving(clinic.controls, clinic.pin, 0) as port:
        connection = HTTPConnection("127.0.0.1", port, timeout=10)
        connection.putrequest("POST", "/sign-in")
        connection.putheader("Content-Length", web.MAX_REQUEST_BYTES + 1)
        connection.endheaders()
        assert connection.getresponse().status == 413
        connection.close()


def test_a_port_in_use_is_named(clinic):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        page = web.serving(clinic.controls, clinic.pin, taken.getsockname()[1])
        with pytest.raises(InputError, match="choose another --port"), page:
            pass


def test_the_card_holds_both_secrets_and_needs_no_other_file():
    card = card_page("<1>", "papscreen-1234", "abcdefghjk", "024680", "http://10.42.0.1:8080")
    assert all(text in card for text in ("abcdefghjk", "024680", "&lt;1&gt;"))
    assert card.count('src="data:image/svg') == card.count("src=") == 2
