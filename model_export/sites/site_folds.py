"""An adapted bundle as it would be had it never seen a slide.

Adapting fits the site's classifier once more for each fold of the slides, without that fold. These
few arrays travel in the bundle, so that the same reviews can adapt it and then calibrate it.
"""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from pydantic import TypeAdapter

from edge_app.inference.bundle import Bundle, assemble, read_bundle
from edge_app.inference.manifest import Manifest
from edge_app.screener.scoring import screening_of
from edge_app.table import spelling
from model_export.sites.thresholds import rescaled

SITE = "site"
"""Begins the name of every step and file that adapting adds."""
FOLDS = "site_folds"
"""The key in a manifest's `training` of each group's fold, by `digest`."""


def digest(group: str) -> str:
    """A group's own name may be a patient's, and bundles travel."""
    return hashlib.sha256(group.encode()).hexdigest()[:12]


def glass_name(site: str, code: str) -> str:
    """By which a glass slide is known again, also in another collection."""
    return f"{spelling(site)}/{spelling(code)}"


def folds_of(manifest: Manifest) -> dict[str, int]:
    return TypeAdapter(dict[str, int]).validate_python(manifest.training.get(FOLDS, {}))


def fold_file(fold: int, name: str) -> str:
    return f"{SITE}_fold{fold}_{name}"


@dataclass(frozen=True)
class Weights:
    """A bundle without any site's scaling of its scores."""

    manifest: Manifest
    files: Mapping[str, bytes]

    @classmethod
    def read(cls, name: str) -> Self:
        manifest, files = read_bundle(name)
        unscaled = {"screening": rescaled(manifest), "site": None}
        return cls(manifest.model_copy(update=unscaled), files)

    def open(self) -> Bundle:
        return assemble(self.manifest, self.files)

    def without(self, groups: Iterable[str]) -> "Weights":
        """The fit that saw none of one glass slide, which may go by several names."""
        fold = next((self._folds[key] for key in map(digest, groups) if key in self._folds), None)
        return self if fold is None else self._fits[fold]

    @cached_property
    def key(self) -> str:
        """The same for all bundles that give the same scores."""
        screening = screening_of(self.manifest)
        used = {step.file for step in self.manifest.all_steps if step.file}
        shared = (name for name in self.files if name.endswith(".tflite"))
        files = (self.files[name] for name in sorted({*used, *shared}))
        gates = [screening.detection_threshold, *(r.threshold for r in screening.second_reading)]
        settings = [gates, screening.second_reading_limit, repr(self.manifest.all_steps)]
        return hashlib.sha256(b"".join([json.dumps(settings).encode(), *files])).hexdigest()[:16]

    @cached_property
    def _folds(self) -> dict[str, int]:
        return folds_of(self.manifest)

    @cached_property
    def _fits(self) -> dict[int, "Weights"]:
        return {
            fold: Weights(
                self.manifest,
                {n: self.files.get(fold_file(fold, n), data) for n, data in self.files.items()},
            )
            for fold in set(self._folds.values())
        }
