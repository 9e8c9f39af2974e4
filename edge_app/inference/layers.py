"""The plain arithmetic between a bundle's networks and classifiers."""

import numpy as np

from calibration.arrays import Floats

_TINY = 1e-12


def join(*features: Floats) -> Floats:
    """One row per sample, of all the features side by side."""
    return np.concatenate([part.reshape(len(part), -1) for part in features], axis=1)


def mean(*opinions: Floats) -> Floats:
    return np.asarray(np.mean(opinions, axis=0))


def root(features: Floats) -> Floats:
    """Evens out the long tail of a network's pooled responses."""
    return np.asarray(np.sqrt(np.maximum(features, 0)))


def linear(features: Floats, *, weights: Floats, bias: Floats) -> Floats:
    """Any affine map: a dense layer, standardisation, PCA or LDA, alone or folded together."""
    return np.asarray(features @ weights + bias)


def softmax(logits: Floats) -> Floats:
    raised = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(raised / raised.sum(axis=1, keepdims=True))


def log_odds(scores: Floats, *, marked: Floats) -> Floats:
    """Of the classes that are marked with 1 against those with 0, as one column."""
    return np.asarray(np.log((scores @ marked + _TINY) / (scores @ (1 - marked) + _TINY))[:, None])


def with_odds(scores: Floats, wanted: Floats, *, marked: Floats) -> Floats:
    """The same scores, with other `log_odds`. Within either side, the classes keep their shares."""
    floored = scores + _TINY
    return softmax(np.log(floored) + marked * (wanted - log_odds(floored, marked=marked)))


def cascade(*stages: Floats, routes: Floats) -> Floats:
    """A class's probability is the product of the stages' answers that `routes` marks for it."""
    return np.asarray(np.exp(np.log(np.maximum(join(*stages), _TINY)) @ routes))


def memberships(features: Floats, *, centres: Floats) -> Floats:
    """Fuzzy c-means with the usual fuzziness of 2: how much a sample belongs to each centre."""
    closeness = 1 / (squared_distances(features, centres) + _TINY)
    return np.asarray(closeness / closeness.sum(axis=1, keepdims=True))


def squared_distances(rows: Floats, others: Floats) -> Floats:
    lengths = np.einsum("ij,ij->i", rows, rows)[:, None] + np.einsum("ij,ij->i", others, others)
    return np.asarray(np.maximum(lengths - 2 * rows @ others.T, 0))
