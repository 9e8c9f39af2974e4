"""Runs a bundle once on labelled fields, and keeps what is needed to try other stacks quickly."""

from dataclasses import dataclass, replace

import numpy as np

from calibration.arrays import Floats, Integers, Mask
from edge_app.inference.bundle import Bundle
from edge_app.screener.scoring import abnormality, find, high_grade, observe
from edge_app.screener.steps import run_steps
from edge_app.vision.working import prepare
from model_export.screening.conditions import View
from model_export.screening.measures import HIT_UM, Comparison
from model_export.screening.scenes import NOT_A_CELL_INDEX


@dataclass(frozen=True)
class Finds:
    """All that the detector found in one field, cells or not."""

    field: Comparison
    values: dict[str, Floats]
    """The heat of detector and reader, and every opinion."""
    labels: Integers
    """Of the labelled point that each find claims. Any other find is taken for no cell."""

    def scored(self, chances: Floats, kept: Mask) -> Comparison:
        found, chances = self.field.found[kept], chances[kept]
        scores, high_scores = abnormality(chances), high_grade(chances)
        return replace(self.field, found=found, scores=scores, high_scores=high_scores)


def finds_in(bundle: Bundle, view: View) -> Finds | None:
    frame = prepare(view.rgb, view.stated_um_per_px)
    heat, centres = find(bundle, frame.image)
    if not len(centres):
        return None
    inputs = observe(bundle, frame.image, heat, centres, thorough=True)
    field = Comparison(view.truth, (frame.to_source(centres) + 0.5) * view.um_per_px)
    cells, labels = field.matches(HIT_UM), np.full(len(centres), NOT_A_CELL_INDEX)
    labels[cells[cells >= 0]] = view.truth.labels[cells >= 0]
    values = run_steps(bundle, bundle.manifest.all_steps, inputs)
    return Finds(
        field, {n: v for n, v in values.items() if n.endswith(("heat", "_logits"))}, labels
    )
