"""Support vector machines, evaluated from their arrays."""

import numpy as np

from calibration.arrays import Floats
from edge_app.inference.layers import squared_distances


def boosted_svm(features: Floats, *, weights: Floats, bias: Floats, say: Floats) -> Floats:
    """AdaBoost's share of the votes for each class, then the mean margin for each.

    `weights` is machines × features × classes, and `say` is each machine's share of the vote.
    Votes alone take a handful of values; the margins also rank the cells that they tie.
    """
    margins = (features @ weights + bias[:, None]).transpose(1, 2, 0)
    votes = margins == margins.max(axis=1, keepdims=True)
    return np.concatenate([votes @ say, margins @ say], axis=1)


def polynomial_svm(features: Floats, *, vectors: Floats, weights: Floats, bias: Floats) -> Floats:
    """A margin per class, under the cubic kernel. The features come scaled, so γ is 1."""
    return np.asarray((features @ vectors.T + 1) ** 3 @ weights + bias)


def gaussian_svm(features: Floats, *, vectors: Floats, weights: Floats, bias: Floats) -> Floats:
    """The same under the Gaussian kernel."""
    return np.asarray(np.exp(-squared_distances(features, vectors)) @ weights + bias)
