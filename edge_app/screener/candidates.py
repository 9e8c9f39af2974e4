"""Chooses the cells that get the second reading, within what a slide may still spend."""

import numpy as np

from calibration.arrays import Floats, Integers
from calibration.scores import logit
from edge_app.inference.manifest import Screening
from edge_app.screener.scoring import abnormality, high_grade

_THRIFT = 1.4  # in log-odds, each time that the allowance is halved


def thrift(screening: Screening, allowance: int) -> int:
    """How often a slide's allowance has been halved. Each time, higher first scores are asked for,
    so that some of it is left for a lesion at the end of the sweep."""
    return max(screening.second_reading_limit // max(allowance, 1), 1).bit_length() - 1


def candidates(first: Floats, screening: Screening, allowance: int | None) -> tuple[Integers, int]:
    """The rows to read again, and how many more deserved it."""
    if not screening.second_reading:
        return np.empty(0, np.intp), 0
    gate = screening.second_reading[0].threshold
    rows = np.flatnonzero(abnormality(first) >= gate)
    if allowance is None:
        return rows, 0
    # High-grade cells score lower, so each score is measured from its own threshold.
    lowest, flag, high = logit(
        np.array([gate, screening.flag_threshold, screening.high_grade_threshold])
    )
    urgency = np.maximum(
        logit(abnormality(first[rows])), logit(high_grade(first[rows])) + flag - high
    )
    halvings = thrift(screening, allowance)
    affordable = (urgency >= lowest + _THRIFT * halvings).sum() if halvings else len(rows)
    chosen = rows[np.argsort(-urgency, kind="stable")][: min(affordable, max(allowance, 0))]
    return np.sort(chosen), len(rows) - len(chosen)
