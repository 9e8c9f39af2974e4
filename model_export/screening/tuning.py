"""Sets a recipe's weights and thresholds on finds that no network was trained on."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from calibration.arrays import Floats
from edge_app.inference.manifest import Screening
from edge_app.screener.scoring import is_discarded
from model_export.screening.conditions import AS_TAKEN, Kind
from model_export.screening.finds import Finds
from model_export.screening.measures import Comparison, Tally, field_measures
from model_export.screening.recipes import UNTUNED, Recipe, Stacks

_MIN_DETECTION_F1 = 0.754  # 0.75, with a margin for unseen fields
_DISCARD_FROM = (0.5, 0.6, 0.7, 0.8)
_KEEP_FROM = (0.04, 0.06, 0.08, 0.12, 0.2)
# Cells of a whole field that each threshold may flag wrongly.
_FALSE_FLAGS = 1.0
_FALSE_HIGH_GRADE_FLAGS = 0.5


def tune(recipe: Recipe, finds: Sequence[Finds]) -> tuple[Stacks, Screening]:
    """Weights are fitted on all the finds, and thresholds on whole fields as they were taken."""
    stacks = recipe.fit(finds)
    fields = [
        f for f in finds if (f.field.truth.kind, f.field.truth.condition) == (Kind.WHOLE, AS_TAKEN)
    ]
    first = [stacks.probabilities(field.values, thorough=False) for field in fields]
    final = [stacks.probabilities(field.values, thorough=True) for field in fields]

    def kept(screening: Screening) -> list[Comparison]:
        rows = zip(fields, first, final, strict=True)
        return [f.scored(chances, ~is_discarded(early, screening)) for f, early, chances in rows]

    def merit(screening: Screening) -> tuple[float, float]:
        measured = field_measures([Tally.of(field) for field in kept(screening)])
        return min(measured["detection_f1"], _MIN_DETECTION_F1), measured["abnormal_detected"]

    choices = (
        UNTUNED.model_copy(update={"discard_threshold": discard, "keep_threshold": keep})
        for discard, keep in product(_DISCARD_FROM, _KEEP_FROM)
    )
    screening = max(choices, key=merit)
    compared = kept(screening)
    false = ~np.concatenate([field.hits() for field in compared])
    flag = _reached(np.concatenate([f.scores for f in compared])[false], _FALSE_FLAGS * len(fields))
    high = _reached(
        np.concatenate([f.high_scores for f in compared])[false],
        _FALSE_HIGH_GRADE_FLAGS * len(fields),
    )
    thresholds = {
        "keep_threshold": min(screening.keep_threshold, flag, high),
        "flag_threshold": flag,
        "high_grade_threshold": high,
        "group_threshold": high,
    }
    return stacks, screening.model_copy(update=thresholds)


def _reached(scores: Floats, count: float) -> float:
    """The score that so many reach."""
    return round(float(np.clip(np.sort(scores)[-round(count) :].min(initial=1), 0.1, 0.9)), 3)
