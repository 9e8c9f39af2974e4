"""From the places where nuclei were found to a probability for each class."""

from collections.abc import Mapping

import numpy as np

from calibration.arrays import Floats, Integers, Mask, Pixels
from calibration.scores import logit, recalibrate
from edge_app.errors import BundleError
from edge_app.field import CLASSES, HIGH_GRADE, LOW_GRADE
from edge_app.inference.bundle import Bundle
from edge_app.inference.manifest import Manifest, Screening, Site
from edge_app.screener.steps import run_steps
from edge_app.vision.nuclei import heat_map, heat_measures, peaks
from edge_app.vision.patches import cut
from edge_app.vision.working import UM_PER_PX

DETECTOR = "detector.tflite"
OUTLINER = "outliner.tflite"
SURROUNDINGS_PX = 96
"""The side of what the second reading sees: 60 µm, which holds a koilocyte's halo."""

# Columns of the probabilities, in the order of `CLASSES`.
NORMAL_COLUMN = 0
NOT_A_CELL_COLUMN = len(CLASSES) - 1
LOW, HIGH = (np.isin(CLASSES, names).astype(np.float32) for names in (LOW_GRADE, HIGH_GRADE))
ABNORMAL = LOW + HIGH

_BORDER_PX = 2 / UM_PER_PX  # a nucleus centred nearer the edge than 2 µm is mostly outside


def screening_of(manifest: Manifest) -> Screening:
    if manifest.screening is None or manifest.classes != CLASSES:
        raise BundleError(
            f"a {manifest.method} bundle has no nucleus detector: use it with `papscreen classify`"
        )
    return manifest.screening


def find(bundle: Bundle, image: Pixels) -> tuple[Floats, Floats]:
    """The detector's heat maps of a corrected image, and the (x, y) of what it finds."""
    threshold = np.array(screening_of(bundle.manifest).detection_threshold)
    heat = heat_map(bundle.networks[DETECTOR], image)
    centres = peaks(heat, float(logit(threshold)))
    far_corner = np.array(image.shape[1::-1]) - 1
    return heat, centres[((centres > _BORDER_PX) & (centres < far_corner - _BORDER_PX)).all(axis=1)]


def observe(
    bundle: Bundle, image: Pixels, heat: Floats, centres: Floats, thorough: bool
) -> dict[str, Floats]:
    """All that a screening bundle's steps may read. Only the second reading sees surroundings."""
    patches = cut(image, centres, bundle.manifest.patch_px)
    inputs = {"patches": patches, "heat": heat_measures(heat, centres)}
    return inputs | {"surroundings": cut(image, centres, SURROUNDINGS_PX)} if thorough else inputs


def score(bundle: Bundle, inputs: Mapping[str, Floats], thorough: bool) -> Floats:
    """The first reading of every find and, if thorough, the second of those that it selects."""
    values = run_steps(bundle, bundle.manifest.steps, inputs)
    probabilities, rows = values["scores"], np.arange(len(values["scores"]))
    for stage in screening_of(bundle.manifest).second_reading if thorough else ():
        selected = abnormality(values["scores"]) >= stage.threshold
        if not selected.any():
            break
        few = {name: value[selected] for name, value in values.items()}
        values, rows = run_steps(bundle, stage.steps, few), rows[selected]
        probabilities[rows] = values["scores"]
    return probabilities


def at_site(probabilities: Floats, site: Site | None) -> Floats:
    """Both scores under the site's scaling. Each keeps its order, so thresholds can follow."""
    if site is None:
        return probabilities
    scores = abnormality(probabilities), high_grade(probabilities)
    abnormal, high = recalibrate(np.array(scores), site.slope, site.intercept)
    kinds, floored = np.array([1 - ABNORMAL, LOW, HIGH]), probabilities + 1e-12
    factors = np.column_stack([1 - abnormal, abnormal - high, high]) / (floored @ kinds.T)
    return np.asarray(floored * (factors @ kinds))


def abnormality(probabilities: Floats) -> Floats:
    return _total(probabilities, ABNORMAL)


def high_grade(probabilities: Floats) -> Floats:
    return _total(probabilities, HIGH)


def _total(probabilities: Floats, columns: Floats) -> Floats:
    """A score that could not be computed is the highest, so that it cannot clear a slide."""
    return np.asarray(np.fmin((probabilities * columns).sum(axis=1), 1), np.float32)


def is_discarded(probabilities: Floats, screening: Screening) -> Mask:
    """Leucocytes and debris. What may be abnormal is never discarded."""
    unlike_a_cell = probabilities[:, NOT_A_CELL_COLUMN] >= screening.discard_threshold
    return np.asarray(unlike_a_cell & (abnormality(probabilities) < screening.keep_threshold))


def grade(probabilities: Floats, screening: Screening, in_flagged_group: Mask | bool) -> Integers:
    """The class of each cell: an abnormal one if and only if it is flagged."""
    is_high = high_grade(probabilities) >= screening.high_grade_threshold
    likeliest, likeliest_high = (
        np.where(columns, probabilities, -1).argmax(axis=1) for columns in (ABNORMAL, HIGH)
    )
    is_abnormal = abnormality(probabilities) >= screening.flag_threshold
    others = np.where(is_high | in_flagged_group, likeliest_high, NORMAL_COLUMN)
    return np.where(is_abnormal, likeliest, others)


def decide(probabilities: Floats, screening: Screening) -> Integers:
    """The class of each find that stands alone."""
    discarded = is_discarded(probabilities, screening)
    return np.where(discarded, NOT_A_CELL_COLUMN, grade(probabilities, screening, False))
