"""Runs a bundle once on labelled fields, and keeps what is needed to try other stacks quickly."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from calibration.arrays import Floats, Integers, Mask
from edge_app.inference.bundle import Bundle
from edge_app.screener.scoring import abnormality, find, leans_high, observe
from edge_app.screener.steps import run_steps
from edge_app.vision.working import prepare
from model_export.screening.conditions import View
from model_export.screening.measures import HIT_UM, Comparison
from model_export.screening.scenes import NOT_A_CELL_INDEX


@dataclass(frozen=True)
class Finds:
    """All that the detector found in one field, cells or not."""

    condition: str
    field: Comparison
    values: dict[str, Floats]
    """The detector's heat, and every opinion."""
    labels: Integers
    """Of the labelled point that each find claims. Any other find is taken for no cell."""

    def scored(self, chances: Floats, kept: Mask) -> Comparison:
        found, chances = self.field.found[kept], chances[kept]
        return replace(
            self.field, found=found, scores=abnormality(chances), leans_high=leans_high(chances)
        )


def finds_in(bundle: Bundle, view: View) -> Finds | None:
    frame = prepare(view.rgb, view.stated_um_per_px)
    heat, centres = find(bundle, frame.image)
    if not len(centres):
        return None
    inputs = observe(bundle, frame.image, heat, centres)
    found = (frame.to_source(centres) + 0.5) * view.um_per_px
    unscored = np.zeros(len(found)), np.zeros(len(found), bool)
    field = Comparison(view.group, view.points, view.labels, found, *unscored)
    cells, labels = field.matches(HIT_UM), np.full(len(found), NOT_A_CELL_INDEX)
    labels[cells[cells >= 0]] = view.labels[cells >= 0]
    return Finds(
        view.condition, field, evidence(run_steps(bundle, bundle.manifest.steps, inputs)), labels
    )


def evidence(values: dict[str, Floats]) -> dict[str, Floats]:
    """Of all the steps' outputs, those that a stack may read."""
    return {n: v for n, v in values.items() if n == "heat" or n.endswith("_logits")}


def pooled(fields: Sequence[Finds]) -> tuple[dict[str, Floats], Integers]:
    values = {name: np.concatenate([f.values[name] for f in fields]) for name in fields[0].values}
    return values, np.concatenate([field.labels for field in fields])
