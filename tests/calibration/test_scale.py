import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from calibration.profile import CalibrationError
from calibration.scale import measure_scale
from edge_app.capture.synthetic import synthetic_field
from tests.slides import micrometer


@settings(max_examples=20)
@given(um_per_px=st.floats(0.15, 1.5), degrees=st.floats(0, 180))
def test_micrometer_gives_the_scale_within_two_percent_at_any_angle(um_per_px, degrees):
    assert measure_scale(micrometer(um_per_px, degrees)) == pytest.approx(um_per_px, rel=0.02)


@pytest.mark.parametrize("line_um", [0.8, 5.0])
def test_width_of_the_lines_does_not_matter(line_um):
    assert measure_scale(micrometer(0.3, 20, line_um=line_um)) == pytest.approx(0.3, rel=0.02)


@pytest.mark.parametrize("turns", [0, 1])
def test_real_micrometer_gives_the_scale_that_its_microscope_states(data, turns):
    rgb = np.rot90(cv2.imread(str(data / "micrometer/10x.jpg"))[..., ::-1], turns).copy()
    assert measure_scale(rgb) == pytest.approx(0.733, rel=0.02)


def test_bright_lines_on_a_dark_ground_are_measured():
    assert measure_scale(255 - micrometer(0.62, 71)) == pytest.approx(0.62, rel=0.02)


def test_soft_and_compressed_picture_is_measured():
    soft = cv2.GaussianBlur(micrometer(0.62, 33), (0, 0), 2.5)
    compressed = cv2.imdecode(cv2.imencode(".jpg", soft, [cv2.IMWRITE_JPEG_QUALITY, 40])[1], 1)
    assert measure_scale(compressed) == pytest.approx(0.62, rel=0.02)


def test_counting_chamber_is_measured_by_its_pitch():
    grid = np.minimum(*(micrometer(0.62, a, pitch_um=50, tick_um=2000) for a in (12, 102)))
    assert measure_scale(grid, pitch_um=50) == pytest.approx(0.62, rel=0.02)


@pytest.mark.parametrize(
    "picture",
    [
        np.full((480, 640, 3), 220, np.uint8),
        np.random.default_rng(0).integers(0, 256, (480, 640, 3), np.uint8),
        np.zeros((2, 2, 3), np.uint8),
        synthetic_field(),
    ],
    ids=["blank", "noise", "tiny", "cells"],
)
def test_picture_without_a_micrometer_gives_no_scale(picture):
    with pytest.raises(CalibrationError, match="no evenly spaced lines"):
        measure_scale(picture)


def test_real_smears_are_not_taken_for_a_micrometer(data):
    for path in sorted((data / "cric" / "images").iterdir())[:4]:
        with pytest.raises(CalibrationError):
            measure_scale(cv2.imread(str(path)))


def test_wrong_pitch_is_refused_when_it_gives_an_impossible_scale():
    with pytest.raises(CalibrationError, match="distance between them"):
        measure_scale(micrometer(0.62, 0), pitch_um=100)
