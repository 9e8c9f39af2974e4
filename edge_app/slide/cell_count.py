"""Counts each cell once.

Ground belongs to the first view that analysed it. A later view adds no cell there, because the
union of several looks would hold more doubtful nuclei than any single look. The exception is a
flagged cell, which is never dropped.
"""

from collections import Counter, deque

import numpy as np

from calibration.arrays import Floats, Integers, Mask
from edge_app.slide.result import CELL, UNCOUNTED
from edge_app.slide.slide_map import SAME_CELL_UM, Atlas, View
from edge_app.slide.squares import Square
from edge_app.slide.view import Anchor
from edge_app.tracking.alignment import Alignment, align, inside, pair_up, transform, translation
from edge_app.tracking.landmarks import Landmarks

_EDGE_UM = 8.0  # a view may miss a nucleus that its edge cuts
_MAP_ERROR = 0.08  # as a share of a view: drift and shear move a neighbour about this far
_DUST_UM = 2.0
_DUST_MEMORY = 16


def sightings(
    atlas: Atlas,
    anchor: Anchor,
    landmarks: Landmarks,
    links: dict[int, Alignment],
    cells_um: Floats,
    flagged: Mask,
) -> tuple[Integers, Mask]:
    """The number that each cell already has, and which cells are new to the slide."""
    ids = np.full(len(cells_um), UNCOUNTED, np.int32)
    new = np.ones(len(cells_um), np.bool_)
    slack = _MAP_ERROR * max(landmarks.size_um)
    for number, shift in atlas.neighbours(anchor, landmarks.size_um):
        view = atlas.views[number]
        if not inside(cells_um[new] + shift, view.landmarks.size_um, -slack).any():
            continue
        # Each pair is aligned afresh, so that drift across the map cannot double a cell.
        link = links.get(number) or align(landmarks, view.landmarks)
        trusted = link and (number in links or np.abs(link.shift - shift).max() < 3 * slack)
        there = transform(cells_um, link.matrix if link and trusted else translation(shift))
        identify(ids, there, view)
        new &= (ids == UNCOUNTED) & (flagged | ~_analysed(view, there))
    return ids, new


def identify(ids: Integers, points_um: Floats, view: View) -> None:
    """Gives cells that have no number yet that of the stored view's cell at their place."""
    ours, theirs = pair_up(points_um, view.cells_um, SAME_CELL_UM)
    ids[ours] = np.where(ids[ours] == UNCOUNTED, view.ids[theirs], ids[ours])


def _analysed(view: View, points_um: Floats) -> Mask:
    size = view.landmarks.size_um
    within = inside(points_um, size, _EDGE_UM)
    columns, rows = (points_um[within] / size * view.squares.shape[::-1]).astype(np.intp).T
    within[within] = view.squares[rows, columns] >= Square.OBSCURED
    return within


class FixedSpots:
    """Dust on the camera passes for a cell at the same pixel of view after view."""

    def __init__(self) -> None:
        self._recent: deque[set[tuple[int, ...]]] = deque()
        self._counts: Counter[tuple[int, ...]] = Counter()

    def repeats(self, cells_um: Floats) -> Integers:
        """How many of the recent views had a cell at each of these places."""
        return np.array([self._counts[key] for key in _keys(cells_um)], np.intp)

    def remember(self, cells_um: Floats) -> None:
        self._recent.append(set(_keys(cells_um)))
        self._counts.update(self._recent[-1])
        if len(self._recent) > _DUST_MEMORY:
            for key in self._recent.popleft():
                self._counts[key] -= 1
                if not self._counts[key]:
                    del self._counts[key]


def _keys(cells_um: Floats) -> list[tuple[int, ...]]:
    return list(map(tuple, (cells_um // _DUST_UM).astype(int).tolist()))


class Census:
    """The distinct cells, each with the highest score that any look gave it."""

    def __init__(self) -> None:
        self._rows = np.empty(1024, CELL)
        self._count = 0
        self.flagged = 0

    @property
    def cells(self) -> Floats:
        """A cell's `id` is its row."""
        return self._rows[: self._count]

    def enter(self, cells: Floats, new: Mask) -> None:
        """Numbers the new cells, in place, and raises the scores of the known ones."""
        known = cells[cells["id"] != UNCOUNTED]
        higher = known[known["score"] > self._rows["score"][known["id"]]]
        higher = higher[np.unique(higher["id"], return_index=True)[1]]
        self.flagged += int((higher["flagged"] & ~self._rows["flagged"][higher["id"]]).sum())
        self._rows[higher["id"]] = higher

        end = self._count + int(new.sum())
        if end > len(self._rows):
            self._rows = np.resize(self._rows, 2 * end)
        cells["id"][new] = np.arange(self._count, end)
        self._rows[self._count : end] = cells[new]
        self._count = end
        self.flagged += int(cells["flagged"][new].sum())
