"""Sets a recipe's weights and thresholds on finds that no network was trained on."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from calibration.arrays import Floats
from edge_app.inference.manifest import Screening
from edge_app.screener.scoring import NOT_A_CELL_COLUMN, decide
from model_export.screening.conditions import AS_TAKEN
from model_export.screening.finds import Finds, pooled
from model_export.screening.measures import Comparison, Tally, field_measures
from model_export.screening.recipes import UNTUNED, Recipe, Stacks

_MIN_DETECTION_F1 = 0.754  # 0.75, with a margin for unseen fields
_DISCARD_FROM = (0.5, 0.6, 0.7, 0.75, 0.8)
_KEEP_FROM = (0.04, 0.05, 0.065, 0.08, 0.12, 0.2)


def tune(recipe: Recipe, finds: Sequence[Finds]) -> tuple[Stacks, Screening]:
    """Weights are fitted under every condition, and thresholds on the fields as taken."""
    stacks = recipe.fit(*pooled(finds))
    fields = [(f, stacks.probabilities(f.values)) for f in finds if f.condition == AS_TAKEN]

    def merit(screening: Screening) -> tuple[float, float]:
        measured = field_measures([Tally.of(field) for field in _kept(fields, screening)])
        return min(measured["detection_f1"], _MIN_DETECTION_F1), measured["abnormal_detected"]

    choices = (
        UNTUNED.model_copy(update={"discard_threshold": discard, "keep_threshold": keep})
        for discard, keep in product(_DISCARD_FROM, _KEEP_FROM)
    )
    screening = max(choices, key=merit)
    flag = max(_one_false_flag(_kept(fields, screening)), screening.keep_threshold)
    return stacks, screening.model_copy(update={"flag_threshold": flag})


def _kept(fields: Sequence[tuple[Finds, Floats]], screening: Screening) -> list[Comparison]:
    return [
        finds.scored(chances, decide(chances, screening) != NOT_A_CELL_COLUMN)
        for finds, chances in fields
    ]


def _one_false_flag(fields: Sequence[Comparison]) -> float:
    """The score that one cell a field reaches without being abnormal."""
    false = np.sort(np.concatenate([field.scores[~field.hits()] for field in fields]))
    return float(np.clip(false[-len(fields) :].min(initial=1), 0.1, 0.9))
