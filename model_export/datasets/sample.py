"""Labelled images, whatever layout they came in."""

from dataclasses import dataclass
from pathlib import Path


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
