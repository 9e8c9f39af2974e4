"""Each cell is counted once, however the hand moves."""

from contextlib import closing
from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest

from calibration.profile import Profile
from edge_app.capture.simulator import Flaws, Hand, Microscope, Picture
from edge_app.capture.source import frames_of
from edge_app.capture.synthetic import SyntheticSlide
from edge_app.slide.cell_count import UNCOUNTED
from edge_app.slide.result import Outcome, Preparation, Reason
from edge_app.slide.view import View
from edge_app.sweep.sweep import Sweep
from tests.slides import SpotScreener, photo, screened

UM_PER_PX, VIEW_PX = 0.62, (640, 480)
GROUND = SyntheticSlide(3, 6.0, 420.0, abnormal_share=0.04).crop(3000, 3000, 1500, 1000)


@cache
def whole():
    """All the ground in one picture, as soft as the microscope's."""
    on_glass = np.pad(GROUND, [(20,), (20,), (0,)], constant_values=244)
    return screened([photo(cv2.GaussianBlur(on_glass, (3, 3), 0.6))], UM_PER_PX)


def microscope(hand=None, **flaws):
    return Microscope(Picture(GROUND, UM_PER_PX), VIEW_PX, hand or Hand(), Flaws(**flaws))


def swept(frames, profile, replayed=()):
    sweep = Sweep(SpotScreener(), profile, Preparation.LIQUID, replayed=replayed)
    for frame in frames:
        sweep.feed(frame)
    return sweep


def assert_counted_once(result):
    assert result.squamous_cells == pytest.approx(whole().squamous_cells, rel=0.05)
    assert result.area_mm2 <= 1.25 * GROUND[..., 0].size * (UM_PER_PX / 1000) ** 2


@pytest.mark.parametrize("hand", [Hand(0.3), Hand(0.6, views_per_s=7, passes=2)])
def test_overlap_and_return_passes_add_no_cells(hand):
    camera = microscope(hand)
    result = swept(frames_of(camera), camera.profile()).finish()
    assert_counted_once(result)
    cells = np.concatenate([field.cells for field in result.fields])
    assert cells["flagged"].any() and (cells["id"][cells["flagged"]] != UNCOUNTED).all()
    assert result.flagged_cells >= whole().flagged_cells - 1  # one lies at the threshold


def test_jump_and_bare_glass_do_not_count_seen_ground_again():
    camera = microscope()
    frames = list(frames_of(camera))
    glass = [replace(frames[0], rgb=np.full_like(frames[0].rgb, 200))] * 8
    jumbled = frames[:40] + glass + frames[10:60] + frames[20:]
    assert_counted_once(swept(jumbled, camera.profile()).finish())


def test_dust_neither_counts_as_cells_nor_holds_the_track():
    uncalibrated = Profile(um_per_px=UM_PER_PX)
    frames = frames_of(microscope(dust_specks=6, vignetting=0))
    assert_counted_once(swept(frames, uncalibrated).finish())


def test_overlapping_photographs_count_like_one_picture():
    corners = [(x, y) for y in (0, 260, 520) for x in (0, 430, 860)]
    tiles = (photo(GROUND[y : y + 480, x : x + 640]) for x, y in corners)
    assert_counted_once(screened(tiles, UM_PER_PX))


@pytest.mark.parametrize("again", [np.copy, np.rot90, np.fliplr])
def test_same_field_again_keeps_its_cells_but_counts_once(again):
    field = GROUND[:600, :800]
    once = screened([photo(field)], UM_PER_PX)
    twice = screened([photo(field), photo(np.ascontiguousarray(again(field)))], UM_PER_PX)
    assert (twice.squamous_cells, twice.area_mm2) == (once.squamous_cells, once.area_mm2)
    assert len(twice.fields[1].cells) > 0.8 * once.squamous_cells


def test_blurred_ground_is_not_covered():
    camera = microscope(Hand(views_per_s=7), defocus_um=5)
    result = swept(frames_of(camera), camera.profile()).finish()
    assert result.area_mm2 < 0.7 * whole().area_mm2 and Reason.BLURRED in result.reasons


def test_dimmed_lamp_is_named_and_the_gallery_stays():
    result = swept(frames_of(microscope(lamp=0.5)), microscope().profile()).finish()
    assert Reason.DIM_LAMP in result.reasons and result.gallery


def test_sweep_goes_on_from_its_records():
    camera = microscope()
    frames, profile = list(frames_of(camera)), camera.profile()
    with closing(swept(frames[:50], profile)) as first:
        first.cut()
        records = [View.from_bytes(added.view.to_bytes()) for added in first.take_added()]
    assert_counted_once(swept(frames[40:], profile, records).finish())


def test_large_normal_slide_is_clear_only_once_it_is_swept():
    slide = SyntheticSlide(diameter_mm=4.6, cells_per_mm2=420.0, um_per_px=1.0)
    camera = Microscope(slide, (1000, 760), Hand(0.2, views_per_s=7), Flaws(readout_s=0.005))
    sweep = Sweep(SpotScreener(), camera.profile(), Preparation.LIQUID, slide.deposit_mm2)
    for count, frame in enumerate(frames_of(camera)):
        sweep.feed(frame)
        if count == len(camera.path) // 2:
            assert not sweep.progress().tally.covered
    result = sweep.finish()
    assert (result.outcome, result.reasons) == (Outcome.NO_SUSPICIOUS_CELLS, ())
