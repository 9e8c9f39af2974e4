"""Where the views lie. Views that are linked by overlap or tracking form an island."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from calibration.arrays import Floats, Integers, Mask, Pixels
from edge_app.slide.coverage import CoverageMap
from edge_app.slide.squares import Square
from edge_app.slide.view import Anchor, Kind
from edge_app.tracking.alignment import (
    Alignment,
    bounds,
    compose,
    expected_in_overlap,
    inside,
    invert,
    pair_up,
    transform,
)
from edge_app.tracking.constellations import align_near
from edge_app.tracking.landmarks import Landmarks
from edge_app.tracking.view_index import ViewIndex

SAME_CELL_UM = 8.0
"""The centre of a large nucleus is found up to this far apart in two views."""
_BIN_UM = 1000.0
_CONTRADICTING = 25  # with so many landmarks in the overlap, a true guess would have aligned
_TELLING_CELLS = 6  # fewer can all come and go with the focus
_MAP_ERROR = 0.08  # as a share of a view: drift and shear move a neighbour about this far

Links = dict[int, Alignment]
"""How a view lies on each of some stored ones, by their field numbers."""


@dataclass(eq=False)
class Island:
    coverage: CoverageMap = field(default_factory=CoverageMap)
    views: list[int] = field(default_factory=list)
    bins: dict[tuple[int, int], list[int]] = field(default_factory=lambda: defaultdict(list))
    recognisable: bool = False
    """Whether a second visit would be known for one."""


class Place(NamedTuple):
    island: Island
    pose: Floats
    """2 × 3, from µm in a view to µm on the island. It may turn, zoom and mirror."""


@dataclass(frozen=True, slots=True)
class MappedView:
    """What the map keeps of a view."""

    landmarks: Landmarks
    sightings: dict[Kind, tuple[Floats, Integers]]
    """The points in µm and the ids of what it holds of the counts. Empty if it was not analysed."""
    squares: Pixels
    counted: bool
    """Whether all of its cells are in the count, and not only the flagged ones."""
    painted: Pixels | None
    space: str | None
    """That of its known position."""

    def shows(self, points_um: Floats, least: Square, margin_um: float) -> Mask:
        """Which points lie this far inside the view, on at least this kind of square."""
        size, shape = self.landmarks.size_um, np.array(self.squares.shape[::-1])
        columns, rows = (points_um / size * shape).astype(np.intp).clip(0, shape - 1).T
        is_enough = self.squares[rows, columns] >= least
        return np.asarray(inside(points_um, size, margin_um) & is_enough)


class SlideMap:
    def __init__(self) -> None:
        self.views: dict[int, MappedView] = {}
        self.counts = np.zeros(len(Square), np.int64)
        """Of each kind of square, over all islands."""
        self.largest = Island()
        self._places: dict[int, Place] = {}
        self._boxes: dict[int, Floats] = {}
        self._index = ViewIndex()

    def place(self, anchor: Anchor) -> Place:
        island, pose = self._places[anchor.field]
        return Place(island, compose(pose, anchor.matrix))

    def links(
        self,
        landmarks: Landmarks,
        cells_um: Floats | None,
        guess: Anchor | None,
        only_counted: bool = False,
    ) -> Links:
        """Stored views that provably overlap this one: not all, but one from each island."""
        found: Links = {}
        linked: set[Island] = set()

        def wanted(number: int) -> bool:
            is_allowed = self.views[number].counted or not only_counted
            return is_allowed and self._places[number].island not in linked

        def take(matches: Iterator[tuple[int, Alignment]]) -> None:
            for number, alignment in matches:
                if _holds(alignment, cells_um, self.views[number]):
                    found[number] = alignment
                    linked.add(self._places[number].island)

        # Photographs in a row may share only a sliver, which the index would not notice.
        likely = [] if guess else [*itertools.islice(reversed(self.views), 1)]
        if guess:
            take(self._expected(landmarks, guess, wanted))
        take(self._index.upright(landmarks, wanted, likely))
        if sum(len(island.views) for island in linked) < len(self.views):
            take(self._index.turned(landmarks, wanted))
        return found

    def settle(
        self, landmarks: Landmarks, links: Links, guess: Anchor | None, is_sure: bool
    ) -> Anchor | None:
        """The view's place, after joining the islands that it links. `None` is new ground.

        A guess that `is_sure` stands whatever the landmarks say.
        """
        anchors = [self._linked(number, link, guess) for number, link in links.items()]
        if guess:
            own = self._places[guess.field].island
            others = [anchor for anchor in anchors if self._places[anchor.field].island is not own]
            if is_sure or (others == anchors and self._is_credible(guess, landmarks)):
                anchors = [guess, *others]
        for other in anchors[1:]:
            self._join(anchors[0], other)
        return anchors[0] if anchors else None

    def confirm(self, landmarks: Landmarks, guess: Anchor) -> Anchor | None:
        """A tracked place, corrected by the stored ground there. `None` if that refutes it."""
        for number, alignment in self._expected(landmarks, guess, lambda _: True):
            return self._linked(number, alignment, guess)
        return guess if self._is_credible(guess, landmarks) else None

    def neighbours(self, anchor: Anchor, size_um: tuple[float, float]) -> list[tuple[int, Floats]]:
        """Views that should overlap one placed here, most first, and the matrix into each."""
        island, pose = self.place(anchor)
        box = bounds(size_um, pose)
        near = sorted({number for key in _bins(box) for number in island.bins.get(key, ())})
        boxes = np.array([self._boxes[number] for number in near]).reshape(-1, 2, 2)
        shared = np.minimum(boxes[:, 1], box[1]) - np.maximum(boxes[:, 0], box[0])
        areas = shared.clip(0).prod(axis=1)
        numbers = [near[i] for i in np.argsort(-areas, kind="stable") if areas[i]]
        return [(number, compose(invert(self._places[number].pose), pose)) for number in numbers]

    def overlaps(
        self,
        anchor: Anchor,
        landmarks: Landmarks,
        links: Links,
        open_um: Callable[[], Floats],
        space: str | None = None,
    ) -> Iterator[tuple[MappedView, Floats]]:
        """The analysed neighbours that may show a point still open, and the exact matrix into each.

        Each pair is aligned afresh, so that drift across the map cannot double a cell.
        """
        slack = _MAP_ERROR * max(landmarks.size_um)
        for number, matrix in self.neighbours(anchor, landmarks.size_um):
            view = self.views[number]
            size_um = view.landmarks.size_um
            if not (view.sightings and inside(transform(open_um(), matrix), size_um, -slack).any()):
                continue
            if space is not None and view.space == space:
                yield view, matrix
            elif link := links.get(number):
                yield view, link.matrix
            else:
                yield view, _refined(landmarks, view.landmarks, matrix, 3 * slack)

    def read(self, anchor: Anchor, shape: tuple[int, ...]) -> Pixels:
        island, pose = self.place(anchor)
        return island.coverage.read(pose, shape)

    def store(self, number: int, view: MappedView, anchor: Anchor | None) -> Anchor:
        place = self.place(anchor) if anchor else Place(Island(), Anchor(number).matrix)
        self.views[number] = view
        self._enter(number, place)
        self._index.remember(number, view.landmarks)
        return Anchor(number)

    def _expected(
        self, landmarks: Landmarks, guess: Anchor, wanted: Callable[[int], bool]
    ) -> Iterator[tuple[int, Alignment]]:
        for number, matrix in self.neighbours(guess, landmarks.size_um)[:2]:
            theirs = self.views[number].landmarks
            if wanted(number) and (alignment := align_near(landmarks, theirs, matrix)):
                yield number, alignment

    def _linked(self, number: int, link: Alignment, guess: Anchor | None) -> Anchor:
        """A stage cannot turn while it is tracked, so there the guess knows the angle best."""
        island, pose = self._places[number]
        if guess and (tracked := self.place(guess)).island is island:
            return Anchor.of(number, link.unsheared(compose(invert(pose), tracked.pose)[:, :2]))
        return Anchor.of(number, link.unsheared())

    def _is_credible(self, guess: Anchor, landmarks: Landmarks) -> bool:
        """Tracking is believed unless sharp ground that is stored there says otherwise."""
        for number, matrix in self.neighbours(guess, landmarks.size_um)[:2]:
            if (view := self.views[number]).sightings:
                return expected_in_overlap(landmarks, view.landmarks, matrix) < _CONTRADICTING
        return True

    def _join(self, first: Anchor, second: Anchor) -> None:
        """Moves the smaller island, so that both anchors name the same place."""
        small, large = sorted(map(self.place, (second, first)), key=lambda at: len(at.island.views))
        move = compose(large.pose, invert(small.pose))
        self.counts -= small.island.coverage.counts
        for number in small.island.views:
            self._enter(number, Place(large.island, compose(move, self._places[number].pose)))

    def _enter(self, number: int, place: Place) -> None:
        (island, pose), view = place, self.views[number]
        self._places[number], self._boxes[number] = place, bounds(view.landmarks.size_um, pose)
        island.views.append(number)
        for key in _bins(self._boxes[number]):
            island.bins[key].append(number)
        if view.painted is not None:
            self.counts += island.coverage.paint(pose, view.painted)
        island.recognisable |= view.landmarks.recognisable
        if island.coverage.counts.any() and len(island.views) > len(self.largest.views):
            self.largest = island


def _refined(first: Landmarks, second: Landmarks, expected: Floats, within_um: float) -> Floats:
    found = align_near(first, second, expected)
    if found is None:
        return expected
    error = transform(found.centre, found.matrix) - transform(found.centre, expected)
    return found.matrix if np.abs(error).max() < within_um else expected


def _holds(alignment: Alignment, cells_um: Floats | None, view: MappedView) -> bool:
    """Dust alone can align two sparse views at no shift, so there the cells must agree too."""
    if not alignment.still or cells_um is None or not view.sightings:
        return True
    theirs = view.sightings[Kind.CELLS][0]
    ours = cells_um[inside(cells_um, view.landmarks.size_um)]
    fewest = min(len(ours), len(theirs))
    if fewest < _TELLING_CELLS and alignment.agreeing >= _CONTRADICTING:
        return True
    if not fewest:
        return len(ours) == len(theirs)
    return 2 * len(pair_up(ours, theirs, SAME_CELL_UM)[0]) >= fewest


def _bins(box: Floats) -> list[tuple[int, int]]:
    (left, top), (right, bottom) = (box // _BIN_UM).astype(int).tolist()
    return list(itertools.product(range(left, right + 1), range(top, bottom + 1)))
