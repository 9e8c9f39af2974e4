import shutil
from dataclasses import asdict
from pathlib import Path

import pytest
from flask import request
from playwright.sync_api import expect

from edge_app.capture.simulator import KNOB_FRAMES
from edge_app.console.controls import State, Status
from edge_app.console.web import close_ups
from edge_app.reports.findings import spots
from edge_app.settings import load_settings
from edge_app.stick.exchange import exchange
from edge_app.store import reviews, scans
from edge_app.store.database import Store
from tests.browser.test_reviewer import open_index, press, save
from tests.scans import swept_microscope, swept_result, swept_slide

TILE_WIDTH = "document.querySelector('img.leaflet-tile[src$=jpg]')?.naturalWidth"


@pytest.fixture
def stick(tmp_path):
    return tmp_path / "clé USB #1"


def shows_tiles(page):
    page.wait_for_function(f"() => {TILE_WIDTH} === 1024")


def is_at(page, spot):
    place = f"x {spot.place.x_mm:.2f} · y {spot.place.y_mm:.2f} mm"
    expect(page.locator("[data-part=position]")).to_have_text(place)


def test_a_picture_leads_to_its_place_and_a_mark_comes_back_to_the_device(clinic, window, stick):
    slide, rows = swept_slide(clinic, "K-1"), spots(swept_result())
    clinic.visit(stick)
    page = open_index(window, stick)
    shows_tiles(page)
    page.keyboard.type("R1\n")
    high, total = page.locator("#cells section").first, len(rows["high_grade"])
    expect(high).to_contain_text(f"18 of {total}")
    while (more := high.get_by_role("button", name="Show more")).is_visible():
        more.click()
    expect(high).to_contain_text(f"{total} of {total}")
    high.locator("button:has(canvas)").last.click()  # it is cut from the scan
    is_at(page, rows["high_grade"][-1])
    page.locator("#cells button").first.click()
    page.evaluate("place => viewer.goTo(place)", asdict(rows["high_grade"][-2].place))
    page.locator("[data-part=map]").click()  # on its ring
    expect(page.locator("#cell-facts")).to_contain_text(rows["high_grade"][-2].name)
    expect(page.locator("[data-part=bar]")).to_have_text("20 µm")
    expect(page.locator("[data-part=overview]")).to_be_visible()

    missed = rows["normal"][0]
    page.locator("#cells section").last.locator("button").first.click()
    press(page, "s", "Enter")
    page.locator(".marking").get_by_role("button", name="ASC-H").click()
    page.get_by_label("ASC-H").check()
    save(page, stick)
    clinic.visit(stick)
    ((mark,),) = (review.marks for review in reviews.of_slide(clinic.store, slide.uuid))
    assert mark.label == "ASC-H"
    expected = (1000 * missed.place.x_mm, 1000 * missed.place.y_mm)
    assert (mark.x_um, mark.y_um) == pytest.approx(expected, abs=1)


def test_keys_the_mouse_and_fingers_move_the_devices_scan(clinic, phone):
    swept_slide(clinic, "K-1")
    phone.goto("/review/")
    shows_tiles(phone)
    phone.locator("#cells button").first.click()
    ground = phone.locator("[data-part=map]")
    ground.evaluate("map => map.scrollIntoView()")
    ground.focus()
    x, y = ground.bounding_box()["x"] + 150, ground.bounding_box()["y"] + 60
    screen = phone.context.new_cdp_session(phone)

    def drag():
        phone.mouse.move(x, y)
        phone.mouse.down()
        phone.mouse.move(x, y + 90, steps=3)
        phone.mouse.up()

    def pinch():
        for kind, half in (("touchStart", 90), ("touchMove", 50), ("touchMove", 20)):
            points = [{"x": x + side * half, "y": y} for side in (-1, 1)]
            screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    for move, part in (
        (lambda: press(phone, "ArrowRight"), "position"),
        (drag, "position"),
        (pinch, "bar"),
    ):
        shown = phone.locator(f"[data-part={part}]")
        before = shown.inner_text()
        move()
        expect(shown).not_to_have_text(before)
        phone.wait_for_function("() => !viewer.map._panAnim?._inProgress")


def test_a_blinded_review_shows_the_slide_and_nothing_of_the_model(clinic, window, stick):
    slide = swept_slide(clinic, "K-1")
    clinic.review(slide, "HSIL", reviewer="Colleague")
    clinic.visit(stick)
    assert "blinded.html" not in (stick / "papscreen/index.html").read_text()
    page = window.new_page()
    page.goto((stick / "papscreen/blinded.html").as_uri())
    shows_tiles(page)
    text = page.locator("#page").inner_text().lower()
    telling = ("priority", "grade", "suspicious", "awaiting", "colleague", "mm²", " cells ·")
    assert not [word for word in telling if word in text]
    assert page.evaluate("viewer.rings.findings.length") == 0
    page.keyboard.type("R1\n")
    page.get_by_label("HSIL").check()
    assert [review.blinded for review in save(page, stick)] == [True]


def test_a_slide_without_its_scan_says_why_and_can_be_reviewed(clinic, window, stick):
    clinic.screen("K-1", layout=None)
    swept_slide(clinic, "K-2", built=False, risk=0.4)
    clinic.visit(stick)
    page = open_index(window, stick)
    page.keyboard.type("R1\n")
    for note in ("No scan was kept of this slide", "This slide’s scan is not here"):
        expect(page.get_by_text(note)).to_be_visible()
        expect(page.locator("#scan")).to_be_hidden()
        page.get_by_label("LSIL").check()
        press(page, "n")
    assert len(save(page, stick)) == 2


def test_a_slide_that_the_first_release_stored_is_reviewed_from_its_gallery(window, tmp_path):
    old = tmp_path / "old"
    shutil.unpack_archive(Path(__file__).parents[1] / "released/format-1.zip", old)
    store, stick = Store(old / "device"), old / "stick"
    exchange(store, load_settings(store.folder), stick / "papscreen")
    page = open_index(window, stick)
    expect(page.get_by_text("No scan was kept of this slide")).to_be_visible()
    page.keyboard.type("R9\n")
    press(page, "5")
    page.get_by_label("HSIL").check()
    (review,) = save(page, stick)
    assert (review.finding, list(review.cells.values())) == ("HSIL", ["HSIL"])


def test_a_report_explores_the_scan_beside_it_and_is_whole_without(clinic, window, stick):
    slide, rows = swept_slide(clinic, "K-1"), spots(swept_result())
    clinic.visit(stick)
    report, page = stick / f"papscreen/slides/{slide.uuid}/report.html", window.new_page()
    page.goto(report.as_uri())
    shows_tiles(page)
    page.locator("#finding-H2 a").click()
    is_at(page, rows["high_grade"][1])
    copy = shutil.copytree(report.parent, stick / "copy", ignore=shutil.ignore_patterns("0_0.jpg"))
    page.goto((copy / report.name).as_uri())
    expect(page.get_by_text("This scan is incomplete")).to_be_visible()
    expect(page.locator("img.leaflet-tile[src$='0_0.jpg']")).to_be_visible()
    page.goto(report.rename(stick / "alone.html").as_uri())
    expect(page.locator("#finding-H2 img")).to_be_visible()
    expect(page.locator("#scan")).to_be_hidden()


class Operator:
    """Stands in for the loop and the clock. A frame passes whenever the page has looked at one."""

    def __init__(self, controls, slide):
        self._controls, self._slide, self._now_s = controls, slide, 0.0
        self._microscope = swept_microscope(view_px=(1280, 960))
        self._microscope.take_hold()
        self._is_taking = False
        self.sleep(0)

    def monotonic(self):
        return self._now_s

    def sleep(self, _seconds):
        self._now_s += close_ups.SERIES_S / KNOB_FRAMES
        frame = self._microscope.read().rgb
        self._controls.status = Status(State.READY, frame=frame, finished=self._slide)

    def simulator(self):
        return self._microscope

    def visit_stick(self):
        pass

    def do(self, job):
        self._is_taking |= request.method == "POST"  # then only the series moves the clock
        if not self._is_taking:
            self.sleep(0)
        return job(self)


def test_the_page_leads_back_to_a_finding_and_its_close_up_joins_it(clinic, phone, monkeypatch):
    slide = swept_slide(clinic, "K-1")
    operator = Operator(clinic.controls, slide)
    monkeypatch.setattr(clinic.controls, "do", operator.do)
    monkeypatch.setattr(close_ups, "time", operator)
    phone.goto("/")
    phone.get_by_role("link", name="Take close-ups at 40×").click()
    phone.locator(".list a").first.click()
    expect(phone.get_by_text("Now change to the 40× objective")).to_be_visible()
    phone.get_by_role("button", name="Take the focus series").click()
    expect(phone.get_by_text("Taken", exact=True)).to_be_visible()
    (taken,) = scans.close_ups(clinic.store.slide_folder(slide.uuid)).values()
    assert len(taken["planes"]) > 1
    phone.goto("/review/")
    expect(phone.locator("#cells button").first).to_contain_text("40×")
    expect(phone.locator("#large").get_by_alt_text("Close-up")).to_be_visible()
