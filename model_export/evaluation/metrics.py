"""How right a classifier is, and how sure we can be of that."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

from calibration.arrays import Floats, Integers, Mask
from model_export.datasets.classes import is_abnormal


@dataclass(frozen=True)
class Estimate:
    """A figure with its 95% interval. NaN where the data cannot give it."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        if math.isnan(self.value):
            return "n/a"
        return f"{self.value:.3f} ({self.low:.3f}–{self.high:.3f})"


@dataclass(frozen=True)
class Predictions:
    """A row per sample: its class as an index, a probability per class, and its group."""

    classes: tuple[str, ...]
    truth: Integers
    scores: Floats
    groups: Integers

    @property
    def chosen(self) -> Integers:
        return np.asarray(self.scores.argmax(axis=1))

    @property
    def abnormal_classes(self) -> Mask:
        return np.array([is_abnormal(name) for name in self.classes])

    def questions(self) -> dict[str, tuple[Mask, Floats]]:
        """The yes-or-no questions to judge by, each with the true answers and the scores.

        That is "abnormal?" where the class names tell, else each class against the rest.
        """
        abnormal = self.abnormal_classes
        if 0 < abnormal.sum() < len(abnormal):
            return {"abnormal": (abnormal[self.truth], self.scores @ abnormal)}
        return {name: (self.truth == i, self.scores[:, i]) for i, name in enumerate(self.classes)}


def estimate(predictions: Predictions) -> dict[str, Estimate]:
    """Accuracy over all classes, then the measures of the questions, averaged if several."""
    chosen, questions = predictions.chosen, list(predictions.questions().values())
    right = chosen == predictions.truth
    if len(questions) == 1:
        answers = [questions[0][1] >= 0.5]
    else:
        answers = [chosen == i for i in range(len(questions))]

    def measure(rows: Integers) -> dict[str, float]:
        each = [
            binary_measures(positive[rows], flagged[rows], scores[rows])
            for (positive, scores), flagged in zip(questions, answers, strict=True)
        ]
        means = {name: float(np.mean([one[name] for one in each])) for name in each[0]}
        return {"accuracy": float(right[rows].mean())} | means

    return bootstrap(measure, predictions.groups)


def binary_measures(positive: Mask, flagged: Mask, scores: Floats) -> dict[str, float]:
    hits, passes = int((positive & flagged).sum()), int((~positive & ~flagged).sum())
    positives, flags, count = int(positive.sum()), int(flagged.sum()), len(positive)
    sensitivity, specificity = _ratio(hits, positives), _ratio(passes, count - positives)
    return {
        "two-class accuracy": _ratio(hits + passes, count),
        "sensitivity": sensitivity,
        "specificity": specificity,
        "H-mean": _ratio(2 * sensitivity * specificity, sensitivity + specificity),
        "PPV": _ratio(hits, flags),
        "NPV": _ratio(passes, count - flags),
        "F1": _ratio(2 * hits, positives + flags),
        "AUC": auc(positive, scores),
    }


def auc(positive: Mask, scores: Floats) -> float:
    """The chance that a positive outscores a negative; a tie counts half.

    By ranks, because a bootstrap calls it thousands of times, at times with one class only.
    """
    count = int(positive.sum())
    wins = rankdata(scores)[positive].sum() - count * (count + 1) / 2
    return _ratio(wins, count * (len(positive) - count))


def confusion(truth: Integers, chosen: Integers, class_count: int) -> Integers:
    """True classes down, chosen classes across."""
    counts = np.bincount(truth * class_count + chosen, minlength=class_count**2)
    return counts.reshape(class_count, class_count)


def bootstrap(
    measure: Callable[[Integers], Mapping[str, float]],
    groups: Integers,
    rounds: int = 1000,
    seed: int = 0,
) -> dict[str, Estimate]:
    """Redraws whole groups, since their members are not independent.

    `measure` gets indices into `groups`, with repeats: rows of cells, of fields or of anything.
    """
    order = np.argsort(groups, kind="stable")
    members = np.split(order, np.unique(np.asarray(groups)[order], return_index=True)[1][1:])
    draws = np.random.default_rng(seed).integers(len(members), size=(rounds, len(members)))
    redrawn = [measure(np.concatenate([members[i] for i in draw])) for draw in draws]
    estimates = {}
    for name, value in measure(np.arange(len(groups))).items():
        values = [figures[name] for figures in redrawn if not math.isnan(figures[name])]
        low, high = np.percentile(values or [math.nan], [2.5, 97.5])
        estimates[name] = Estimate(float(value), float(low), float(high))
    return estimates


def _ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else math.nan
