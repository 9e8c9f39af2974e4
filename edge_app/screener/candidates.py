"""Chooses the cells that get the second reading, within what a slide may still spend."""

import numpy as np

from calibration.arrays import Floats, Integers
from calibration.scores import logit
from edge_app.inference.manifest import Screening
from edge_app.screener.scoring import abnormality, high_grade

_THRIFT = 2.0  # in log-odds, for each time that the allowance shrinks by a factor of e


def candidates(first: Floats, screening: Screening, allowance: int | None) -> tuple[Integers, int]:
    """The rows to read again, and how many more deserved it.

    Once half of a slide's allowance is spent, ever higher first scores are asked for, so that some
    is left for a lesion at the end of the sweep.
    """
    if not screening.second_reading:
        return np.empty(0, np.intp), 0
    gate = screening.second_reading[0].threshold
    rows = np.flatnonzero(abnormality(first) >= gate)
    if allowance is None:
        return rows, 0
    # High-grade cells score lower, so each score is measured from its own threshold.
    lead = logit(np.array(screening.flag_threshold)) - logit(
        np.array(screening.high_grade_threshold)
    )
    urgency = np.maximum(logit(abnormality(first[rows])), logit(high_grade(first[rows])) + lead)
    shortage = np.log(max(screening.second_reading_limit / 2 / max(allowance, 1), 1))
    affordable = (urgency >= logit(np.array(gate)) + _THRIFT * shortage) | (shortage == 0)
    chosen = rows[np.argsort(-urgency, kind="stable")][: min(affordable.sum(), max(allowance, 0))]
    return np.sort(chosen), len(rows) - len(chosen)
