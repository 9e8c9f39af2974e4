"""What cross-validation measured, in the form that a bundle's manifest keeps."""

from collections.abc import Sequence

import numpy as np
from pydantic import JsonValue

from edge_app.field import CLASSES, Field
from edge_app.inference.manifest import SlideRule
from edge_app.screener import Screener
from model_export.evaluation.metrics import Estimate
from model_export.screening.conditions import AS_TAKEN, CONDITIONS, view_of
from model_export.screening.finds import Finds, pooled
from model_export.screening.fold import Fold
from model_export.screening.measures import (
    Comparison,
    Tally,
    estimates,
    field_measures,
    slide_scores,
)
from model_export.screening.outlining import outline_dice
from model_export.screening.recipes import ABLATIONS, Recipe
from model_export.screening.slide_rule import simulate
from model_export.screening.tuning import tune

MOST_ABNORMAL_REACH = "score_of_70_percent_of_abnormal_cells"

Screened = dict[str, list[tuple[Comparison, Field]]]
"""By condition."""


def screen_folds(recipe: Recipe, folds: Sequence[Fold], conditions: Sequence[str]) -> Screened:
    """Each fold's fields, through the device's code, with a bundle that never saw them."""
    screened: Screened = {condition: [] for condition in conditions}
    for fold in folds:
        screener = Screener(fold.bundle(*tune(recipe, _others(fold, folds))))
        for view in (view_of(samples, c) for c in conditions for samples in fold.fields):
            field = screener.analyse(view.rgb, view.stated_um_per_px)
            screened[view.condition].append((Comparison.of(view, field), field))
    return screened


def figures(screened: Screened, folds: Sequence[Fold], rule: SlideRule) -> dict[str, JsonValue]:
    compared = {condition: [pair[0] for pair in pairs] for condition, pairs in screened.items()}
    tallies = {condition: list(map(Tally.of, fields)) for condition, fields in compared.items()}
    labels = np.concatenate([field.labels for field in tallies[AS_TAKEN]])
    detected = np.concatenate([field.detected for field in tallies[AS_TAKEN]])
    scores = slide_scores(compared[AS_TAKEN])
    found: dict[str, object] = {
        "folds": len(folds),
        "fields": {condition: estimates(fields) for condition, fields in tallies.items()},
        "detected": {CLASSES[c]: detected[labels == c].mean() for c in np.unique(labels)},
        MOST_ABNORMAL_REACH: np.quantile(scores.abnormal.scores, 0.3),
        "simulated_review_share": simulate(rule, scores),
        "simulated_from_cells": {name: len(cells.scores) for name, cells in vars(scores).items()},
    }
    if overlaps := [pair for fold in folds for pair in fold.overlaps]:
        found |= outline_dice(overlaps)
    return {name: plain(value) for name, value in found.items()}


def ablation(folds: Sequence[Fold]) -> JsonValue:
    """AP by condition for each recipe, over all finds: none is discarded here."""
    table = {}
    for name, recipe in ABLATIONS.items():
        tallies: dict[str, list[Tally]] = {condition: [] for condition in CONDITIONS}
        for fold in folds:
            stacks = recipe.fit(*pooled(_others(fold, folds)))
            for finds in fold.finds:
                scored = finds.scored(stacks.probabilities(finds.values), finds.labels >= 0)
                tallies[finds.condition].append(Tally.of(scored))
        table[name] = {c: field_measures(t)["abnormal_cell_ap"] for c, t in tallies.items()}
    return plain(table)


def plain(value: object) -> JsonValue:
    """Rounded, and with each estimate as its value and interval."""
    if isinstance(value, dict):
        return {name: plain(inner) for name, inner in value.items()}
    if isinstance(value, Estimate):
        return plain(vars(value))
    if isinstance(value, float):
        return None if np.isnan(value) else round(float(value), 4)
    return value if isinstance(value, int) else str(value)


def _others(fold: Fold, folds: Sequence[Fold]) -> list[Finds]:
    """What a fold's weights and thresholds are fitted on. A lone fold has only itself."""
    return [f for other in folds if other is not fold for f in other.finds] or fold.finds
