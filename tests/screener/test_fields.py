"""The shipped model on whole fields. It was trained on CRIC, so nothing here measures accuracy."""

import csv

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from edge_app import Screener
from edge_app.capture.images import find_images, read_image
from edge_app.capture.synthetic import SyntheticSlide, synthetic_field
from edge_app.errors import InputError
from edge_app.field import NORMAL, Rejection
from edge_app.screener.scoring import DETECTOR
from edge_app.screener.steps import OPS
from edge_app.vision.nuclei import heat_map, peaks
from edge_app.vision.quality import blur_um
from edge_app.vision.stain import Stain
from edge_app.vision.working import prepare

FIELD = synthetic_field(abnormal_share=0.1)
NOISE = np.random.default_rng(0).integers(0, 256, FIELD.shape, np.uint8)
USELESS = {
    Rejection.BLANK: np.full_like(FIELD, 235),
    Rejection.TOO_DARK: FIELD // 12,
    Rejection.OVEREXPOSED: cv2.convertScaleAbs(FIELD, alpha=2.2),
    Rejection.NOISY: NOISE,
    Rejection.BLURRED: cv2.GaussianBlur(FIELD, (0, 0), 8),
    Rejection.GREY: FIELD[..., [1, 1, 1]],
    Rejection.TOO_SMALL: FIELD[:20, :20],
}


def places(field):
    return np.array([(cell.x, cell.y) for cell in field.cells])


def nearest(points, others):
    return np.linalg.norm(points[:, None] - others, axis=2).min(axis=1)


@pytest.mark.parametrize("reason", USELESS)
def test_useless_frame_is_rejected_with_its_reason_and_has_no_cells(screener, reason):
    field = screener.analyse(np.ascontiguousarray(USELESS[reason]), 0.5)
    assert (field.rejection, field.cells) == (reason, ())


def test_frame_smeared_by_a_moving_stage_is_blurred(screener):
    assert screener.analyse(cv2.blur(FIELD, (25, 1)), 0.5).rejection is Rejection.BLURRED


def test_cells_lie_on_the_marked_nuclei_in_pixels_of_the_source(screener, data):
    with (data / "cric/classifications.csv").open() as table:
        rows = list(csv.DictReader(table))
    distances = []
    for path in find_images(data / "cric/images")[::20]:
        own = [row for row in rows if row["image_filename"].startswith(path.stem)]
        marked = np.array([(row["nucleus_x"], row["nucleus_y"]) for row in own], float)
        distances += nearest(marked, places(screener.analyse(read_image(path), 0.25))).tolist()
    assert np.mean(np.array(distances) * 0.25 < 5) > 0.8


@pytest.mark.parametrize("thorough", [False, True])
def test_flag_label_and_scores_agree(screener, thorough):
    field, screening = screener.analyse(FIELD, 0.5, thorough), screener.screening
    grouped = {index for group in field.groups if group.flagged for index in group.cells}
    assert {cell.flagged for cell in field.cells} == {True, False}
    for index, cell in enumerate(field.cells):
        assert cell.flagged == (cell.label != NORMAL) and cell.high_score <= cell.score
        over = (
            cell.score >= screening.flag_threshold,
            cell.high_score >= screening.high_grade_threshold,
        )
        assert cell.flagged == (any(over) or index in grouped)


def test_dim_tinted_lamp_gives_the_same_cells(screener):
    usual = screener.analyse(FIELD, 0.5)
    dim = screener.analyse((FIELD * (0.6, 0.55, 0.4)).astype(np.uint8), 0.5)
    assert np.mean(nearest(places(usual), places(dim)) < 4) > 0.9


def test_strided_view_and_a_second_thread_change_nothing(screener):
    bgr = FIELD[..., ::-1].copy()
    assert Screener.load(threads=2).analyse(bgr[..., ::-1], 0.5) == screener.analyse(FIELD, 0.5)


def test_tiled_and_whole_detection_agree(screener):
    image = SyntheticSlide().crop(2000, 2000, 1100, 900)
    whole, tiled = (heat_map(screener.bundle.networks[DETECTOR], image, px) for px in (1024, 128))
    assert len(peaks(whole, -2)) > 30
    np.testing.assert_array_equal(peaks(whole, -2), peaks(tiled, -2))


@settings(max_examples=25)
@given(st.integers(1, 600), st.integers(1, 800), st.floats(0.1, 1.6))
def test_any_crop_at_any_scale_gives_cells_inside_it(screener, height, width, um_per_px):
    for cell in screener.analyse(FIELD[:height, :width], um_per_px).cells:
        assert 0 <= cell.x < width and 0 <= cell.y < height and 0 <= cell.score <= 1


@pytest.mark.parametrize(
    ("rgb", "um_per_px"),
    [(FIELD[..., 0], 0.5), (FIELD / 255, 0.5), (FIELD[:0], 0.5), (FIELD, 0), (FIELD, np.nan)],
)
def test_what_is_no_field_or_no_scale_is_refused(screener, rgb, um_per_px):
    with pytest.raises(InputError):
        screener.analyse(rgb, um_per_px)


def test_cell_whose_score_cannot_be_computed_is_flagged(screener, monkeypatch):
    monkeypatch.setitem(OPS, "softmax", lambda logits: logits * np.nan)
    cells = screener.analyse(FIELD, 0.5).cells
    assert cells and all(cell.flagged and cell.score == 1 for cell in cells)


def test_longest_strip_is_screened_and_a_longer_one_refused(screener):
    strip = np.tile(FIELD[:120], (1, 60, 1))
    assert screener.analyse(strip[:, :32_250], 0.62).cells
    with pytest.raises(InputError, match="20 mm long"):
        screener.analyse(strip[:, :33_000], 0.62)


def test_real_focus_stack_is_sharpest_near_its_best_plane(data):
    blurs = [blur_um(read_image(path), 0.25) for path in find_images(data / "focus_stack")]
    assert 13 <= np.argmin(blurs) <= 16 and blurs[0] > 1.15 * min(blurs)


def test_real_pap_fields_are_never_taken_for_another_stain(screener, data):
    for folder, um_per_px in (("lbc", 0.47), ("cric/images", 0.25), ("bttfa/images", 0.8)):
        paths = find_images(data / folder)
        assert not any(Stain(prepare(read_image(path), um_per_px)).is_foreign() for path in paths)
    assert screener.analyse(read_image(data / "lbc/NL/24_02.jpg"), 0.47).accepted


def test_other_stains_are_rejected_and_a_dim_laboratory_is_not(screener, data):
    def rejections(folder, um_per_px, step):
        paths = find_images(data / folder)[::step]
        return [screener.analyse(read_image(path), um_per_px).rejection for path in paths]

    assert set(rejections("lbc", 0.47, 4)) == {None}
    for um_per_px in (0.3, 0.8):
        for folder in ("ebhi", "annocerv/images", "hand_sweep"):
            found = rejections(folder, um_per_px, 12)
            assert found.count(Rejection.NOT_PAP) > 0.6 * len(found), (folder, um_per_px)
    with Image.open(next((data / "scanners").glob("*.svs"))) as section:
        assert (
            screener.analyse(np.asarray(section.convert("RGB")), 0.5).rejection is Rejection.NOT_PAP
        )
