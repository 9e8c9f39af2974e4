"""Playwright drives only its own build of Firefox, so the installed one is driven by Marionette."""

import os
import shutil

import pytest
from marionette_driver import By, Wait
from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette

from edge_app.reports.findings import spots
from edge_app.reports.review_file import parse_reviews
from tests.browser.test_viewer import TILE_WIDTH
from tests.scans import swept_result, swept_slide


@pytest.fixture
def firefox(tmp_path):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if not (program or os.environ.get("CI")):
        pytest.skip("install Firefox")
    driver = Marionette(bin=program, port=0, headless=True, gecko_log=str(tmp_path / "gecko.log"))
    driver.start_session()
    driver.set_window_rect(width=1400, height=1000)
    yield driver
    driver.cleanup()


def test_the_scan_is_explored_and_marked_from_a_stick(clinic, firefox, tmp_path):
    slide, second = swept_slide(clinic, "K-1"), spots(swept_result())["high_grade"][1].place
    stick = tmp_path / "clé USB #1"
    clinic.visit(stick)

    def find(selector):
        return firefox.find_element(By.CSS_SELECTOR, selector)

    def run(script):
        return firefox.execute_script(f"return window.eval({script!r})", sandbox=None)

    for page, picture in (
        (f"slides/{slide.uuid}/report.html", "#finding-H2 a"),
        ("index.html", "#cells .tiles button:nth-child(2)"),
    ):
        firefox.navigate((stick / "papscreen" / page).as_uri())
        Wait(firefox, timeout=30).until(lambda _: run(TILE_WIDTH) == 1024)
        find(picture).click()
        shown = find("[data-part=position]").text.replace("\xa0", " ")
        assert shown == f"x {second.x_mm:.2f} · y {second.y_mm:.2f} mm"

    find("#reviewer").send_keys("R1", Keys.ENTER)
    find("[data-part=map]").send_keys(Keys.ENTER)
    find(".marking [value=SCC]").click()
    find("[name=finding][value=SCC]").click()
    (review,) = parse_reviews(run("drafts.table(drafts.toSend())").encode(), stick)
    (mark,) = review.marks
    assert (mark.x_um / 1000, mark.y_um / 1000) == pytest.approx(
        (second.x_mm, second.y_mm), abs=1e-3
    )
