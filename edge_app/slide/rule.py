"""The slide rule: are there more suspicious cells than a normal slide of this size would show?"""

from collections.abc import Sequence
from enum import StrEnum

import numpy as np

from calibration.arrays import Floats
from edge_app.field import HIGH_GRADE, Cell
from edge_app.inference.manifest import Screening, SlideRule

_PRIORITY_CELLS = 10  # the top of the gallery, which a cytologist sees first
_MIN_NUCLEI = 30  # fewer say little about a slide's scale or stain


class Priority(StrEnum):
    HIGH = "high"
    LOW = "low"


class Doubt(StrEnum):
    """A sign that the slide is unlike those the model knows."""

    WRONG_SCALE = "wrong scale"
    MANY_DISCARDED = "unusual share of nuclei discarded"


def evidence(scores: Floats, rule: SlideRule) -> float:
    """The largest excess of high scores over any cutoff, in standard deviations.

    Counts are Poisson under a normal slide; the signed root of the deviance stays accurate when
    less than one cell is expected.
    """
    seen = (np.asarray(scores)[:, None] >= np.asarray(rule.cutoffs)).sum(axis=0)
    expected = max(len(scores), 1) * np.asarray(rule.normal_rates)
    deviance = 2 * (seen * np.log(np.maximum(seen, 1) / expected) - (seen - expected))
    return float((np.sign(seen - expected) * np.sqrt(np.maximum(deviance, 0))).max())


def priority(cells: Sequence[Cell], rule: SlideRule) -> Priority | None:
    """How urgently a slide with these distinct cells needs review; `None` if the rule is quiet."""
    scores = np.array([cell.score for cell in cells])
    if not cells or evidence(scores, rule) < rule.alarm:
        return None
    top = np.argsort(-scores)[:_PRIORITY_CELLS]
    return Priority.HIGH if any(cells[i].label in HIGH_GRADE for i in top) else Priority.LOW


def doubts(cells: Sequence[Cell], discarded_share: float, screening: Screening) -> list[Doubt]:
    """`discarded_share` is discarded / (discarded + cells), over all accepted fields."""
    if len(cells) < _MIN_NUCLEI:
        return []
    found = []
    ratio = np.median([cell.area_um2 for cell in cells]) / screening.normal_nucleus_area_um2
    if not 0.4 < ratio < 2.5:
        found.append(Doubt.WRONG_SCALE)
    if discarded_share > screening.max_discarded_share:
        found.append(Doubt.MANY_DISCARDED)
    return found
