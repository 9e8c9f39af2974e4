import re
import time
from datetime import UTC, datetime

import cv2
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from markupsafe import escape

from edge_app.capture.profiles import load_profile
from edge_app.capture.source import Frame, Origin
from edge_app.cases import worklist
from edge_app.console.controls import State, Status, StickState, StickStatus
from edge_app.console.web.live import map_png, marked_jpeg
from edge_app.reports.review_file import dump_reviews
from edge_app.slide.coverage import COLOURS
from edge_app.slide.squares import Square
from edge_app.store import clock, slides, sticks
from tests.clinic import AWKWARD_CODES, CLEAR, review_of
from tests.device import wait_until
from tests.slides import micrometer


class Camera:
    """Shows whatever is put in `rgb`."""

    rgb = np.full((480, 640, 3), 225, np.uint8)

    def read(self, timeout_s):
        time.sleep(0.01)
        return Frame(self.rgb, Origin.CAMERA)

    def close(self):
        pass


@pytest.fixture
def camera(clinic):
    camera = Camera()
    with clinic.running(lambda *_: camera):
        yield camera


@pytest.fixture
def ready(camera, operator):
    operator.post("/setup/calibration/scale", data={"objective": "10x", "um_per_px": "0,5"})


def shown_step(operator, slide):
    return re.search('name="step" value="(.*?)"', operator.get(f"/slides/{slide.uuid}").text)[1]


def decoded(picture):
    return cv2.imdecode(np.frombuffer(picture, np.uint8), cv2.IMREAD_COLOR)


def test_calibration_is_guided_from_the_empty_view_to_the_micrometer(clinic, camera, operator):
    assert "Not calibrated yet" in operator.get("/").text
    form = {"objective": "20 X"}
    assert "Step 2 of 3" in operator.post("/setup/calibration/objective", data=form).text
    assert "Step 3 of 3" in operator.post("/setup/calibration/light", data=form).text
    assert "could not be set" in operator.post("/setup/calibration/scale", data=form).text
    camera.rgb = camera.rgb.copy()
    camera.rgb[100:380, np.arange(640) % 25 < 3] = 30
    assert "Calibration is done" in operator.post("/setup/calibration/scale", data=form).text
    profile = load_profile(clinic.store.folder)
    assert profile.um_per_px == pytest.approx(0.4, rel=0.02) and profile.flat is not None
    assert "New slide" in operator.get("/").text


@pytest.mark.parametrize("typed", ["", "wide", "nan", "-1", "620"])
def test_a_typed_scale_that_cannot_be_right_is_refused(clinic, camera, operator, typed):
    form = {"objective": "10x", "um_per_px": typed}
    assert operator.post("/setup/calibration/scale", data=form).status_code == 409
    assert load_profile(clinic.store.folder) is None


def test_a_repeated_code_is_questioned_and_never_overwritten(clinic, ready, operator):
    first = clinic.screen("K-1")
    assert "screened before" in operator.post("/start", data={"code": "k-1"}).text
    assert clinic.controls.status.slide is None
    operator.post("/start", data={"code": "k-1", "again": "yes", "preparation": "liquid"})
    operator.post("/finish", data={"slide": clinic.controls.status.slide.uuid})
    scans = slides.with_code(clinic.store, "K-1")
    assert scans[0] == first and [scan.preparation for scan in scans] == ["liquid"] * 2
    assert "An earlier scan of this code needed review" in operator.get("/").text


def test_awkward_codes_go_through_the_forms_unchanged(clinic, ready, operator):
    for code in AWKWARD_CODES:
        operator.post("/start", data={"code": code})
        assert f"<bdi>{escape(code)}</bdi>" in operator.get("/").text
        operator.post("/finish", data={"slide": clinic.controls.status.slide.uuid})
        assert f'value="{escape(code)}"' in operator.post("/start", data={"code": code}).text
        assert clinic.controls.status.finished.code == code


def test_a_page_left_open_cannot_finish_the_next_slide(clinic, ready, operator):
    operator.post("/start", data={"code": "K-2"})
    assert operator.post("/finish", data={"slide": "an earlier one"}).status_code == 409
    assert clinic.controls.status.slide.code == "K-2"


def test_a_double_tap_on_finish_shows_the_outcome(clinic, ready, operator):
    operator.post("/start", data={"code": "K-1"})
    form = {"slide": clinic.controls.status.slide.uuid}
    for _ in range(2):
        assert "Inadequate" in operator.post("/finish", data=form, follow_redirects=True).text
    assert "not copied to a stick yet: 1" in operator.get("/live?wanted=stick").text
    assert "K-1" in operator.get("/slides?view=unsent").text


def test_an_open_slide_is_corrected_and_cancelled(clinic, ready, operator):
    clinic.screen("K-1")
    operator.post("/start", data={"code": "K-2"})
    form = {"slide": clinic.controls.status.slide.uuid, "by": "T1"}
    assert "same woman" in operator.post("/correct", data=form | {"code": "K-1"}).text
    page = operator.post("/correct", data=form | {"code": "K-3"}, follow_redirects=True)
    assert "<bdi>K-3</bdi>" in page.text
    assert "was cancelled" in operator.post("/cancel", data=form, follow_redirects=True).text
    assert [entry.case.code for entry in worklist.page(clinic.store, "all")] == ["K-1"]


def test_a_calibration_that_is_left_halfway_has_a_way_back(clinic, ready, operator):
    page = operator.post("/setup/calibration/light", data={"objective": "20x"})
    assert "Stop, and go on with 10x" in page.text
    operator.post("/setup/calibration/use", data={"objective": "10x"})
    wait_until(lambda: "Objective in use: 10x" in operator.get("/").text)


@pytest.mark.parametrize(
    ("source", "text"), [("simulated", "needs no calibration"), (".", "Take a photo")]
)
def test_calibration_says_what_this_source_needs(clinic, operator, source, text):
    clinic.controls.settings = clinic.settings.model_copy(update={"source": source})
    assert text in operator.post("/setup/calibration/objective", data={"objective": "10x"}).text


def test_a_watched_folder_is_calibrated_with_a_photo_at_each_step(clinic, operator, tmp_path):
    (photos := tmp_path / "photos").mkdir()
    clinic.settings = clinic.settings.model_copy(update={"source": str(photos)})
    form = {"objective": "20x"}
    with clinic.running():
        assert "Take a new photo" in operator.post("/setup/calibration/light", data=form).text
        cv2.imwrite(str(photos / "glass.png"), Camera.rgb)
        assert "Step 3 of 3" in operator.post("/setup/calibration/light", data=form).text
        assert "Take a new photo" in operator.post("/setup/calibration/scale", data=form).text
        cv2.imwrite(str(photos / "micrometer.png"), micrometer(0.4, 10))
        assert "Calibration is done" in operator.post("/setup/calibration/scale", data=form).text
    assert load_profile(clinic.store.folder).um_per_px == pytest.approx(0.4, rel=0.01)


def test_the_simulator_never_says_that_it_was_calibrated(clinic, operator):
    clinic.settings = clinic.settings.model_copy(update={"source": "simulated"})
    with clinic.running():
        form = {"objective": "20x", "um_per_px": "0.3"}
        answer = operator.post("/setup/calibration/scale", data=form)
    assert answer.status_code == 409 and "needs no calibration" in answer.text


def test_a_calibration_that_is_simply_left_stops_no_screening(clinic, ready, operator):
    operator.post("/setup/calibration/light", data={"objective": "20x"})
    operator.post("/start", data={"code": "K-1"})
    assert clinic.controls.status.slide.calibration.startswith("10x")


def test_a_stick_is_not_safe_to_remove_while_it_has_the_wrong_code(clinic, operator, tmp_path):
    slide = clinic.screen("K-1")
    clinic.visit(tmp_path / "stick")
    clinic.controls.status = Status(State.READY, stick=StickStatus(StickState.SAFE_TO_REMOVE))
    assert "Slides that it took: 1" in operator.get("/live?wanted=stick").text
    clinic.correct(slide, "K-7")
    assert "safe to remove" not in operator.get("/live?wanted=stick").text
    assert "Not copied yet" in operator.get(f"/slides/{slide.uuid}").text


@pytest.mark.parametrize("state", State)
def test_an_open_slide_can_be_finished_in_every_state(clinic, operator, state):
    clinic.controls.status = Status(state, slide=clinic.screen("K-1"))
    assert "Finish the slide" in operator.get("/").text


def test_a_stick_is_enrolled_and_revoked(clinic, camera, operator):
    assert "Plug in one stick" in operator.post("/setup/sticks").text
    (clinic.settings.sticks / "usb").mkdir(parents=True)
    operator.post("/setup/sticks")
    wait_until(lambda: "safe to remove" in operator.get("/live?wanted=stick").text)
    operator.post("/setup/sticks/1/revoke")
    assert [stick.revoked for stick in sticks.all_sticks(clinic.store)] == [True]


def test_the_clock_is_set_from_the_phone(clinic, operator, system_calls):
    for unusable in ("", "2026-03-04T12:00", "0001-01-01T00:00+01:00"):
        assert operator.post("/setup/clock", data={"now": unusable}).status_code == 400
    operator.post("/setup/clock", data={"now": "2026-03-04T12:00:00.000+01:00"})
    assert ("timedatectl", "set-time", "2026-03-04 11:00:00 UTC") in system_calls
    assert clock.is_trusted(clinic.store)


def test_the_device_is_shut_down(operator, system_calls):
    assert "then unplug" in operator.post("/setup/shut-down").text
    assert system_calls == [("systemctl", "poweroff")]


def test_the_slip_gives_no_good_news_before_the_glass_is_read(clinic, operator):
    slide = clinic.screen("K-1", CLEAR)
    assert "not ready yet" in operator.get(f"/slides/{slide.uuid}/slip").text
    clinic.review(slide, on_glass=True)
    assert "No suspicious cells were found" in operator.get(f"/slides/{slide.uuid}/slip").text


def test_she_is_not_marked_informed_of_a_result_that_has_just_changed(clinic, operator):
    slide = clinic.screen("K-1", "inadequate")
    stale = shown_step(operator, slide)
    clinic.review(slide, "HSIL")
    path = f"/slides/{slide.uuid}/informed"
    assert "has just changed" in operator.post(path, data={"step": stale}).text
    assert clinic.entry(slide).next.informed is None
    operator.post(path, data={"step": shown_step(operator, slide)})
    assert clinic.entry(slide).next.informed.at <= datetime.now(UTC)


def test_a_correction_needs_a_name_and_questions_a_code_in_use(clinic, operator):
    slide, _ = clinic.screen("K-1"), clinic.screen("K-2")
    path = f"/slides/{slide.uuid}/code"
    assert operator.post(path, data={"code": "K-3", "by": " "}).status_code == 409
    assert "Another slide has" in operator.post(path, data={"code": "K-2", "by": "T1"}).text
    operator.post(path, data={"code": "K-3", "by": "T1"})
    (logged,) = clinic.entry(slide).case.history
    assert (logged.code, logged.value, logged.by) == ("K-1", "K-3", "T1")


def test_reviews_saved_on_the_device_are_taken_all_or_not_at_all(clinic, operator):
    first, second = clinic.screen("K-1"), clinic.screen("K-2")
    stale = review_of(second).model_copy(update={"result_sha256": "0" * 64})
    good = review_of(first, "LSIL")
    assert operator.post("/review/", data=dump_reviews([good, stale])).status_code == 400
    assert clinic.entry(first).step == "review"
    operator.post("/review/", data=dump_reviews([good]))
    assert clinic.entry(first).step == "recall"
    assert not clinic.record(first).acknowledged  # it has not left the device


def test_only_a_slides_pictures_are_served_from_its_folder(clinic, operator):
    folder = f"/review/slides/{clinic.screen('K-1').uuid}"
    assert operator.get(f"{folder}/fields/0.jpg").mimetype == "image/jpeg"
    for name in ("result.bin", "../../papscreen.db", "..%2f..%2fpapscreen.db"):
        assert operator.get(f"{folder}/{name}").status_code == 404


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(["code", "view", "page", "slide", "wanted"]), st.text() | st.integers())
def test_no_query_breaks_a_page(operator, name, value):
    for path in ("/slides", "/review/", "/live"):
        assert operator.get(path, query_string={name: value}).status_code in (200, 404)


def test_the_gallery_is_sent_only_when_it_has_changed(clinic, ready, operator):
    operator.post("/start", data={"code": "K-1"})
    first = operator.get("/live?wanted=sweep").json
    again = operator.get("/live", query_string={"wanted": "sweep", "gallery": first["gallery"]})
    assert first["parts"].keys() - again.json["parts"].keys() == {"gallery"}


def test_the_screening_tab_is_drawn_anew_when_the_button_finishes_a_slide(clinic, operator):
    slide = clinic.screen("K-1")
    clinic.controls.status = Status(State.SCREENING, slide=slide)
    before = operator.get("/live").json["state"]
    clinic.controls.status = Status(State.READY, finished=slide)
    assert operator.get("/live").json["state"] != before


def test_nuclei_are_marked_where_they_lie():
    frame = np.full((1520, 2028, 3), 255, np.uint8)
    picture = decoded(marked_jpeg(frame, np.array([[1500.0, 300.0, 1]])))
    rows, columns = np.nonzero(picture[..., 1] < 128)
    assert (columns.mean(), rows.mean()) == pytest.approx((500, 100), abs=1)


def test_ground_to_sweep_again_differs_by_more_than_colour():
    def shades(square):
        ground = np.full((16, 16, 3), COLOURS[square], np.uint8)
        return len(np.unique(decoded(map_png(ground))[..., 0]))

    assert (shades(Square.UNUSABLE), shades(Square.COVERED)) == (2, 1)
