"""Moves between probabilities and log-odds, and fits scores to a site."""

import numpy as np

from calibration.arrays import Floats

_EPSILON = 1e-7  # keeps the log-odds of a certain score finite


def logit(probability: Floats) -> Floats:
    bounded = np.clip(np.asarray(probability, np.float64), _EPSILON, 1 - _EPSILON)
    return np.asarray(np.log(bounded / (1 - bounded)))


def sigmoid(log_odds: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * np.asarray(log_odds, np.float64)))


def recalibrate(probability: Floats, slope: float, intercept: float) -> Floats:
    """Platt scaling. A positive slope keeps the order of the cells."""
    return sigmoid(slope * logit(probability) + intercept)
