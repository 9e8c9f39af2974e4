import cv2
import numpy as np
import pytest

from calibration.flat import FlatField, measure_flat
from calibration.profile import CalibrationError
from edge_app.capture.synthetic import synthetic_field
from tests.slides import lit

GLASS = np.full((600, 800, 3), 244, np.uint8)


def speck(rgb, at):
    return cv2.multiply(rgb, cv2.circle(np.full_like(rgb, 10), at, 14, (7,) * 3, -1), scale=0.1)


@pytest.mark.parametrize("eyepiece", [False, True])
def test_bare_glass_comes_out_even_and_neutral(eyepiece):
    view = lit(GLASS, eyepiece=eyepiece)
    corrected = FlatField(measure_flat([view])).correct(view)
    assert np.ptp(corrected) <= 8


def test_cells_keep_their_colours_whatever_the_lamp():
    field = synthetic_field()
    corrected = FlatField(measure_flat([lit(GLASS)])).correct(lit(field))
    assert np.abs(corrected / corrected.mean() - field / field.mean()).mean() < 0.01


def test_outside_of_an_eyepiece_is_masked():
    visible = FlatField(measure_flat([lit(GLASS, eyepiece=True)])).visible
    assert visible.mean() == pytest.approx(np.pi * 294**2 / (600 * 800), abs=0.04)
    assert not visible[0, 0]


def test_dust_on_the_camera_is_divided_out():
    dusty = speck(lit(GLASS), (300, 200))
    assert FlatField(measure_flat([dusty])).correct(dusty)[195:205, 295:305].min() > 215


def test_specks_on_a_moving_slide_stay_out_of_the_flat():
    views = [speck(lit(GLASS), (100 * n, 200)) for n in range(1, 6)]
    assert np.array_equal(measure_flat(views), measure_flat([lit(GLASS)]))


@pytest.mark.parametrize("eyepiece", [False, True])
def test_dimmed_lamp_is_noticed_and_flicker_is_not(eyepiece):
    flat, field = FlatField(measure_flat([lit(GLASS, 1, eyepiece)])), synthetic_field()
    assert flat.is_dim(lit(field, 0.6, eyepiece))
    assert not flat.is_dim(lit(field, 0.9, eyepiece))


@pytest.mark.parametrize(
    ("views", "cause"),
    [
        ([lit(GLASS, 0.2)], "too dark"),
        ([np.full_like(GLASS, 255)], "overexposed"),
        ([lit(synthetic_field())], "not empty"),
        ([GLASS, GLASS[:300]], "one size"),
        ([GLASS[:20]], "too small"),
    ],
)
def test_unfit_empty_view_is_refused_with_its_cause(views, cause):
    with pytest.raises(CalibrationError, match=cause):
        measure_flat(views)
