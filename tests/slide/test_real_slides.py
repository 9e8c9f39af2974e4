"""The shipped model on real fields. No test here leans on a particular score."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from edge_app.capture.folders import find_images
from edge_app.capture.images import read_image
from edge_app.capture.simulator import Hand, Microscope, Picture
from edge_app.capture.source import Frame, Origin, frames_of
from edge_app.slide.result import Outcome, Reason
from edge_app.sweep.sweep import Sweep
from edge_app.vision.working import GLASS, UM_PER_PX
from tests.real import blurred, cric_fields, dusty, mosaic, raised_group, thick_group, turned
from tests.slides import photo, screened


@pytest.fixture
def normal(data):
    return [field for field in cric_fields(data) if field.is_normal]


@pytest.fixture
def lesions(data):
    return [field for field in cric_fields(data) if len(field.high_grade) >= 3]


@pytest.fixture
def screen(screener):
    return lambda frames: screened(frames, UM_PER_PX, screener=screener)


def along(ground, step=80):
    return [Frame(ground[:, x : x + 548].copy()) for x in range(0, ground.shape[1] - 547, step)]


def labels(result):
    return {finding.label for finding in result.shown if finding.decides and finding.jpeg}


def test_every_high_grade_group_laid_three_deep_goes_to_a_person(screen, normal, lesions):
    """Alone on glass, the darkest groups have no sharp edge, and count as blurred."""
    plain = photo(normal[0].rgb)
    assert not labels(screen([plain])) & {"cluster", "unexamined"}
    for field in lesions:
        result = screen([plain, photo(thick_group(field.rgb, field.high_grade))])
        assert labels(result) & {"cluster", "unexamined"}, field.path


def test_every_blurred_photo_of_a_lesion_goes_to_a_person(screen, normal, lesions):
    for field in lesions:
        result = screen([photo(normal[0].rgb), photo(blurred(field.rgb, 1.6))])
        assert Reason.NOT_RETAKEN in result.reasons and "unexamined" in labels(result), field.path


def test_group_that_stands_out_of_a_sharp_field_goes_to_a_person(screen, normal, lesions):
    pictures = [raised_group(field, normal[0], 2) for field in lesions]
    assert sum("unexamined" in labels(screen([photo(rgb)])) for rgb in pictures) >= 19


def test_photo_of_a_lesion_that_is_washed_out_goes_to_a_person(screen, normal, lesions):
    for field in lesions[:3]:
        bright = (3.0 * field.rgb).clip(0, 255).astype(np.uint8)
        result = screen([photo(normal[0].rgb), photo(bright)])
        assert result.fields[1].accepted or "unexamined" in labels(result), field.path


@pytest.mark.parametrize("sigma_um", [2, 8])
def test_lesion_that_a_sweep_passes_out_of_focus_goes_to_a_person(
    screen, normal, lesions, sigma_um
):
    row = mosaic([normal[0], lesions[3], normal[1]], 3, 1)
    sharp = along(row)
    soft = [replace(frame, rgb=blurred(frame.rgb, sigma_um)) for frame in sharp]
    assert "unexamined" in labels(screen(sharp[:2] + soft[2:-2] + sharp[-2:]))
    assert "unexamined" not in labels(screen(sharp[:2] + soft[2:-2] + sharp[-2:] + sharp[::-1]))


def test_fields_that_are_retaken_turned_or_closer_count_once(screen, normal):
    fields = [mosaic(normal[4 * n :], 2, 2) for n in range(4)]
    ways = [(2,), (10,), (35,), (0, 1.03)]
    again = [turned(field, *way) for field, way in zip(fields, ways, strict=True)]
    once, twice = screen(map(photo, fields)), screen(map(photo, fields + again))
    assert twice.squamous_cells == pytest.approx(once.squamous_cells, rel=0.05)
    assert twice.area_mm2 == pytest.approx(once.area_mm2, rel=0.08)


def test_sharp_dust_does_not_pass_a_blurred_photo_off_as_examined(screen, normal, lesions):
    def is_open(*pictures):
        result = screen(photo(dusty(rgb[:400, :548], 12)) for rgb in pictures)
        return Reason.NOT_RETAKEN in result.reasons

    for lesion, plain in zip(lesions[::3], normal, strict=False):
        assert is_open(blurred(lesion.rgb, 8), plain.rgb)
        assert not is_open(blurred(plain.rgb, 3), plain.rgb)


def test_five_specks_on_the_sensor_add_no_deposit(screen, normal):
    row = np.hstack([mosaic(normal, 2, 1), np.full((400, 2500, 3), GLASS, np.uint8)])
    clean = along(row)
    soiled = [replace(frame, rgb=dusty(frame.rgb, 5)) for frame in clean]
    assert screen(soiled).area_mm2 == pytest.approx(screen(clean).area_mm2, rel=0.05)


@pytest.mark.parametrize("hand", [Hand(0.3), Hand(0.9, views_per_s=7)])
def test_sweep_counts_within_five_percent_of_one_picture(screener, data, hand):
    ground = mosaic(cric_fields(data)[::11], 3, 2)
    microscope = Microscope(Picture(ground, UM_PER_PX), (800, 600), hand)
    sweep = Sweep(screener, microscope.profile(), "liquid")
    for frame in frames_of(microscope):
        sweep.feed(frame)
    counted = sweep.finish().squamous_cells  # the screener is the sweep's until then
    assert counted == pytest.approx(len(screener.analyse(ground, UM_PER_PX).cells), rel=0.05)


def test_what_is_no_pap_smear_is_inadequate_for_its_stain(screen, data):
    plant = [read_image(path) for path in find_images(data / "hand_sweep")[:40]]
    with Image.open(next((data / "scanners").glob("*.svs"))) as file:
        section = np.asarray(file.convert("RGB"))
    corners = [(x, y) for x in range(0, 2000, 740) for y in range(0, 2900, 740)]
    for frames in (
        [Frame(rgb, Origin.VIDEO) for rgb in plant],
        [photo(section[y : y + 800, x : x + 800].copy()) for x, y in corners],
        [photo(plant[0])],
        [photo(read_image(find_images(data / "ebhi")[0]))],
    ):
        result = screen(frames)
        assert result.outcome is Outcome.INADEQUATE and Reason.WRONG_STAIN in result.reasons
