"""Where the analysed views lie. Views that are linked by overlap or tracking form an island."""

import itertools
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from calibration.arrays import Floats, Integers, Pixels
from edge_app.slide.coverage import CoverageMap
from edge_app.slide.squares import Square
from edge_app.slide.view import Anchor
from edge_app.tracking.alignment import Alignment, align, expected_in_overlap, inside, pair_up
from edge_app.tracking.landmarks import Landmarks
from edge_app.tracking.view_index import Recall

SAME_CELL_UM = 5.0
_BIN_UM = 1000.0
_CONTRADICTING = 25  # with so many landmarks in the overlap, a true guess would have aligned
_TELLING_CELLS = 6  # fewer can all come and go with the focus


@dataclass(eq=False)
class Island:
    coverage: CoverageMap = field(default_factory=CoverageMap)
    views: list[int] = field(default_factory=list)
    bins: dict[tuple[int, int], list[int]] = field(default_factory=lambda: defaultdict(list))


@dataclass(slots=True)
class View:
    landmarks: Landmarks
    cells_um: Floats
    ids: Integers
    squares: Pixels
    island: Island
    position_um: Floats


class Atlas:
    def __init__(self) -> None:
        self.views: list[View] = []
        self.counts = np.zeros(len(Square), np.int64)
        """Of each kind of square, over all islands."""
        self.largest = Island()
        self._recall = Recall()

    def position(self, anchor: Anchor) -> tuple[Island, Floats]:
        view = self.views[anchor.view]
        return view.island, view.position_um + anchor[1:]

    def links(
        self, landmarks: Landmarks, cells_um: Floats | None, guess: Anchor | None = None
    ) -> dict[int, Alignment]:
        """Stored views that provably overlap this one: not all, but one from each island."""
        expected = self.neighbours(guess, landmarks.size_um)[:2] if guess else []
        candidates = [number for number, _ in expected] + self._recall.suggest(landmarks)
        if self.views and not guess:  # photographs in a row may share only a sliver
            candidates.append(len(self.views) - 1)
        found: dict[int, Alignment] = {}
        for number in dict.fromkeys(candidates):
            island = self.views[number].island
            if all(self.views[other].island is not island for other in found):
                alignment = align(landmarks, self.views[number].landmarks)
                if alignment and _holds(alignment, cells_um, self.views[number]):
                    found[number] = alignment
        return found

    def turned_twin(
        self, landmarks: Landmarks, anchor: Anchor | None
    ) -> tuple[View, Floats] | None:
        """Stored ground that a view shows turned or mirrored, and the matrix that leads there.

        A slide can be put back the other way round, and a photograph saved on its side.
        """
        own = self.position(anchor)[0] if anchor else None
        if len(self.views) == (len(own.views) if own else 0):
            return None
        for way, number in self._recall.suggest_turned(landmarks):
            view = self.views[number]
            if view.island is not own and view.squares.any():
                turned, turn = landmarks.turned(way)
                if alignment := align(turned, view.landmarks):
                    return view, alignment.matrix @ np.vstack([turn, (0, 0, 1)])
        return None

    def settle(
        self, landmarks: Landmarks, links: dict[int, Alignment], guess: Anchor | None
    ) -> Anchor | None:
        """The view's position, after joining the islands that it links. `None` is new ground."""
        anchors = [Anchor(number, 0, 0).moved(link.shift) for number, link in links.items()]
        if guess and self._is_credible(guess, landmarks, anchors):
            anchors.append(guess)
        for other in anchors[1:]:
            self._join(anchors[0], other)
        return anchors[0] if anchors else None

    def locate(self, landmarks: Landmarks, guess: Anchor) -> Anchor | None:
        """A tracked position, corrected by the stored ground there. `None` if that refutes it."""
        for number, _ in self.neighbours(guess, landmarks.size_um)[:2]:
            if alignment := align(landmarks, self.views[number].landmarks):
                return Anchor(number, 0, 0).moved(alignment.shift)
        return guess if self._is_credible(guess, landmarks, []) else None

    def neighbours(self, anchor: Anchor, size_um: tuple[float, float]) -> list[tuple[int, Floats]]:
        """Views that should overlap one placed here, most first, and where it lies in each."""
        island, position = self.position(anchor)
        near = sorted({n for key in _bins(position, size_um) for n in island.bins.get(key, ())})
        if not near:
            return []
        shifts = position - np.array([self.views[number].position_um for number in near])
        sizes = np.array([self.views[number].landmarks.size_um for number in near])
        overlaps = (
            (np.minimum(shifts + size_um, sizes) - np.maximum(shifts, 0)).clip(0).prod(axis=1)
        )
        return [(near[i], shifts[i]) for i in np.argsort(-overlaps, kind="stable") if overlaps[i]]

    def paint(self, anchor: Anchor, squares: Pixels) -> None:
        island, position = self.position(anchor)
        self.counts += island.coverage.paint(position, squares)

    def read(self, anchor: Anchor, shape: tuple[int, ...]) -> Pixels:
        island, position = self.position(anchor)
        return island.coverage.read(position, shape)

    def store(
        self,
        anchor: Anchor | None,
        landmarks: Landmarks,
        cells_um: Floats,
        ids: Integers,
        squares: Pixels,
    ) -> Anchor:
        island, position = self.position(anchor) if anchor else (Island(), np.zeros(2))
        number = len(self.views)
        self.views.append(View(landmarks, cells_um, ids, squares, island, position))
        self._enter(number, island, position)
        self._recall.remember(number, landmarks)
        return Anchor(number, 0.0, 0.0)

    def _is_credible(self, guess: Anchor, landmarks: Landmarks, proven: list[Anchor]) -> bool:
        """Tracking is believed unless stored ground says otherwise."""
        island, _ = self.position(guess)
        if any(self.position(anchor)[0] is island for anchor in proven):
            return False
        return all(
            expected_in_overlap(landmarks, self.views[number].landmarks, shift) < _CONTRADICTING
            for number, shift in self.neighbours(guess, landmarks.size_um)[:1]
        )

    def _join(self, first: Anchor, second: Anchor) -> None:
        """Moves the smaller island, so that both anchors name the same place."""
        places = sorted(map(self.position, (first, second)), key=lambda at: len(at[0].views))
        (small, here), (large, there) = places
        self.counts += large.coverage.absorb(small.coverage, there - here)
        for number in small.views:
            self._enter(number, large, self.views[number].position_um + there - here)

    def _enter(self, number: int, island: Island, position_um: Floats) -> None:
        view = self.views[number]
        view.island, view.position_um = island, position_um
        island.views.append(number)
        for key in _bins(position_um, view.landmarks.size_um):
            island.bins[key].append(number)
        if len(island.views) > len(self.largest.views):
            self.largest = island


def _holds(alignment: Alignment, cells_um: Floats | None, view: View) -> bool:
    """Dust alone can align two sparse views at no shift, so there the cells must agree too."""
    if not alignment.still or cells_um is None:
        return True
    theirs = view.cells_um
    ours = cells_um[inside(cells_um, view.landmarks.size_um)]
    fewest = min(len(ours), len(theirs))
    if fewest < _TELLING_CELLS and alignment.agreeing >= _CONTRADICTING:
        return True
    if not fewest:
        return len(ours) == len(theirs)
    return 2 * len(pair_up(ours, theirs, SAME_CELL_UM)[0]) >= fewest


def _bins(position_um: Floats, size_um: tuple[float, float]) -> list[tuple[int, int]]:
    (left, top), (right, bottom) = position_um // _BIN_UM, (position_um + size_um) // _BIN_UM
    columns, rows = range(int(left), int(right) + 1), range(int(top), int(bottom) + 1)
    return list(itertools.product(columns, rows))
