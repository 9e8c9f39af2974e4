"""The slide rule: from the scores of what was found to a priority and a risk."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from calibration.arrays import Floats
from calibration.scores import logit
from edge_app.inference.manifest import Criterion, Screening, SlideRule

LOW_RISK, HIGH_RISK = 1 / 3, 2 / 3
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


def margins(
    scores: Floats, high_scores: Floats, group_scores: Floats, rule: SlideRule
) -> tuple[float, float]:
    """By how many log-odds a slide reaches a low priority, and a high one."""
    high = max(_margin(high_scores, rule.high_grade)[0], _margin(group_scores, rule.groups)[0])
    return _margin(scores, rule.review)[0], high


def _margin(scores: Floats, criteria: Sequence[Criterion]) -> tuple[float, tuple[int, ...]]:
    """By how much the best criterion is met, in log-odds, and by which findings if it is."""
    ranked = np.argsort(-scores, kind="stable")
    margins = [
        (
            float(logit(scores[ranked[one.count - 1]]) - logit(np.array(one.score, np.float32))),
            one.count,
        )
        for one in criteria
        if one.count <= len(scores)
    ]
    margin, count = max(margins, default=(-math.inf, 0))
    return margin, tuple(ranked[:count].tolist()) if margin >= 0 else ()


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
