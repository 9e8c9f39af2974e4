"""The guided test, from the page and from the command, on a running device."""

import json
from contextlib import contextmanager
from dataclasses import replace
from threading import Event, Thread

import pytest
from click.testing import CliRunner
from gpiozero import Device as Gpio
from gpiozero.pins.mock import MockFactory

from calibration.profile import Exposure, Profile
from edge_app.capture.live import LiveSource
from edge_app.capture.profiles import save_profile
from edge_app.capture.simulator import Flaws, Hand, Microscope, Picture
from edge_app.capture.synthetic import SyntheticSlide
from edge_app.cli import main
from edge_app.console import camera_checks, guided
from edge_app.console.fault_report import NAME
from edge_app.console.guided import Part, findings
from edge_app.console.panel import Panel
from edge_app.store import codes, slides, speed
from edge_app.store.identity import identity
from edge_app.sweep import speed as measuring
from edge_app.sweep.progress import Hint
from tests.clinic import Clinic
from tests.device import Device, sweep_frames, wait_until
from tests.slides import SpotScreener

PINS = {"button": 17, "green": 22, "yellow": 23, "red": 24, "blue": 25, "buzzer": 27}
PROFILE = Profile(um_per_px=0.62)
ROW = Picture(SyntheticSlide(0, 6.0, 420.0).crop(3000, 4500, 1800, 480), 0.62)


def microscope(live=False, views_per_s=2.0, **flaws):
    flaws = Flaws(**{"defocus_um": 0, "flicker": 0.005} | flaws)
    return Microscope(ROW, (640, 480), Hand(views_per_s=views_per_s), flaws, live=live)


def moving(**more):
    camera = microscope(**more)
    return [camera.read() for _ in range(24)][8:]


def resting(change=lambda frame, number: frame, period_s=1 / 30):
    frame = microscope().read()
    return [change(replace(frame, time_s=n * period_s), n) for n in range(10)]


def tinted(*gains):
    return lambda frame, n: replace(frame, rgb=(frame.rgb * gains).astype("uint8")) if n else frame


@pytest.fixture
def clinic(tmp_path, monkeypatch):
    monkeypatch.setattr(Gpio, "pin_factory", MockFactory())
    monkeypatch.setattr(guided, "WATCH_S", 0.3)
    monkeypatch.setattr(guided.Screener, "load", lambda *_: SpotScreener())
    monkeypatch.setattr(measuring, "REFERENCE_VIEW_PX", (640, 480))
    clinic = Clinic(tmp_path, pins=PINS, scanners=tmp_path, code_pattern="K-[0-9]+")
    clinic.panel = Panel(clinic.controls, lambda: None)
    save_profile(clinic.store.folder, PROFILE)
    return clinic


@contextmanager
def running(clinic):
    stop = Event()
    panel = Thread(target=clinic.panel.run, args=(stop,))
    with clinic.running(lambda *_: LiveSource(lambda: microscope(live=True))):
        panel.start()
        try:
            yield
        finally:
            stop.set()
            panel.join()


def step(operator, part, action=lambda: None, answer="yes"):
    assert operator.get(f"/setup/checks/test?part={part}").status_code == 200
    action()
    return operator.post("/setup/checks/test", data={"part": part, "answer": answer})


def levels(clinic):
    return {check.topic: check.level for check in findings(clinic.store)}


def test_each_part_is_tried_and_the_report_holds_no_slide_or_secret(clinic, operator):
    pins = {name: Gpio.pin_factory.pin(number) for name, number in PINS.items()}
    button, stick = pins.pop("button"), clinic.settings.sticks / "sda1"
    stick.mkdir(parents=True)
    codes.new_labels(clinic.store, 1)
    earlier = clinic.screen("K-4711")

    def press():
        button.drive_low()
        button.drive_high()

    def shines_alone(name):
        wait_until(lambda: {other for other, pin in pins.items() if pin.state} == {name})

    with running(clinic):
        assert operator.post("/setup/checks").location == "/setup/checks/test"
        for name in pins:
            step(operator, name, lambda name=name: shines_alone(name))
        step(operator, "button", press)
        step(operator, "scanner", lambda: clinic.panel.scanned("K-4712"))
        ends = [step(operator, part).location for part in ("stick", "still", "moving", "speed")]
        report = operator.get("/setup/checks/report")
    found = levels(clinic)
    assert list(found) == list(Part) and ends[-1] == "/setup/checks"
    assert {found[part] for part in (*PINS, "scanner")} == {"ok"} and found["stick"] != "fault"
    assert slides.unfinished(clinic.store) is None and not any(stick.iterdir())
    assert speed.measured(clinic.store, SpotScreener.bundle.identity) > 0
    assert [entry["topic"] for entry in json.loads(report.data)["guided_test"]] == list(Part)
    own = identity(clinic.store)
    private = ("K-471", earlier.uuid, "Hill", own.device, own.wifi_password, clinic.pin.value)
    assert not [text for text in private if text in report.text]
    operator.post("/language", data={"language": "fr"})
    french = operator.get("/setup/checks").text
    assert "un code valide de 6 caractères" in french and "0,62 µm" in french


def test_part_that_does_nothing_is_a_fault_whatever_the_person_answers(clinic, operator):
    with running(clinic):
        for part in ("button", "scanner", "stick"):
            step(operator, part)
        step(operator, "red", answer="no")
        clinic.controls.gpio_fault = "can not open gpiochip"
        step(operator, "blue")
        step(operator, "speed", answer="skip")
    faults = dict.fromkeys(("red", "blue", "button", "scanner", "stick"), "fault")
    assert levels(clinic) == faults | {"speed": "skipped"}


def test_test_that_was_left_gives_the_scanner_back_and_none_begins_during_a_slide(clinic, operator):
    with running(clinic):
        operator.get("/setup/checks/test?part=scanner")
        clinic.controls.panel_test.began_at -= 200
        clinic.panel.scanned("K-1")
        assert clinic.controls.status.slide.code == "K-1"
        assert operator.post("/setup/checks").status_code == 409
        assert operator.get("/setup/checks/test").status_code == 409


@pytest.mark.parametrize(
    ("frames", "level", "words"),
    [
        ({}, "ok", "30 frames a second"),
        ({"period_s": 0.2}, "warning", "too few"),
        ({"change": tinted(0.9, 0.9, 0.9)}, "warning", "flickers"),
        ({"change": tinted(0.95, 1, 1)}, "fault", "colours"),
        ({"change": lambda f, n: replace(f, exposure=Exposure(time_s=n + 1))}, "fault", "exposure"),
    ],
)
def test_camera_at_rest_is_judged(frames, level, words):
    found, detail = camera_checks.at_rest(resting(**frames))
    assert found == level and words in detail


@pytest.mark.parametrize(
    ("frames", "level", "words"),
    [
        (moving, "ok", "100% of the frames"),
        (lambda: moving(exposure_s=0.004), "warning", "turn the lamp up"),
        (resting, "warning", "no moving cells"),
    ],
)
def test_camera_in_motion_is_judged(frames, level, words):
    found, detail = camera_checks.in_motion(frames(), PROFILE)
    assert found == level and words in detail


def test_command_leads_through_the_test_and_saves_the_report(clinic, tmp_path):
    folder, photos = clinic.store.folder, tmp_path / "Nurse Amina"
    photos.mkdir()
    (folder / "settings.toml").write_text(f"port = 0\nsource = '{photos}'\n[pins]\nred = 24")
    doctor = ["doctor", "--data-dir", str(folder)]
    ended = CliRunner().invoke(main, [*doctor, "--guided"], input="n\nskip\nskip\n")
    assert ended.exit_code == 1 and "check its wires, to GPIO 24" in ended.output
    saved, printed = (folder / NAME).read_text(), CliRunner().invoke(main, [*doctor, "--report"])
    assert json.loads(saved)["guided_test"] == json.loads(printed.stdout)["guided_test"] != []
    assert "Amina" not in saved
    with clinic.store.exclusive():
        assert "stop it first" in CliRunner().invoke(main, [*doctor, "--guided"]).output


@pytest.mark.parametrize(
    ("bundle", "mm2_per_s", "warns"),
    [
        (SpotScreener.bundle.identity, 0.1, True),
        (SpotScreener.bundle.identity, 2, False),
        ("another", 0.1, False),
    ],
)
def test_slow_down_follows_the_measured_speed_before_any_ground_is_lost(
    tmp_path, bundle, mm2_per_s, warns
):
    """The hand needs 0.5 mm² a second. A view falls due while those before it are analysed."""
    analysed = Event()

    class Held(SpotScreener):
        def analyse(self, *arguments, **options):
            analysed.wait(20)
            return super().analyse(*arguments, **options)

    device = Device(tmp_path, lambda _bundle: Held(), threads=3)
    identity(device.store)  # as at the service's start
    speed.remember(device.store, bundle, mm2_per_s)
    device.loop.start("A-1")
    device.show(sweep_frames()[:12])
    hint = device.status.progress.hint
    analysed.set()
    assert (hint is Hint.TOO_FAST) == warns
    assert all(field.accepted for field in device.result(device.loop.finish()).fields)
