"""One picture to one label: a single cell, a tissue patch or a cervigram."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np

from calibration.arrays import Floats, Integers, Pixels
from edge_app.errors import InputError
from edge_app.inference.bundle import Bundle
from edge_app.inference.manifest import Manifest
from edge_app.screener.scoring import DETECTOR, at_site, decide, observe, score
from edge_app.screener.selftest import open_tested
from edge_app.screener.steps import run_steps
from edge_app.vision.nuclei import heat_map, nearest_nucleus
from edge_app.vision.patches import Point, around, whole

_SURROUNDINGS_PX = 144  # room for the detector to see a nucleus that is off the middle


def patch_of(
    manifest: Manifest, rgb: Pixels, um_per_px: float | None = None, point: Point | None = None
) -> Pixels:
    """What the bundle looks at. `point` is a cell's place in `rgb`; by default, the middle."""
    if manifest.patch_um is None:
        return whole(rgb, manifest.patch_px)
    if um_per_px is None:
        raise InputError(f"a {manifest.method} bundle judges cells by size: give --um-per-px")
    side_px = _SURROUNDINGS_PX if manifest.screening else manifest.patch_px
    return around(rgb, point, manifest.patch_um / manifest.patch_px / um_per_px, side_px)


class Classifier:
    """Runs any bundle on patches from `patch_of`. One thread may use it at a time."""

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        self.classes = bundle.manifest.classes

    @classmethod
    def load(cls, bundle: str | Path | None = None, threads: int = 1) -> Self:
        return cls(open_tested(bundle, threads))

    def classify(self, images: Sequence[Pixels], um_per_px: float | None = None) -> Floats:
        """A probability per image and class."""
        patches = [patch_of(self.bundle.manifest, image, um_per_px) for image in images]
        return self.run(np.stack(patches))["scores"]

    def run(self, patches: Pixels) -> dict[str, Floats]:
        """Every step's output by name; the probabilities are `scores`."""
        if self.bundle.manifest.screening is None:
            return run_steps(self.bundle, self.bundle.manifest.steps, {"patches": patches})
        probabilities = score(self.bundle, self.observe(patches), thorough=True)
        return {"scores": at_site(probabilities, self.bundle.manifest.site)}

    def observe(self, patches: Pixels) -> dict[str, Floats]:
        """For a screening bundle: what its steps read about the nucleus in each patch's middle."""
        seen = []
        for image in patches:
            heat = heat_map(self.bundle.networks[DETECTOR], image)
            seen.append(observe(self.bundle, image, heat, nearest_nucleus(heat), thorough=True))
        return {name: np.concatenate([one[name] for one in seen]) for name in seen[0]}

    def choose(self, scores: Floats) -> Integers:
        """The index of each row's label. A screening bundle labels as it does in a field."""
        screening = self.bundle.manifest.screening
        return decide(scores, screening) if screening else np.asarray(scores.argmax(axis=1))
