"""Labelled images, whatever layout they came in."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Self


@dataclass(frozen=True, slots=True)
class Sample:
    """One label: for a whole image or, with a `point`, for one cell in it."""

    path: Path
    label: str
    group: str
    """Samples of one group may share a slide or a patient, and are never split."""
    um_per_px: float | None = None
    point: tuple[float, float] | None = None
    mask: Path | None = None
    fold: int | None = None
    """Where the data set prescribes its own folds."""


@dataclass(frozen=True)
class Dataset:
    name: str
    samples: tuple[Sample, ...]
    credit: str = ""

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(sorted({sample.label for sample in self.samples}))

    def where(self, wanted: Iterable[object]) -> Self:
        return replace(self, samples=tuple(compress(self.samples, wanted)))
