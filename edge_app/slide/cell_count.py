"""The distinct cells of a slide. What is known against a cell only ever grows."""

import numpy as np

from calibration.arrays import Floats, Integers, Mask
from edge_app.field import BETHESDA

CELL = np.dtype(
    [
        ("x", "<f4"),
        ("y", "<f4"),
        ("area_um2", "<f4"),
        ("label", "S8"),
        ("score", "<f4"),
        ("high_score", "<f4"),
        ("flagged", "?"),
        ("id", "<i4"),  # shared by all sightings of a cell; UNCOUNTED if it is not in the count
    ]
)
"""One sighting of a cell, or of a group or cluster of them. `x` and `y` are pixels of its view."""
UNCOUNTED = -1

_LABELS = np.array(BETHESDA, "S8")  # the gravest last


class CellCount:
    """Each cell with its highest scores and its gravest label. Groups are counted the same way."""

    def __init__(self) -> None:
        self._rows = np.empty(1024, CELL)
        self._count = 0
        self.flagged = 0

    @property
    def rows(self) -> Floats:
        """A cell's `id` is its row."""
        return self._rows[: self._count]

    def enter(self, sightings: Floats, ids: Integers, new: Mask) -> Floats:
        """The sightings with their ids. The known ones bring theirs, and no two the same."""
        numbered, end = sightings.copy(), self._count + int(new.sum())
        numbered["id"] = ids
        numbered["id"][new] = np.arange(self._count, end)
        if end > len(self._rows):
            known, self._rows = self.rows, np.empty(2 * end, CELL)  # unwritten rows take no memory
            self._rows[: self._count] = known
        self._rows[self._count : end] = numbered[new]
        self._count = end

        again = numbered[ids != UNCOUNTED]
        known = self._rows[again["id"]]
        self._rows[again["id"]] = strongest(known, again)
        self.flagged += int(numbered["flagged"][new].sum())
        self.flagged += int((again["flagged"] & ~known["flagged"]).sum())
        return numbered


def strongest(first: Floats, second: Floats) -> Floats:
    """Two sightings of each cell as one, which lies where the higher score was given."""
    merged = np.where(second["score"] > first["score"], second, first)
    for name in ("high_score", "flagged"):
        merged[name] = np.maximum(first[name], second[name])
    is_graver = _gravity(second["label"]) >= _gravity(first["label"])
    merged["label"] = np.where(is_graver, second["label"], first["label"])
    return merged


def points_um(sightings: Floats, um_per_px: float) -> Floats:
    return np.asarray(np.column_stack([sightings["x"], sightings["y"]]) * np.float32(um_per_px))


def _gravity(labels: Floats) -> Integers:
    return np.asarray((labels[:, None] == _LABELS).argmax(axis=1))
