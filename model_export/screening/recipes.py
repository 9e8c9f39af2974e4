"""Which opinions a bundle weighs, in each of its two readings."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from calibration.arrays import Floats
from edge_app.field import CLASSES
from edge_app.inference.bundle import Bundle
from edge_app.inference.manifest import Manifest, Reading, Screening, SlideRule, Step
from edge_app.screener.scoring import DETECTOR, OUTLINER, abnormality, score
from edge_app.vision.patches import PATCH_PX
from edge_app.vision.working import UM_PER_PX
from model_export.export import Draft
from model_export.methods.stage import Stage, step
from model_export.screening.conditions import Kind
from model_export.screening.finds import Finds
from model_export.screening.opinions import needed
from model_export.screening.stack import fit_stack

UNTUNED = Screening(
    detection_threshold=0.04,
    discard_threshold=0.5,
    keep_threshold=0.05,
    flag_threshold=0.5,
    high_grade_threshold=0.3,
    group_threshold=0.3,
    slide_rule=SlideRule(review=(), high_grade=(), groups=()),
    nucleus_areas_um2=(22, 45),
    max_discarded_share=0.5,
)
"""Where tuning starts."""

GATE = 0.05
"""The first score from which a cell gets the second reading. It sets the cost of a slide."""

# Partial fields are crowded with lesions, far beyond any real slide.
_WEIGHTS = {Kind.WHOLE: 1.0, Kind.PARTIAL: 0.5, Kind.NORMAL: 1.0}


@dataclass(frozen=True)
class Stacks:
    readings: Sequence[Stage]

    def probabilities(self, values: dict[str, Floats], thorough: bool) -> Floats:
        """From opinions that were already given, by the device's own rule."""
        manifest = _manifest("", [reading.steps for reading in self.readings], UNTUNED)
        return score(Bundle(manifest, {}, sum(self.readings, Stage()).arrays), values, thorough)

    def draft(self, method: str, opinions: Stage, screening: Screening) -> Draft:
        """A model of these stacks, and of only those opinions that they read."""
        readings: list[tuple[Step, ...]] = []
        for reading in self.readings:
            earlier = sum(readings, ())
            steps = needed(opinions.steps + reading.steps, ["scores"])
            readings.append(tuple(one for one in steps if one not in earlier))
        manifest, whole = _manifest(method, readings, screening), sum(self.readings, opinions)
        files = {DETECTOR, OUTLINER, *(one.file for one in manifest.all_steps)}
        return Draft(
            manifest,
            {name: model for name, model in whole.networks.items() if name in files},
            {name: arrays for name, arrays in whole.arrays.items() if name in files},
        )


@dataclass(frozen=True)
class Recipe:
    first: tuple[str, ...]
    second: tuple[str, ...] = ()

    def fit(self, finds: Sequence[Finds]) -> Stacks:
        """The second reading is fitted on the finds that reach it."""
        values = {name: np.concatenate([f.values[name] for f in finds]) for name in finds[0].values}
        labels = np.concatenate([f.labels for f in finds])
        weights = np.concatenate(
            [np.full(len(f.labels), _WEIGHTS[f.field.truth.kind]) for f in finds]
        )
        unmarked = np.concatenate(
            [np.full(len(f.labels), f.field.truth.kind is Kind.NORMAL) for f in finds]
        )
        first = fit_stack(values, self.first, labels, weights, unmarked, "first")
        if not self.second:
            return Stacks([first])
        selected = abnormality(Stacks([first]).probabilities(values, thorough=False)) >= GATE
        return Stacks(
            [first, fit_stack(values, self.second, labels, weights * selected, unmarked, "second")]
        )


def probe(opinions: Stage) -> Draft:
    """A model that gives every opinion on every find, before anything is known about weights."""
    scores = step("softmax", "glance_logits", output="scores")
    first = needed(opinions.steps + scores.steps, ["scores"])
    second = tuple(one for one in opinions.steps if one not in first)
    return Draft(_manifest("probe", [first, second], UNTUNED), opinions.networks, opinions.arrays)


def _manifest(method: str, readings: Sequence[tuple[Step, ...]], screening: Screening) -> Manifest:
    second = tuple(Reading(threshold=GATE, steps=steps) for steps in readings[1:])
    return Manifest(
        method=method,
        classes=CLASSES,
        patch_px=PATCH_PX,
        patch_um=float(np.round(PATCH_PX * UM_PER_PX, 6)),
        steps=readings[0],
        screening=screening.model_copy(update={"second_reading": second}),
    )


_FIRST = ("glance_logits", "heat")
_BOTH = (*_FIRST, "reader_heat")
SCREENING = Recipe(_FIRST, (*_BOTH, "svm_logits"))
PAPER = Recipe(("paper_logits",))

ABLATIONS = {
    "all parts": SCREENING,
    "all parts, on every find": Recipe(SCREENING.second),
    "without LDA and boosted SVM": Recipe(_FIRST, _BOTH),
    "without texture and LeNet-5": Recipe(_FIRST, (*_BOTH, "plain_logits")),
    "without the large network": Recipe(_FIRST, (*_FIRST, "paper_logits")),
    "first reading alone": Recipe(_FIRST),
    "texture, LeNet-5, LDA and boosted SVM alone": PAPER,
}
