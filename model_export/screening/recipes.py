"""Which opinions a bundle weighs, at each of its looks."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from calibration.arrays import Floats, Integers
from edge_app.field import CLASSES
from edge_app.inference.bundle import Bundle
from edge_app.inference.manifest import CloserLook, Manifest, Screening, SlideRule, Step
from edge_app.screener.scoring import DETECTOR, OUTLINER, abnormality, score
from edge_app.vision.patches import PATCH_PX
from edge_app.vision.working import UM_PER_PX
from model_export.export import Draft
from model_export.methods.stage import Stage, step
from model_export.screening.opinions import TURNED, needed
from model_export.screening.stack import fit_stack

UNTUNED = Screening(
    detection_threshold=0.04,
    discard_threshold=0.5,
    keep_threshold=0.05,
    flag_threshold=0.5,
    slide_rule=SlideRule(cutoffs=(0.5,), normal_rates=(0.01,), high_grade_rates=(0.01,), alarm=0),
    nucleus_areas_um2=(22, 45),
    max_discarded_share=0.5,
)
"""Where tuning starts."""

_NAMES = ("first", "second", "third")
GATES = (0.06, 0.5)
"""The scores from which a find gets a second and a third look. They set the speed."""


@dataclass(frozen=True)
class Stacks:
    looks: Sequence[Stage]

    def probabilities(self, values: dict[str, Floats]) -> Floats:
        """From opinions that were already given, by the device's own rule."""
        manifest = _manifest("", [look.steps for look in self.looks], UNTUNED)
        return score(Bundle(manifest, {}, sum(self.looks, Stage()).arrays), values)

    def draft(self, method: str, opinions: Stage, screening: Screening) -> Draft:
        """A model of these stacks, and of only those opinions that they read."""
        looks: list[tuple[Step, ...]] = []
        for look in self.looks:
            earlier = sum(looks, ())
            steps = needed(opinions.steps + look.steps, ["scores"])
            looks.append(tuple(one for one in steps if one not in earlier))
        manifest, whole = _manifest(method, looks, screening), sum(self.looks, opinions)
        files = {DETECTOR, OUTLINER, *(one.file for one in manifest.all_steps)}
        return Draft(
            manifest,
            {name: model for name, model in whole.networks.items() if name in files},
            {name: arrays for name, arrays in whole.arrays.items() if name in files},
        )


class Recipe:
    def __init__(self, *looks: Sequence[str]) -> None:
        """Each look names what it adds to those before."""
        self._looks = list(accumulate(map(tuple, looks)))

    def fit(self, values: dict[str, Floats], labels: Integers) -> Stacks:
        """Each look is fitted on the finds that reach it."""
        stacks: list[Stage] = []
        for names, gate, name in zip(self._looks, (0, *GATES), _NAMES, strict=False):
            if stacks:
                doubtful = abnormality(Stacks(stacks[-1:]).probabilities(values)) >= gate
                values, labels = {n: rows[doubtful] for n, rows in values.items()}, labels[doubtful]
            stacks.append(fit_stack(values, names, labels, name))
        return Stacks(stacks)


def probe(opinions: Stage) -> Draft:
    """A model that gives every opinion on every find, before anything is known about weights."""
    first = opinions + step("softmax", "cnn_logits", output="scores")
    return Draft(_manifest("probe", [first.steps], UNTUNED), first.networks, first.arrays)


def _manifest(method: str, looks: Sequence[tuple[Step, ...]], screening: Screening) -> Manifest:
    closer = (CloserLook(threshold=g, steps=s) for g, s in zip(GATES, looks[1:], strict=False))
    return Manifest(
        method=method,
        classes=CLASSES,
        patch_px=PATCH_PX,
        patch_um=float(np.round(PATCH_PX * UM_PER_PX, 6)),
        steps=looks[0],
        screening=screening.model_copy(update={"closer_looks": tuple(closer)}),
    )


_GLANCE, _CNN, _SVM = ("glance_logits", "heat"), ("cnn_logits",), "svm_logits"
SCREENING = Recipe(_GLANCE, _CNN, (TURNED, _SVM))
PAPER = Recipe(("paper_logits",))

ABLATIONS = {
    "all parts": SCREENING,
    "all parts, on every find": Recipe((*_GLANCE, *_CNN, TURNED, _SVM)),
    "without LDA and boosted SVM": Recipe(_GLANCE, _CNN, (TURNED,)),
    "without texture features": Recipe(_GLANCE, _CNN, (TURNED, "untextured_logits")),
    "without LeNet-5": Recipe(_GLANCE, _CNN, (TURNED, "lenetless_logits")),
    "without the turned copy": Recipe(_GLANCE, _CNN, (_SVM,)),
    "without the detector's opinion": Recipe(("glance_logits",), _CNN, (TURNED, _SVM)),
    "first look alone": Recipe(_GLANCE),
    "small CNN alone": Recipe(_CNN),
    "texture, LeNet-5, LDA and boosted SVM alone": PAPER,
}
