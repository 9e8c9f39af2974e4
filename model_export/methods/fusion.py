"""Standardisation, weighted fusion, LDA and AdaBoost over linear SVMs, on any named features."""

from collections.abc import Mapping

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import AdaBoostClassifier
from sklearn.linear_model import Ridge
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.svm import LinearSVC

from calibration.arrays import Floats, Integers
from edge_app.inference.layers import join, linear
from edge_app.inference.svm import boosted_svm
from model_export.datasets.folds import grouped_folds
from model_export.methods.stage import Stage, fit_probabilities, per_class, require_agreement, step

TEXTURE_WEIGHT = 0.35
PENALTY = 10.0  # the SVMs' C
_INNER_FOLDS = 3


def fit_fusion(
    texture: Mapping[str, Floats],
    learned: Mapping[str, Floats],
    labels: Integers,
    groups: Integers,
    class_count: int,
    *,
    output: str = "scores",
    texture_weight: float = TEXTURE_WEIGHT,
    shrinkage: float = 0.5,
    rounds: int = 10,
    seed: int = 0,
) -> Stage:
    """Steps from the named features to `output`, a probability per class.

    `texture` and `learned` hold a row per sample, under the name of the step output that gives
    them. Either may be empty. One round is a plain linear SVM.
    """
    features = join(*texture.values(), *learned.values()).astype(np.float32)
    gains = [_gain(block, texture_weight, floor=0) for block in texture.values()]
    # A unit that hardly ever fires would otherwise have its rounding noise blown up.
    gains += [_gain(block, 1 - texture_weight, floor=0.01) for block in learned.values()]
    fused, reduced, margins = (f"{output}_{name}" for name in ("fused", "lda", "svm"))
    lda, held_out = _fit_lda(features, np.concatenate(gains), labels, groups, shrinkage, seed)
    svms = _fit_adaboost(held_out, labels, rounds, seed)
    return (
        step("join", *texture, *learned, output=fused)
        + step("linear", fused, output=reduced, **lda)
        + step("boosted_svm", reduced, output=margins, **svms)
        + fit_probabilities(margins, boosted_svm(held_out, **svms), labels, class_count, output)
    )


def _gain(block: Floats, weight: float, floor: float) -> Floats:
    variance = join(block).astype(np.float32).var(axis=0)
    spread = np.sqrt(variance + floor * variance.mean())
    return np.asarray(weight / np.where(spread > 1e-6, spread, np.inf), np.float32)


def _fit_lda(
    features: Floats, gain: Floats, labels: Integers, groups: Integers, shrinkage: float, seed: int
) -> tuple[dict[str, Floats], Floats]:
    """The projection, and each sample as projected by a fit that left its group out.

    With thousands of features the training samples separate perfectly, which would leave the SVMs
    nothing to learn. Ridge regression on class indicators followed by a plain LDA is LDA with a
    shrunk covariance (Hastie, Buja and Tibshirani, 1995), and takes seconds instead of minutes.
    """
    mean = features.mean(axis=0)
    scaled = (features - mean) * gain
    indicators = (labels[:, None] == np.unique(labels)[1:]).astype(np.float32)
    scatter = len(scaled) * float(scaled.var(axis=0).mean())
    ridge = Ridge(alpha=shrinkage / (1 - shrinkage) * scatter, solver="cholesky")
    folds = PredefinedSplit(grouped_folds(labels, groups, _INNER_FOLDS, seed))
    held_out = join(cross_val_predict(ridge, scaled, indicators, cv=folds)).astype(float)
    lda = LinearDiscriminantAnalysis().fit(held_out, labels)
    ridge.fit(scaled, indicators)
    weights = (np.atleast_2d(ridge.coef_) * gain).T @ lda.scalings_
    bias = (ridge.intercept_ - lda.xbar_) @ lda.scalings_ - mean @ weights
    arrays = {"weights": weights.astype(np.float32), "bias": bias.astype(np.float32)}
    expected = lda.transform(join(ridge.predict(scaled)))
    require_agreement("LDA", linear(features, **arrays), expected)
    return arrays, lda.transform(held_out)


def _fit_adaboost(features: Floats, labels: Integers, rounds: int, seed: int) -> dict[str, Floats]:
    # AdaBoost makes the sample weights sum to 1, which divides C by the number of samples.
    machine = LinearSVC(C=PENALTY * len(labels), dual=False)
    model = AdaBoostClassifier(machine, n_estimators=rounds, random_state=seed)
    model.fit(features, labels)
    weights, bias = zip(*(per_class(m.coef_, m.intercept_) for m in model.estimators_), strict=True)
    say = model.estimator_weights_[: len(weights)]
    arrays = {"weights": np.array(weights), "bias": np.array(bias), "say": say / say.sum()}
    votes = boosted_svm(features, **arrays)[:, : len(model.classes_)]
    require_agreement("boosted SVM", model.classes_[votes.argmax(axis=1)], model.predict(features))
    return arrays
