"""The arithmetic of a site's calibration: Platt scaling of the scores, and the alarm level."""

import numpy as np
from scipy.optimize import minimize

from calibration.arrays import Floats, Mask
from calibration.scores import logit

MIN_CELLS = 30  # of each kind
_SLOPES = (0.25, 3.0)  # a steeper one would round high scores to 1, and lose their order


def fit_scaling(scores: Floats, abnormal: Mask, weights: Floats) -> tuple[float, float] | None:
    """Slope and intercept; `None` if the cells are too few, or the scores do not part them."""
    if min(abnormal.sum(), (~abnormal).sum()) < MIN_CELLS:
        return None
    log_odds, signs = logit(scores), np.where(abnormal, -1, 1)

    def loss(scaling: Floats) -> float:
        margins = signs * (scaling[0] * log_odds + scaling[1])
        return float(np.average(np.logaddexp(0, margins), weights=weights))

    slope, intercept = minimize(loss, (1.0, 0.0), bounds=(_SLOPES, (None, None))).x.tolist()
    return (slope, intercept) if slope > _SLOPES[0] else None


def fit_alarm(
    abnormal: Floats, weights: Floats, normal: Floats, wanted: float, heaviest: float
) -> float:
    """The highest level of evidence at which the next abnormal slide is expected to be caught.

    That slide is counted in as a miss of the `heaviest` weight, as in conformal prediction: a level
    that only just catches the wanted share of the slides in hand would fall short on new ones.
    """
    order = np.argsort(-abnormal)
    caught = np.cumsum(weights[order]) / (weights.sum() + heaviest)
    last = abnormal[order][np.argmax(caught >= wanted - 1e-9)]
    # Halfway down to the next slide costs no specificity that we know of.
    others = np.concatenate([abnormal, normal])
    return float((last + others[others < last].max(initial=last - 0.1)) / 2)


def slides_needed(wanted: float, heaviest: float) -> int:
    """The weight of abnormal slides below which `fit_alarm` has no answer."""
    return int(np.ceil(heaviest * wanted / (1 - wanted) - 1e-9))
