"""What a method learns from."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from joblib import Memory

from calibration.arrays import Floats, Integers


@dataclass(frozen=True)
class Examples:
    """A row per patch, augmented copies included."""

    values: Mapping[str, Floats]
    """The outputs of the method's feature steps, by name."""
    labels: Integers
    groups: Integers
    classes: tuple[str, ...]
    memory: Memory = field(default_factory=Memory)
    """For costly work that variants of a method share. By default nothing is kept."""

    def __getitem__(self, rows: Integers) -> Self:
        values = {name: array[rows] for name, array in self.values.items()}
        return replace(self, values=values, labels=self.labels[rows], groups=self.groups[rows])
