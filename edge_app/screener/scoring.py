"""From the places where nuclei were found to a probability for each class."""

from collections.abc import Mapping

import numpy as np

from calibration.arrays import Floats, Integers, Mask, Pixels
from calibration.scores import logit
from edge_app.errors import BundleError
from edge_app.field import CLASSES, HIGH_GRADE
from edge_app.inference.bundle import Bundle
from edge_app.inference.layers import log_odds, with_odds
from edge_app.inference.manifest import Manifest, Screening
from edge_app.screener.steps import run_steps
from edge_app.vision.nuclei import heat_map, heat_measures, peaks, twins
from edge_app.vision.patches import cut
from edge_app.vision.working import UM_PER_PX

DETECTOR = "detector.tflite"
OUTLINER = "outliner.tflite"

# Columns of the probabilities, in the order of `CLASSES`.
NORMAL_COLUMN = 0
ABNORMAL_COLUMNS = slice(1, -1)
NOT_A_CELL_COLUMN = len(CLASSES) - 1
ABNORMAL = np.eye(len(CLASSES), dtype=np.float32)[ABNORMAL_COLUMNS].sum(axis=0)

_HIGH_GRADE_COLUMNS = [CLASSES.index(name) for name in HIGH_GRADE]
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
    centres = np.vstack([centres, twins(heat, centres)])
    far_corner = np.array(image.shape[1::-1]) - 1
    return heat, centres[((centres > _BORDER_PX) & (centres < far_corner - _BORDER_PX)).all(axis=1)]


def observe(bundle: Bundle, image: Pixels, heat: Floats, centres: Floats) -> dict[str, Floats]:
    """All that a screening bundle's steps may read."""
    patches = cut(image, centres, bundle.manifest.patch_px)
    return {"patches": patches, "heat": heat_measures(heat, centres)}


def score(bundle: Bundle, inputs: Mapping[str, Floats]) -> Floats:
    """A quick look at every find, and ever closer ones at those that may be abnormal."""
    values = run_steps(bundle, bundle.manifest.steps, inputs)
    probabilities, rows = values["scores"], np.arange(len(values["scores"]))
    for look in screening_of(bundle.manifest).closer_looks:
        doubtful = abnormality(values["scores"]) >= look.threshold
        if not doubtful.any():
            break
        few = {name: value[doubtful] for name, value in values.items()}
        values, rows = run_steps(bundle, look.steps, few), rows[doubtful]
        probabilities[rows] = values["scores"]
    if site := bundle.manifest.site:
        wanted = site.slope * log_odds(probabilities, marked=ABNORMAL) + site.intercept
        return with_odds(probabilities, wanted, marked=ABNORMAL)
    return probabilities


def abnormality(probabilities: Floats) -> Floats:
    """A score that could not be computed is the highest, so that it cannot clear a slide."""
    scores = probabilities[:, ABNORMAL_COLUMNS].sum(axis=1)
    return np.asarray(np.nan_to_num(scores, nan=1).clip(0, 1))


def high_grade(probabilities: Floats) -> Floats:
    return abnormality(probabilities * np.isin(CLASSES, HIGH_GRADE))


def leans_high(probabilities: Floats) -> Mask:
    high = probabilities[:, _HIGH_GRADE_COLUMNS].sum(axis=1)
    return np.asarray(2 * high > abnormality(probabilities))


def decide(probabilities: Floats, screening: Screening) -> Integers:
    """The class of each find. One that may be abnormal is never discarded."""
    scores = abnormality(probabilities)
    flagged: Mask = scores >= screening.flag_threshold
    discarded = (probabilities[:, NOT_A_CELL_COLUMN] >= screening.discard_threshold) & (
        scores < screening.keep_threshold
    )
    grade = ABNORMAL_COLUMNS.start + probabilities[:, ABNORMAL_COLUMNS].argmax(axis=1)
    return np.select([flagged, discarded], [grade, NOT_A_CELL_COLUMN], NORMAL_COLUMN)
