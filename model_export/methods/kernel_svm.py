"""Fits a kernel SVM with probabilities, and writes it as steps."""

from typing import Literal

import numpy as np
from sklearn.decomposition import PCA
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel
from sklearn.svm import SVC

from calibration.arrays import Floats, Integers
from edge_app.inference.layers import linear
from edge_app.screener.steps import OPS
from model_export.datasets.folds import grouped_folds
from model_export.methods.stage import Stage, fit_probabilities, require_agreement, step

Kernel = Literal["polynomial", "gaussian"]

_MAX_ROWS = 10_000  # the kernel matrix then takes 800 MB
_INNER_FOLDS = 3


def fit_scaling(
    source: str, features: Floats, output: str, components: int | None = None, seed: int = 0
) -> tuple[Stage, Floats]:
    """Standardisation, then PCA if asked, to a total variance of 1. Returns the result too."""
    variance = features.var(axis=0)
    # A feature that hardly varies against its own size holds only rounding noise.
    gain = 1 / np.sqrt(variance + (0.01 * np.abs(features).mean(axis=0)) ** 2 + 1e-12)
    mean = features.mean(axis=0)
    expected, weights = (features - mean) * gain, np.diag(gain)
    if components:
        pca = PCA(min(components, *features.shape), random_state=seed).fit(expected)
        expected, weights = pca.transform(expected), gain[:, None] * pca.components_.T
    length = np.sqrt(expected.var(axis=0).sum()) or 1
    arrays = {"weights": weights / length, "bias": -mean @ weights / length}
    scaled = linear(features, **arrays)
    require_agreement("scaling", scaled, expected / length)
    return step("linear", source, output=output, **arrays), scaled


def fit_svm(
    source: str,
    features: Floats,
    labels: Integers,
    groups: Integers,
    class_count: int,
    kernel: Kernel,
    penalty: float,
    output: str,
    seed: int,
) -> Stage:
    """One machine per class against the rest. Probabilities are fitted on groups left out."""
    rows = np.sort(np.random.default_rng(seed).permutation(len(labels))[:_MAX_ROWS])
    features, labels, groups = features[rows], labels[rows], groups[rows]
    similarity = {"polynomial": polynomial_kernel, "gaussian": rbf_kernel}[kernel]
    gram = similarity(features.astype(float), gamma=1)
    present = np.unique(labels)
    targets = labels[:, None] == present[-1 if len(present) == 2 else 0 :]

    held_out = np.zeros(targets.shape)
    folds = grouped_folds(labels, groups, _INNER_FOLDS, seed)
    for left_out in (folds == fold for fold in range(_INNER_FOLDS)):
        inner = gram[np.ix_(~left_out, ~left_out)]
        weights, bias, _ = _fit_machines(inner, targets[~left_out], penalty)
        held_out[left_out] = gram[np.ix_(left_out, ~left_out)] @ weights + bias

    weights, bias, expected = _fit_machines(gram, targets, penalty)
    support = weights.any(axis=1)
    arrays = {"vectors": features[support], "weights": weights[support], "bias": bias}
    margins = f"{output}_margins"
    machine = step(f"{kernel}_svm", source, output=margins, **arrays)
    found = OPS[f"{kernel}_svm"](features.astype(np.float32), **machine.arrays[f"{margins}.npz"])
    require_agreement(f"{kernel} SVM", found, expected)
    return machine + fit_probabilities(margins, held_out, labels, class_count, output)


def _fit_machines(gram: Floats, targets: Floats, penalty: float) -> tuple[Floats, Floats, Floats]:
    """Per column of `targets`: the samples' weights, the bias, and scikit-learn's own margins."""
    weights, bias = np.zeros(targets.shape), np.where(targets.all(axis=0), 1.0, -1.0)
    margins = weights + bias  # stays so where a fold holds one side only
    for column, target in enumerate(targets.T):
        if 0 < target.sum() < len(target):
            model = SVC(C=penalty, kernel="precomputed").fit(gram, target)
            weights[model.support_, column], bias[column] = model.dual_coef_[0], model.intercept_[0]
            margins[:, column] = model.decision_function(gram)
    return weights, bias, margins
