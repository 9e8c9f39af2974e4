"""How found cells are held against labelled points."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from calibration.arrays import Floats, Integers, Mask
from edge_app.field import CLASSES, HIGH_GRADE, Field
from model_export.evaluation.metrics import Estimate, bootstrap
from model_export.screening.conditions import View
from model_export.screening.scenes import is_abnormal
from model_export.screening.slide_rule import Cells, Scores

MATCH_UM = 5.0
HIT_UM = 8.0


@dataclass(frozen=True)
class Comparison:
    """One field: what was labelled and what was found, in micrometres."""

    group: str
    points: Floats
    labels: Integers
    found: Floats
    scores: Floats
    leans_high: Mask

    @classmethod
    def of(cls, view: View, field: Field) -> "Comparison":
        places = np.reshape([(cell.x, cell.y) for cell in field.cells], (-1, 2))
        scores = np.array([cell.score for cell in field.cells])
        high = np.array([cell.leans_high for cell in field.cells], bool)
        found = (places + 0.5) * view.um_per_px
        return cls(view.group, view.points, view.labels, found, scores, high)

    def at_points(self) -> Cells:
        """For each point its cell, or a score of 0 if it was missed."""
        cell = self.matches(HIT_UM)
        return Cells(np.append(self.scores, 0)[cell], np.append(self.leans_high, False)[cell])

    def matches(self, within_um: float = MATCH_UM) -> Integers:
        """For each point its cell, one to one, or -1."""
        apart = np.linalg.norm(self.points[:, None] - self.found, axis=2)
        rows, columns = linear_sum_assignment(np.where(apart <= within_um, apart, 1e6))
        cell = np.full(len(self.points), -1)
        cell[rows] = np.where(apart[rows, columns] <= within_um, columns, -1)
        return cell

    def hits(self) -> Mask:
        """Which cells claim an abnormal point, when the highest score chooses first."""
        apart = np.linalg.norm(self.found[:, None] - self.points[is_abnormal(self.labels)], axis=2)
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
    def of(cls, field: Comparison) -> "Tally":
        return cls(field.group, field.labels, field.matches() >= 0, field.scores, field.hits())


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


def slide_scores(fields: Sequence[Comparison]) -> Scores:
    """Normal slides are made of the fields with no abnormal cell: others hide unmarked ones."""
    negative = [Cells(f.scores, f.leans_high) for f in fields if not is_abnormal(f.labels).any()]
    labels = np.concatenate([field.labels for field in fields])
    marked = Cells.joined(field.at_points() for field in fields)
    return Scores(
        Cells.joined(negative) if negative else marked.only(~is_abnormal(labels)),
        marked.only(is_abnormal(labels)),
        marked.only(np.isin(labels, [CLASSES.index(name) for name in HIGH_GRADE])),
    )


def estimates(fields: Sequence[Tally]) -> dict[str, Estimate]:
    """The measures, with intervals bootstrapped over groups."""

    def measure(rows: Integers) -> dict[str, float]:
        some = [fields[row] for row in rows]
        return field_measures(some) | {"calibration_error": calibration_error(some)}

    return bootstrap(measure, np.array([field.group for field in fields]))
