"""The slide rule: are there more suspicious cells than a normal slide of this size would show?"""

import math
from enum import StrEnum

import numpy as np

from calibration.arrays import Floats, Integers, Mask
from edge_app.inference.manifest import Screening, SlideRule

SMALL_SLIDE = 8000  # cells: the smallest adequate smear
PLAIN_EVIDENCE = 2.0  # a higher alarm would hardly clear more slides, and would hide small lesions
_FEWEST_TO_CLEAR = 5000
_HIGH_GRADE_SHARE = 0.2
_PRIORITY_CELLS = 10  # the top of the gallery, which a cytologist sees first
_MIN_NUCLEI = 30  # fewer say little about a slide's scale or stain
AREA_QUANTILES = (0.1, 0.5)
_SMALLEST_RATIO, _LARGEST_RATIO = 0.65, 1.6


class Priority(StrEnum):
    HIGH = "high"
    LOW = "low"


class Doubt(StrEnum):
    """A sign that the slide is unlike those the model knows."""

    WRONG_SCALE = "wrong scale"
    MANY_DISCARDED = "unusual share of nuclei discarded"


def evidence(scores: Floats, rule: SlideRule) -> float:
    """The largest excess of high scores over any cutoff, in standard deviations."""
    counts = (np.asarray(scores)[:, None] >= np.asarray(rule.cutoffs)).sum(axis=0)
    return float(evidence_of(counts[None], np.array([len(scores)]), rule)[0])


def evidence_of(counts: Floats, cells: Integers, rule: SlideRule) -> Floats:
    """The same for many slides, from how many of their cells reach each cutoff.

    Counts are Poisson under a normal slide; the signed root of the deviance stays accurate when
    less than one cell is expected.
    """
    expected = np.maximum(cells, 1)[:, None] * np.asarray(rule.normal_rates)
    deviance = 2 * (counts * np.log(np.maximum(counts, 1) / expected) - (counts - expected))
    return np.asarray((np.sign(counts - expected) * np.sqrt(np.maximum(deviance, 0))).max(axis=1))


def alarm_at(cells: int, rule: SlideRule) -> float:
    """A slide large enough to be clear goes to review unless it rules a lesion out.

    A smaller one is inadequate anyway, so only plain evidence sends it there.
    """
    plain = max(rule.alarm, PLAIN_EVIDENCE)
    if cells < _FEWEST_TO_CLEAR:
        return plain
    return min(rule.alarm + rule.alarm_growth * (math.sqrt(cells / SMALL_SLIDE) - 1), plain)


def priority(scores: Floats, high_grade: Mask, rule: SlideRule) -> Priority | None:
    """How urgently a slide with these distinct cells needs review; `None` if the rule is quiet."""
    if not len(scores) or evidence(scores, rule) < alarm_at(len(scores), rule):
        return None
    top = np.argsort(-scores)[:_PRIORITY_CELLS]
    # Low-grade cells score higher, so they can hide a high-grade lesion from the top.
    are_many = high_grade.sum() > _HIGH_GRADE_SHARE * (scores >= 0.5).sum()
    return Priority.HIGH if high_grade[top].any() or are_many else Priority.LOW


def doubts(areas_um2: Floats, discarded_share: float, screening: Screening) -> list[Doubt]:
    """`discarded_share` is discarded / (discarded + cells), over all accepted fields."""
    found = [Doubt.WRONG_SCALE] if _is_wrong_scale(areas_um2, screening) else []
    enough_found = len(areas_um2) >= _MIN_NUCLEI * (1 - discarded_share)
    if enough_found and discarded_share > screening.max_discarded_share:
        found.append(Doubt.MANY_DISCARDED)
    return found


def _is_wrong_scale(areas_um2: Floats, screening: Screening) -> bool:
    """A factor of two does not move the areas fourfold, since other things are then found.

    At half the scale, the smallest tenth of the nuclei shrink most. At twice the scale, leucocytes
    pass for small nuclei, and the median grows most.
    """
    if len(areas_um2) < _MIN_NUCLEI:
        return False
    small, median = np.quantile(areas_um2, AREA_QUANTILES) / screening.nucleus_areas_um2
    chance = 1 + 1 / np.sqrt(len(areas_um2))
    return bool(small * chance < _SMALLEST_RATIO or median / chance > _LARGEST_RATIO)
