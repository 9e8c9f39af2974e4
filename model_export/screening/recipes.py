"""Which opinions a bundle weighs, at its first and its second look."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from calibration.arrays import Floats, Integers
from edge_app.field import CLASSES
from edge_app.inference.bundle import Bundle
from edge_app.inference.manifest import Manifest, Screening, SlideRule
from edge_app.scoring import DETECTOR, OUTLINER, abnormality, score
from edge_app.vision.patches import PATCH_PX
from edge_app.vision.working import UM_PER_PX
from model_export.export import Draft
from model_export.methods.stage import Stage, step
from model_export.screening.finds import MEASUREMENTS
from model_export.screening.opinions import needed
from model_export.screening.stack import fit_stack

UNTUNED = Screening(
    detection_threshold=0.03,
    discard_threshold=0.5,
    keep_threshold=0.05,
    flag_threshold=0.5,
    second_look_threshold=0.05,
    slide_rule=SlideRule(cutoffs=(0.5,), normal_rates=(0.01,), alarm=0),
    nucleus_areas_um2=(22, 45),
    max_discarded_share=0.5,
)
"""Where tuning starts. The detection and second-look thresholds stay, and set the speed."""


@dataclass(frozen=True)
class Stacks:
    first: Stage
    second: Stage

    def probabilities(self, values: dict[str, Floats]) -> Floats:
        """From opinions that were already given, by the device's own rule."""
        manifest = _manifest("", self.first, UNTUNED, self.second)
        return score(Bundle(manifest, {}, self.first.arrays | self.second.arrays), values)

    def draft(self, method: str, opinions: Stage, screening: Screening) -> Draft:
        """A model of these stacks, and of only those opinions that they read."""
        first = needed(opinions.steps + self.first.steps, ["scores"])
        both = needed(opinions.steps + self.second.steps, ["scores"])
        second = tuple(one for one in both if one not in first)
        whole = opinions + self.first + self.second
        files = {DETECTOR, OUTLINER, *(one.file for one in first + second)}
        return Draft(
            _manifest(method, Stage(first), screening, Stage(second)),
            {name: model for name, model in whole.networks.items() if name in files},
            {name: arrays for name, arrays in whole.arrays.items() if name in files},
        )


@dataclass(frozen=True)
class Recipe:
    first: Sequence[str]
    second: Sequence[str] = ()

    def fit(self, values: dict[str, Floats], labels: Integers) -> Stacks:
        first = fit_stack(values, self.first, labels, "first")
        if not self.second:
            return Stacks(first, Stage())
        scores = abnormality(Stacks(first, Stage()).probabilities(values))
        doubtful = scores >= UNTUNED.second_look_threshold
        few = {name: rows[doubtful] for name, rows in values.items()}
        return Stacks(first, fit_stack(few, self.second, labels[doubtful], "second"))


def probe(opinions: Stage) -> Draft:
    """A model that gives every opinion on every find, before anything is known about weights."""
    first = opinions + step("softmax", "cnn_logits", output="scores")
    return Draft(_manifest("probe", first, UNTUNED, Stage()), first.networks, first.arrays)


def _manifest(method: str, first: Stage, screening: Screening, second: Stage) -> Manifest:
    return Manifest(
        method=method,
        classes=CLASSES,
        patch_px=PATCH_PX,
        patch_um=float(np.round(PATCH_PX * UM_PER_PX, 6)),
        steps=first.steps,
        screening=screening.model_copy(update={"second_look": second.steps}),
    )


_QUICK = ("cnn_logits", *MEASUREMENTS)
SCREENING = Recipe(_QUICK, (*_QUICK, "committee_logits", "svm_logits"))
PAPER = Recipe(("paper_logits",))

ABLATIONS = {
    "all parts": SCREENING,
    "without LDA and boosted SVM": Recipe(_QUICK, (*_QUICK, "committee_logits")),
    "without texture features": Recipe(_QUICK, (*_QUICK, "committee_logits", "untextured_logits")),
    "without LeNet-5": Recipe(_QUICK, (*_QUICK, "committee_logits", "lenetless_logits")),
    "without the committee": Recipe(_QUICK, (*_QUICK, "svm_logits")),
    "without nuclear measurements": Recipe(
        ("cnn_logits", "heat"), ("cnn_logits", "heat", "committee_logits", "svm_logits")
    ),
    "without the second look": Recipe(_QUICK),
    "small CNN alone": Recipe(("cnn_logits",)),
    "texture, LeNet-5, LDA and boosted SVM alone": PAPER,
}
