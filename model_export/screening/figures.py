"""What cross-validation measured, in the form that a bundle's manifest keeps."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from pydantic import JsonValue

from calibration.arrays import Floats, Mask
from edge_app.field import CLASSES, Field
from edge_app.inference.manifest import SlideRule
from edge_app.screener import Screener
from model_export.evaluation.metrics import Estimate, bootstrap
from model_export.screening.conditions import AS_TAKEN, CONDITIONS, Kind, views_of
from model_export.screening.finds import Finds
from model_export.screening.fold import Fold
from model_export.screening.measures import Comparison, Tally, estimates, field_measures
from model_export.screening.outlining import outline_dice
from model_export.screening.recipes import ABLATIONS, Recipe
from model_export.screening.scenes import NORMAL_INDEX, is_abnormal, is_high_grade
from model_export.screening.slide_rule import graded_slides, simulate
from model_export.screening.tuning import tune

_NORMAL_FLAGGED = 0.04  # at which the ablation compares what is found of high-grade cells


class Screened(NamedTuple):
    field: Field
    compared: Comparison
    first_reading: Comparison


def screen_folds(recipe: Recipe, folds: Sequence[Fold]) -> list[Screened]:
    """Each fold's fields, through the device's code, with a bundle that never saw them."""
    screened = []
    for fold in folds:
        analyse = Screener(fold.bundle(*tune(recipe, _others(fold, folds)))).analyse
        for view in (view for samples in fold.fields for view in views_of(samples)):
            first = analyse(view.rgb, view.stated_um_per_px)
            field = analyse(view.rgb, view.stated_um_per_px, True) if recipe.second else first
            screened.append(Screened(field, Comparison.of(view, field), Comparison.of(view, first)))
    return screened


def figures(
    screened: Sequence[Screened], folds: Sequence[Fold], rule: SlideRule
) -> dict[str, JsonValue]:
    fields = [one.compared for one in screened]
    as_taken = [field for field in fields if field.truth.condition == AS_TAKEN]
    whole = _of(fields, Kind.WHOLE)
    labels = np.concatenate([field.truth.labels for field in whole])
    detected = np.concatenate([field.matches() >= 0 for field in whole])
    first = _of([one.first_reading for one in screened], Kind.WHOLE)
    normal = [
        one.field
        for one in screened
        if one.compared.truth.is_normal and one.compared.truth.condition == AS_TAKEN
    ]
    found: dict[str, object] = {
        "folds": len(folds),
        "fields": {
            c: estimates(list(map(Tally.of, _of(fields, Kind.WHOLE, c)))) for c in CONDITIONS
        },
        "first_reading": estimates(list(map(Tally.of, first))),
        "detected": {CLASSES[c]: detected[labels == c].mean() for c in np.unique(labels)},
        "flagged": flagged_shares(fields),
        "second_readings_per_normal_cell": sum(f.second_readings for f in normal)
        / max(sum(len(f.cells) for f in normal), 1),
        "simulated": simulate(rule, as_taken),
        "simulated_from_normal_cells": sum(len(field.cells) for field in normal),
        "graded_slides": graded_slides(rule, as_taken),
    }
    if overlaps := [pair for fold in folds for pair in fold.overlaps]:
        found |= outline_dice(overlaps)
    return {name: plain(value) for name, value in found.items()}


def flagged_shares(fields: Sequence[Comparison]) -> dict[str, dict[str, Estimate]]:
    return {
        "whole fields": _flagged_points(_of(fields, Kind.WHOLE)),
        "partial fields": _flagged_points(_of(fields, Kind.PARTIAL)),
        "normal fields": _flagged_cells(_of(fields, Kind.NORMAL)),
    }


def ablation(folds: Sequence[Fold]) -> JsonValue:
    """For each recipe, over all finds: none is discarded here."""
    table = {}
    for name, recipe in ABLATIONS.items():
        fields = []
        for fold in folds:
            stacks = recipe.fit(_others(fold, folds))
            fields += [
                f.scored(stacks.probabilities(f.values, True), f.labels >= 0) for f in fold.finds
            ]
        row = {
            c: field_measures(list(map(Tally.of, _of(fields, Kind.WHOLE, c))))["abnormal_cell_ap"]
            for c in CONDITIONS
        }
        partial = _of(fields, Kind.PARTIAL)
        labels = np.array([label for field in partial for label in field.truth.labels])
        if NORMAL_INDEX in labels and is_high_grade(labels).any():
            scores = np.concatenate([field.at_points(field.high_scores) for field in partial])
            level = np.quantile(scores[labels == NORMAL_INDEX], 1 - _NORMAL_FLAGGED)
            row["high-grade cells of partial fields"] = (
                scores[is_high_grade(labels)] > level
            ).mean()
        table[name] = row
    return plain(table)


def _of(fields: Sequence[Comparison], kind: Kind, condition: str = AS_TAKEN) -> list[Comparison]:
    return [f for f in fields if f.truth.kind is kind and f.truth.condition == condition]


def _flagged_points(fields: Sequence[Comparison]) -> dict[str, Estimate]:
    """The share of marked cells. One that was missed is not flagged."""
    if not fields:
        return {}
    labels = np.concatenate([field.truth.labels for field in fields])
    flagged = np.concatenate([field.at_points(field.flagged) for field in fields])
    groups = np.concatenate([[field.truth.group] * len(field.truth.labels) for field in fields])
    kinds = {
        "abnormal": is_abnormal(labels),
        "high-grade": is_high_grade(labels),
        "normal": labels == NORMAL_INDEX,
    }
    return {name: _share(flagged[rows], groups[rows]) for name, rows in kinds.items() if rows.any()}


def _flagged_cells(fields: Sequence[Comparison]) -> dict[str, Estimate]:
    if not fields:
        return {}
    groups = np.array([field.truth.group for field in fields for _ in field.flagged])
    return {"all": _share(np.concatenate([field.flagged for field in fields]), groups)}


def _share(flagged: Mask, groups: Floats) -> Estimate:
    return bootstrap(lambda rows: {"share": flagged[rows].mean()}, groups)["share"]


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
