"""How found cells are held against labelled points."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import linear_sum_assignment

from calibration.arrays import Floats, Integers, Mask
from edge_app.field import Field
from model_export.evaluation.metrics import Estimate, bootstrap
from model_export.screening.conditions import Truth, View
from model_export.screening.scenes import is_abnormal

MATCH_UM = 5.0
HIT_UM = 8.0


@dataclass(frozen=True)
class Comparison:
    """One field: what was labelled and what was found, in micrometres."""

    truth: Truth
    found: Floats
    scores: Floats = field(default_factory=lambda: np.empty(0))
    high_scores: Floats = field(default_factory=lambda: np.empty(0))
    flagged: Mask = field(default_factory=lambda: np.empty(0, bool))
    group_scores: Floats = field(default_factory=lambda: np.empty(0))

    @classmethod
    def of(cls, view: View, analysed: Field) -> "Comparison":
        cells = analysed.cells
        return cls(
            view.truth,
            (np.reshape([(cell.x, cell.y) for cell in cells], (-1, 2)) + 0.5) * view.um_per_px,
            np.array([cell.score for cell in cells], np.float32),
            np.array([cell.high_score for cell in cells], np.float32),
            np.array([cell.flagged for cell in cells], bool),
            np.array([group.score for group in analysed.groups], np.float32),
        )

    def at_points(self, values: Floats) -> Floats:
        """For each point its cell's value, or 0 if it was missed."""
        return np.append(values, values.dtype.type(0))[self.matches(HIT_UM)]

    def matches(self, within_um: float = MATCH_UM) -> Integers:
        """For each point its cell, one to one, or -1."""
        apart = np.linalg.norm(self.truth.points[:, None] - self.found, axis=2)
        rows, columns = linear_sum_assignment(np.where(apart <= within_um, apart, 1e6))
        cell = np.full(len(self.truth.points), -1)
        cell[rows] = np.where(apart[rows, columns] <= within_um, columns, -1)
        return cell

    def hits(self) -> Mask:
        """Which cells claim an abnormal point, when the highest score chooses first."""
        abnormal = self.truth.points[is_abnormal(self.truth.labels)]
        apart = np.linalg.norm(self.found[:, None] - abnormal, axis=2)
        hit = np.zeros(len(self.found), bool)
        for cell in np.argsort(-self.scores, kind="stable"):
            if apart[cell].min(initial=np.inf) <= HIT_UM:
                hit[cell] = True
                apart[:, apart[cell].argmin()] = np.inf
        return hit


@dataclass(frozen=True)
class Tally:
    """A comparison with the matching done, so that resampling fields is cheap."""

    group: str
    labels: Integers
    detected: Mask
    scores: Floats
    hits: Mask

    @classmethod
    def of(cls, one: Comparison) -> "Tally":
        return cls(one.truth.group, one.truth.labels, one.matches() >= 0, one.scores, one.hits())


def curve(fields: Sequence[Tally]) -> tuple[Floats, Floats, Floats]:
    """Down the ranking of all cells: sensitivity, precision, and false flags a field."""
    order = np.argsort(-np.concatenate([f.scores for f in fields]), kind="stable")
    hits = np.concatenate([f.hits for f in fields])[order].cumsum()
    flags = np.arange(1, len(hits) + 1)
    abnormal = sum(is_abnormal(f.labels).sum() for f in fields)
    return hits / max(abnormal, 1), hits / flags, (flags - hits) / len(fields)


def field_measures(fields: Sequence[Tally]) -> dict[str, float]:
    sensitivity, precision, false_flags = curve(fields)
    detected = np.concatenate([f.detected for f in fields])
    abnormal = is_abnormal(np.concatenate([f.labels for f in fields]))
    return {
        "abnormal_cell_ap": float(np.diff(sensitivity, prepend=0) @ precision),
        "sensitivity_at_one_false_flag": float(sensitivity[false_flags <= 1].max(initial=0)),
        "detection_f1": float(2 * detected.sum() / (len(detected) + len(precision))),
        "abnormal_detected": float(detected[abnormal].sum() / max(abnormal.sum(), 1)),
    }


def calibration_error(fields: Sequence[Tally]) -> float:
    """Over ten bands of score: how far the share of hits lies from the mean score."""
    scores, hits = (
        np.concatenate([getattr(f, name) for f in fields]) for name in ("scores", "hits")
    )
    gaps = np.bincount(np.minimum(scores * 10, 9).astype(int), hits - scores, minlength=10)
    return float(np.abs(gaps).sum() / max(len(scores), 1))


def estimates(fields: Sequence[Tally]) -> dict[str, Estimate]:
    """The measures, with intervals bootstrapped over groups."""

    def measure(rows: Integers) -> dict[str, float]:
        some = [fields[row] for row in rows]
        return field_measures(some) | {"calibration_error": calibration_error(some)}

    return bootstrap(measure, np.array([one.group for one in fields]))
