"""Weighs the classifiers' opinions into one calibrated probability per class.

It has a few dozen parameters and is fitted on finds that no network was trained on, so it learns
how far each opinion can be trusted.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.optimize import minimize

from calibration.arrays import Floats, Integers, Mask
from edge_app.field import CLASSES
from edge_app.inference.layers import join, softmax
from edge_app.screener.scoring import ABNORMAL, HIGH, LOW
from model_export.methods.stage import Stage, step
from model_export.screening.cells import GRADE_WEIGHT, KINDS

_PULL = 1.0  # towards the plain mean of the opinions, worth about this many finds


def fit_stack(
    values: Mapping[str, Floats],
    names: Sequence[str],
    labels: Integers,
    weights: Floats,
    unmarked: Mask,
    prefix: str,
) -> Stage:
    """Steps from the named values to `scores`.

    An opinion (`…_logits`) gets one weight. A measurement gets one for each kind of find.
    Of an `unmarked` find it is known only that it is not abnormal.
    """
    inputs = join(*(values[name] for name in names)).astype(np.float64)[weights > 0]
    labels, unmarked, weights = labels[weights > 0], unmarked[weights > 0], weights[weights > 0]
    templates, start = _templates([(name, values[name].shape[1]) for name in names])
    design = np.column_stack([inputs, np.ones(len(inputs))])
    grade = np.eye(len(CLASSES))[labels]
    # The classes that each find may be of: by its kind, and more narrowly by its grade.
    allowed = [
        np.where(unmarked[:, None], 1 - ABNORMAL, one) for one in (grade @ KINDS.T @ KINDS, grade)
    ]

    def loss(parameters: Floats) -> tuple[float, Floats]:
        chances = softmax(design @ np.tensordot(parameters, templates, axes=1)) + 1e-12
        error, slope = 0.0, np.zeros_like(chances)
        for say, classes in zip((weights, GRADE_WEIGHT * weights), allowed, strict=True):
            right = (chances * classes).sum(axis=1, keepdims=True)
            error -= say @ np.log(right[:, 0])
            slope += say[:, None] * chances * (1 - classes / right)
        drift = parameters - start
        return error + _PULL * drift @ drift, np.tensordot(
            templates, design.T @ slope
        ) + 2 * _PULL * drift

    # An opinion may be ignored, but never inverted.
    bounds = [(0 if begin else None, None) for begin in start]
    fitted = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    matrix = np.tensordot(fitted, templates, axes=1)
    joined, logits = f"{prefix}_evidence", f"{prefix}_logits"
    return (
        step("join", *names, output=joined)
        + step("linear", joined, output=logits, weights=matrix[:-1], bias=matrix[-1])
        + step("softmax", logits, output="scores")
    )


def _templates(blocks: Sequence[tuple[str, int]]) -> tuple[Floats, Floats]:
    """For each parameter, the (inputs + 1) × classes matrix that it scales, and its first value."""
    rows = np.eye(sum(width for _, width in blocks) + 1)
    opinions, others, first = [], [np.outer(rows[-1], one) for one in np.eye(len(CLASSES))], 0
    for name, width in blocks:
        own = rows[first : first + width]
        if name.endswith("_logits"):
            opinions.append(own.T)
        else:
            others += [np.outer(row, kind) for row in own for kind in (LOW, HIGH, KINDS[-1])]
        first += width
    start = [1 / len(opinions)] * len(opinions) + [0.0] * len(others)
    return np.array(opinions + others), np.array(start)
