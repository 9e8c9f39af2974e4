"""The plain arithmetic between a bundle's networks and classifiers."""

import numpy as np

from calibration.arrays import Floats


def join(*features: Floats) -> Floats:
    """One row per sample, of all the features side by side."""
    return np.concatenate([part.reshape(len(part), -1) for part in features], axis=1)


def linear(features: Floats, *, weights: Floats, bias: Floats) -> Floats:
    """Any affine map: a dense layer, standardisation, PCA or LDA, alone or folded together."""
    return np.asarray(features @ weights + bias)


def softmax(logits: Floats) -> Floats:
    raised = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(raised / raised.sum(axis=1, keepdims=True))
