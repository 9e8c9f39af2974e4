import re

import pytest
from playwright.sync_api import expect

from edge_app.capture.live import LiveSource
from edge_app.capture.profiles import save_profile
from edge_app.capture.simulator import Hand, Microscope
from edge_app.capture.synthetic import SyntheticSlide
from edge_app.console.controls import State, Status
from edge_app.store import slides
from tests.clinic import AWKWARD_IN_EVERY_WAY, CLEAR
from tests.device import sweep_frames
from tests.updates import contents, plain_zip, update

TOO_SMALL = """[...document.querySelectorAll("button, .button, .tabs a, .views a, .choice")]
    .map((target) => [target.innerText, target.getBoundingClientRect()])
    .filter(([, box]) => box.height && Math.min(box.width, box.height) < 44)"""


def shows_a_picture(image):
    return image.page.wait_for_function("image => image.naturalWidth", arg=image.element_handle())


def microscope_for(clinic):
    def microscope():
        slide = SyntheticSlide(diameter_mm=3.7, abnormal_share=0.01)
        return Microscope(slide, (1352, 1014), Hand(views_per_s=4), live=True)

    save_profile(clinic.store.folder, microscope().profile())
    return lambda *_: LiveSource(microscope)


def start(phone, code):
    phone.get_by_label("Scan or type").fill(code)
    phone.get_by_label("Liquid-based").check()
    phone.get_by_role("button", name="Start screening").click()


def test_a_whole_simulated_slide_from_its_code_to_its_report(clinic, phone):
    with clinic.running(microscope_for(clinic)):
        start(phone, "Ñandú 7")
        for picture in ("#frame", "#map", "#gallery img"):
            shows_a_picture(phone.locator(picture).first)
        expect(phone.locator("#hint")).to_have_text("Covered. You can finish.", timeout=240_000)
        expect(phone.locator("#meters")).to_contain_text(re.compile(r"Cells\s*[12],\d{3}"))
        phone.get_by_role("button", name="Finish the slide").click()
        expect(phone.locator("#outcome")).to_contain_text("Too few squamous cells")
    (slide,) = slides.with_code(clinic.store, "Ñandú 7")
    assert slide.outcome != CLEAR and "partly_examined" not in slide.reasons
    phone.get_by_role("link", name="Open this slide").click()
    phone.get_by_role("link", name="Full report").click()
    expect(phone.locator("body")).to_contain_text("Ñandú 7")
    shows_a_picture(phone.locator("img").first)


def test_finishing_early_is_questioned_and_a_lost_link_is_shown(clinic, phone):
    with clinic.running(microscope_for(clinic)):
        start(phone, "K-1")
        phone.locator("#meters [data-confirm]").wait_for()
        phone.context.set_offline(True)
        expect(phone.get_by_text("No connection to the device")).to_be_visible()
        phone.once("dialog", lambda question: question.dismiss())
        phone.get_by_role("button", name="Finish the slide").click()
        phone.context.set_offline(False)
        expect(phone.get_by_text("No connection to the device")).to_be_hidden()
        assert clinic.controls.status.slide
        clinic.controls.do(lambda device: device.press())
        expect(phone.locator("#outcome")).to_contain_text("Only part of the slide")


def test_no_data_picture_or_stream_is_shown_without_the_pin(clinic, window):
    slide = clinic.screen("K-4711")
    clinic.controls.status = Status(State.SCREENING, frame=sweep_frames()[0].rgb, slide=slide)
    page, folder = window.new_page(), f"/review/slides/{slide.uuid}"
    paths = ["/slides", "/live?wanted=frame", "/review/", f"{folder}/fields/0.jpg"]
    for path in (*paths, f"{folder}/report.html", "/"):
        body = page.goto(path).body()
        assert not re.search(b"K-4711|JFIF|base64", body)
        expect(page.locator("input[type=password]")).to_be_visible()
    page.keyboard.type(f"{clinic.pin.value}\n")
    shows_a_picture(page.locator("#frame"))
    assert [page.request.get(path).status for path in paths] == [200] * 4


def test_awkward_codes_stay_intact_and_inert_on_every_page(clinic, phone):
    code = AWKWARD_IN_EVERY_WAY
    clinic.screen("K-1")
    slide = clinic.screen(code)
    clinic.review(slide, "LSIL", reviewer=code, note=code)
    clinic.controls.status = Status(State.READY, finished=slide)
    own = f"/slides/{slide.uuid}"
    for path in ("/", own, f"{own}/slip", f"/review/?slide={slide.uuid}"):
        phone.goto(path)
        assert phone.locator("bdi").first.text_content() == code
        assert phone.locator("img[src=x], bdi *, p > b:empty").count() == 0
    phone.goto(f"/review{own}/report.html")
    assert code in phone.locator("h1").text_content()
    phone.goto("/slides")
    phone.get_by_label("Find a code").fill(code)
    phone.keyboard.press("Enter")
    expect(phone.locator(".views")).to_have_count(0)
    assert phone.locator("bdi").all_text_contents() == [code]


def test_a_changed_or_unsigned_bundle_is_refused_and_a_good_one_can_be_undone(
    clinic, phone, tmp_path
):
    def page_after(data):
        (tmp_path / "update.zip").write_bytes(data)
        clinic.visit(tmp_path)
        phone.goto("/setup/model")
        return phone.locator("main").inner_text()

    changed = bytearray(update())
    changed[1000] ^= 1
    for data in (plain_zip(contents()), changed):
        shown = page_after(data)
        assert "A new model was refused" in shown and "came with the device" in shown
    shown = page_after(update())
    assert "A new model was installed" in shown and "came with the device" not in shown
    phone.once("dialog", lambda question: question.accept())
    phone.get_by_role("button", name="Go back to the previous model").click()
    expect(phone.get_by_text("The model that came with the device")).to_be_visible()


@pytest.mark.parametrize("language", ["en", "fr"])
def test_every_screen_fits_a_small_phone_with_targets_for_a_thumb(clinic, phone, language):
    slide = clinic.screen("W" * 40, CLEAR)
    clinic.review(recalled := clinic.screen("K-2", CLEAR), "HSIL")
    clinic.inform(recalled)
    clinic.follow_up(recalled, "colposcopy", "CIN2")
    clinic.controls.status = Status(State.READY, finished=slide)
    phone.context.add_cookies([{"name": "language", "value": language, "url": phone.url}])
    setup = [f"/setup{page}" for page in ("", "/calibration", "/sticks", "/model")]
    setup += ["/setup/checks/test", "/setup/checks"]
    own = f"/slides/{slide.uuid}"
    cases = [f"/slides/{page}" for page in (recalled.uuid, "import", "figures")]
    for path in ("/", "/slides", own, f"{own}/slip", "/review/", *cases, *setup):
        assert phone.goto(path).ok
        assert phone.evaluate("document.documentElement.scrollWidth") == 360, path
        assert phone.evaluate(TOO_SMALL) == [], path


def test_hpv_16_18_is_taken_back_only_when_confirmed(clinic, phone):
    clinic.review(slide := clinic.screen("K-1"))
    clinic.type_in(slide, "hpv", "16/18")
    phone.goto(f"/slides/{slide.uuid}")
    phone.get_by_text("Age and HPV result").click()
    phone.get_by_label("Age in years").fill("41")
    phone.get_by_role("button", name="Save").click()
    phone.get_by_text("· 41 years").click()
    phone.get_by_label("HPV negative").check()
    phone.get_by_role("button", name="Save").click()  # a question is dismissed unless it is awaited
    assert clinic.entry(slide).step == "recall"
    phone.once("dialog", lambda question: question.accept())
    phone.get_by_role("button", name="Save").click()
    expect(phone.locator("#history s")).to_have_text("HPV 16/18")
