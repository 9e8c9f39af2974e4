import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from calibration.profile import Profile
from edge_app.capture.profiles import save_profile
from edge_app.capture.source import CameraError, Origin
from edge_app.console.controls import RefusedError, State, Why
from edge_app.store import codes, slides
from edge_app.sweep.progress import Hint
from tests.device import Device, stored_slide, sweep_frames
from tests.glass import frames, strip
from tests.real import dusty
from tests.spots import SHIPPED, SpotScreener

HERS, ANOTHER = sweep_frames(0), sweep_frames(1)


@pytest.fixture
def device(tmp_path):
    return Device(tmp_path)


def refusal(action, *arguments):
    with pytest.raises(RefusedError) as refused:
        action(*arguments)
    return refused.value.why


def half_swept(device):
    """Returns the number of cells seen, all of which are on disk."""
    device.loop.start("A-1")
    device.show(HERS[:15] + HERS[14:15] * 25)
    device.wait(3)
    assert device.cells > 50
    return device.cells


def restarted(device, folder):
    device.loop.close()
    return Device(folder, calibrated=False)


def left_idle(device, folder):
    device.wait(121)
    return device


def camera_dropped(device, folder):
    device.show([CameraError("no cable"), ANOTHER[0]])
    return device


def other_code_scanned(device, folder):
    assert refusal(device.loop.scan, "B-2") is Why.SLIDE_OPEN
    return device


def unbroken(device, folder):
    return device


BREAKS = [restarted, left_idle, camera_dropped, other_code_scanned]


def test_no_slide_starts_without_a_code(device):
    assert refusal(device.loop.press) is Why.NO_CODE
    assert refusal(device.loop.start, " ") is Why.BAD_CODE
    device.show(HERS)
    assert slides.select(device.store, "") == []


@pytest.mark.parametrize("name", ["Amina Yusuf", "Amina1", "Li"])
def test_a_name_is_no_code(device, name):
    assert refusal(device.loop.scan, name) is Why.BAD_CODE


def test_button_takes_the_labels_in_order_until_the_sheet_is_used_up(device):
    sheet = codes.new_labels(device.store, 2)
    for _ in range(4):
        device.loop.press()
    assert [slide.code for slide in slides.select(device.store, "ORDER BY seq")] == sheet
    assert refusal(device.loop.press) is Why.NO_CODE


@pytest.mark.parametrize("pause", [*BREAKS, unbroken])
def test_another_slide_never_joins_the_open_one(device, tmp_path, pause):
    seen = half_swept(device)
    device = pause(device, tmp_path)
    device.show(ANOTHER)
    assert device.status.state is State.PAUSED
    finished = device.loop.finish()
    assert finished.squamous_cells == seen and "unrecognised" in finished.reasons


def test_slide_that_is_swapped_in_seconds_over_an_empty_stage_does_not_join(device):
    seen = half_swept(device)
    device.show([replace(HERS[0], rgb=np.full_like(HERS[0].rgb, 240))] * 25 + ANOTHER)
    assert device.status.progress.hint is Hint.UNKNOWN_GROUND
    assert device.loop.finish().squamous_cells == seen


def test_sweeping_a_slide_again_with_the_button_alone_uses_up_no_label(device):
    first, second = codes.new_labels(device.store, 2)
    for glass in (HERS, HERS[::-1], ANOTHER):
        device.loop.press()
        device.show(glass)
        device.loop.press()
    assert [s.code for s in slides.select(device.store, "ORDER BY seq")] == [first, first, second]


def test_glass_that_is_swept_again_under_the_next_womans_code_is_not_clear(tmp_path, small_slides):
    def outcome(code):
        device.loop.start(code, again=True)
        device.show(frames(strip(0), origin=Origin.CAMERA))
        finished = device.loop.finish()
        return finished.outcome, finished.reasons

    device = Device(tmp_path, lambda _: SpotScreener(SHIPPED))
    assert outcome("A-1") == ("no_suspicious_cells", ())
    assert outcome("B-2") == ("inadequate", ("same_glass",))
    assert outcome("A-1") == ("no_suspicious_cells", ())


def soiled(seed):
    """A sweep that begins on bare glass, where the camera's dust is all that shows."""
    ground = strip(seed).copy()
    ground[:, :900] = 244
    return [replace(f, rgb=dusty(f.rgb, 35)) for f in frames(ground, range(12), Origin.CAMERA)]


def test_dust_on_the_camera_does_not_pass_for_the_glass_of_the_last_slide(device):
    labels = codes.new_labels(device.store, 2)
    for seed in (0, 1):
        device.loop.press()
        device.show(soiled(seed))
        assert "same_glass" not in device.loop.finish().reasons
    assert [s.code for s in slides.select(device.store, "ORDER BY seq")] == labels


def test_dust_on_the_camera_does_not_tie_another_slide_to_the_open_one(device, tmp_path):
    device.loop.start("A-1")
    device.show(soiled(0))
    device = restarted(device, tmp_path)
    seen = device.cells
    device.show(soiled(1))
    assert device.loop.finish().squamous_cells == seen > 50


def test_slide_that_is_started_while_the_last_still_lies_there_takes_none_of_it(device):
    first, second = codes.new_labels(device.store, 2)
    device.screen(first)
    device.loop.press()
    device.show(HERS[-1:] * 5)
    device.wait(3)
    device.show(ANOTHER[:1] * 25 + ANOTHER)
    finished = device.loop.finish()
    assert finished.code == second and "unrecognised" not in finished.reasons
    alone = device.screen("C-3", seed=1).squamous_cells
    assert finished.squamous_cells == pytest.approx(alone, rel=0.05)


@pytest.mark.parametrize("pause", BREAKS)
def test_slide_goes_on_when_its_ground_is_recognised(device, tmp_path, pause):
    seen = half_swept(device)
    device = pause(device, tmp_path)
    device.show(HERS[10:])
    finished = device.loop.finish()
    assert finished.squamous_cells > seen
    assert "interrupted" not in finished.reasons


def test_slide_goes_on_when_its_code_is_given_again(device, tmp_path):
    seen = half_swept(device)
    device = restarted(device, tmp_path)
    device.wait(3)
    device.loop.scan("a-1")
    device.show(HERS[25:])
    assert device.loop.finish().squamous_cells > seen
    assert len(slides.select(device.store, "")) == 1


def test_slide_that_lay_in_view_during_the_pause_can_still_be_swapped_safely(device):
    half_swept(device)
    device.wait(121)
    device.show(HERS[14:15] * 10)
    assert device.status.state is State.SCREENING
    seen = device.cells
    device.wait(3)  # changing the slide takes this long at least
    device.show(ANOTHER)
    assert device.loop.finish().squamous_cells == seen


def test_slide_that_is_not_taken_up_after_a_restart_ends_as_interrupted(device, tmp_path):
    device.loop.start("A-1")
    finished = restarted(device, tmp_path).loop.finish()
    assert finished.outcome == "inadequate"
    assert "interrupted" in finished.reasons


def test_slide_is_not_continued_under_another_calibration(device, tmp_path):
    seen = half_swept(device)
    save_profile(device.store.folder, Profile(um_per_px=0.31))
    finished = restarted(device, tmp_path).status.finished
    assert "interrupted" in finished.reasons
    assert finished.squamous_cells == seen


@pytest.mark.parametrize("number", [1, 2, 4])
def test_one_damaged_record_costs_an_open_slide_none_of_its_others(device, tmp_path, number):
    seen = half_swept(device)
    device.loop.close()
    device.store.query("UPDATE views SET content = x'00' WHERE number = ?", [number])
    finished = Device(tmp_path).status.finished
    assert (finished.outcome, "interrupted" in finished.reasons) == ("review", True)
    assert finished.squamous_cells > 0.8 * seen and device.result(finished).gallery[0].flagged


def test_slide_that_release_0_1_0_left_open_ends_as_interrupted_with_its_findings(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("open-slide-0.1.0.zip"), tmp_path)
    device = Device(tmp_path, calibrated=False)
    result = device.result(device.status.finished)
    assert (device.status.finished.code, device.status.state) == ("K-2", State.READY)
    assert result.outcome == "review" and "interrupted" in result.reasons
    assert 25 <= result.squamous_cells <= 28  # it had 28, with those on the rim of its small views
    assert result.flagged_cells == 2 and all(one.jpeg for one in result.gallery)


def test_repeated_code_is_questioned_and_a_second_scan_confirms_it(device):
    stored_slide(device.store, "A-1")
    assert refusal(device.loop.scan, "A-1") is Why.REPEATED_CODE
    device.wait(0.2)  # a scanner that is held on the label
    assert refusal(device.loop.scan, "A-1") is Why.REPEATED_CODE
    device.wait(3)
    device.loop.scan("A-1")
    assert device.status.slide.seq == 2


def test_second_scan_never_hides_an_earlier_review(device):
    first = stored_slide(device.store, "A-1", "review")
    second = stored_slide(device.store, "a-1", "no_suspicious_cells")
    assert second.earlier_review
    assert slides.with_code(device.store, "A-1") == [first, second]


def test_photo_that_waited_for_a_paused_slide_is_named_there_and_does_not_join_the_next(device):
    device.loop.start("A-1")
    device.wait(121)
    device.show([replace(HERS[0], origin=Origin.PHOTO)])
    assert "photos_waiting" in device.loop.finish().reasons
    device.loop.start("B-2")
    device.wait(2)
    assert device.loop.finish().squamous_cells == 0
