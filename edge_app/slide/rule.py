"""The slide rule: more suspicious cells than a normal slide shows, or as many as a lesion does?"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from calibration.arrays import Floats, Integers, Mask
from calibration.scores import logit
from edge_app.inference.manifest import Criterion, Lesion, Screening, SlideRule

LOW_RISK, HIGH_RISK = 1 / 3, 2 / 3
SMALLEST_LESION = 0.0025  # as a share of the cells
_DEVIATIONS = 2.4  # under 1% of such lesions show fewer telling cells
_MARGIN = 0.05  # some lesions, in some laboratories, give that much fewer than the average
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


@dataclass(frozen=True)
class Assessment:
    priority: Priority | None
    """`None` if the findings are no evidence of a lesion."""
    risk: float
    """From 0 to 1: under `LOW_RISK` with no priority, and from `HIGH_RISK` with a high one."""
    cells: tuple[int, ...]
    """The indices of the cells that set the priority. All are flagged."""
    groups: tuple[int, ...]


def assess(
    scores: Floats, high_scores: Floats, group_scores: Floats, rule: SlideRule
) -> Assessment:
    """From the highest score that each distinct cell and group was given.

    The number of cells plays no part, so no further cell or sighting can lower the result.
    """
    low, low_cells = _margin(scores, rule.review)
    high, high_cells = _margin(high_scores, rule.high_grade)
    grouped, groups = _margin(group_scores, rule.groups)
    high = max(high, grouped)
    if high >= 0:
        risk = HIGH_RISK + (1 - HIGH_RISK) * math.tanh(high / 4)
        return Assessment(Priority.HIGH, risk, high_cells, groups)
    if low >= 0:
        risk = LOW_RISK + (HIGH_RISK - LOW_RISK) * (math.tanh(low / 4) + math.exp(high / 2)) / 2
        return Assessment(Priority.LOW, risk, low_cells, ())
    return Assessment(None, LOW_RISK * math.exp(max(low, high) / 2), (), ())


def _margin(scores: Floats, criteria: Sequence[Criterion]) -> tuple[float, tuple[int, ...]]:
    """By how much the best criterion is met, in log-odds, and by which findings if it is."""
    ranked = np.argsort(-scores, kind="stable")
    margins = [
        (float(logit(scores[ranked[one.count - 1]]) - logit(np.float32(one.score))), one.count)
        for one in criteria
        if one.count <= len(scores)
    ]
    margin, count = max(margins, default=(-math.inf, 0))
    return margin, tuple(ranked[:count].tolist()) if margin >= 0 else ()


def evidence(scores: Floats, leans_high: Mask, rule: SlideRule) -> float:
    """The largest excess of high scores over any cutoff, in standard deviations.

    Cells that lean to a high grade are also counted on their own. They are small and score low,
    but normal slides show so few of them that a handful stands out.
    """
    counts = reaching(scores, leans_high, rule.cutoffs).sum(axis=0)
    return float(evidence_of(counts[None], np.array([len(scores)]), rule)[0])


def reaching(scores: Floats, leans_high: Mask, cutoffs: tuple[float, ...]) -> Mask:
    """Per cell: whether it reaches each cutoff, and then whether it does so as a high-grade one."""
    reached = scores[:, None] >= np.asarray(cutoffs)
    return np.hstack([reached, reached & leans_high[:, None]])


def evidence_of(counts: Floats, cells: Integers, rule: SlideRule) -> Floats:
    """The same for many slides, from the sums of `reaching`.

    Counts are Poisson under a normal slide; the signed root of the deviance stays accurate when
    less than one cell is expected.
    """
    expected = np.maximum(cells, 1)[:, None] * np.r_[rule.normal_rates, rule.high_grade_rates]
    deviance = 2 * (counts * np.log(np.maximum(counts, 1) / expected) - (counts - expected))
    return np.asarray((np.sign(counts - expected) * np.sqrt(np.maximum(deviance, 0))).max(axis=1))


def telling(scores: Floats, leans_high: Mask, lesion: Lesion) -> Mask:
    return np.asarray(scores >= np.where(leans_high, lesion.high_grade_cutoff, lesion.cutoff))


def fires(level: Floats, telling_cells: Integers, cells: int, rule: SlideRule) -> Mask:
    """For slides of one size, from their evidence and their counts of telling cells.

    A slide too small to be clear is inadequate anyway, so only plain evidence sends it to review.
    A larger one must also rule a lesion out. That test allows nothing for false scores, since a
    slide with fewer than usual would hide its lesion in the allowance.
    """
    if cells < _FEWEST_TO_CLEAR:
        return np.asarray(level >= max(rule.alarm, PLAIN_EVIDENCE))
    if rule.lesion is None:
        return np.asarray(level >= rule.alarm)
    expected = cells * SMALLEST_LESION * rule.lesion.telling_share
    fewest = expected - _DEVIATIONS * math.sqrt(expected * (1 - rule.lesion.telling_share))
    return np.asarray((level >= rule.alarm) | (telling_cells >= _MARGIN * fewest))


def priority(scores: Floats, leans_high: Mask, rule: SlideRule) -> Priority | None:
    """How urgently a slide with these distinct cells needs review; `None` if the rule is quiet."""
    level = np.array(evidence(scores, leans_high, rule))
    told = telling(scores, leans_high, rule.lesion).sum() if rule.lesion else 0
    if not len(scores) or not fires(level, np.array(told), len(scores), rule):
        return None
    top, likely = np.argsort(-scores)[:_PRIORITY_CELLS], scores >= 0.5
    # Low-grade cells score higher, so they can hide a high-grade lesion from the top.
    are_many = leans_high[likely].sum() > _HIGH_GRADE_SHARE * likely.sum()
    on_their_own = evidence(scores * leans_high, leans_high, rule) >= PLAIN_EVIDENCE
    is_high = (leans_high & likely)[top].any() or are_many or on_their_own
    return Priority.HIGH if is_high else Priority.LOW


def doubts(areas_um2: Floats, discarded_share: float, screening: Screening) -> list[Doubt]:
    """`discarded_share` is discarded / (discarded + cells), over all accepted fields."""
    found = [Doubt.WRONG_SCALE] if _is_wrong_scale(areas_um2, screening) else []
    enough_found = len(areas_um2) >= _MIN_NUCLEI * (1 - discarded_share)
    chance = math.sqrt((1 - discarded_share) / max(len(areas_um2), 1))  # two standard errors
    if enough_found and discarded_share - chance > screening.max_discarded_share:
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
