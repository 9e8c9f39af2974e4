"""Ties each view to those around it as the sweep goes, and in the end lays them all out."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from calibration.arrays import Floats
from edge_app.scan.adjustment import Tie, adjust, tie, true_to_scale
from edge_app.scan.layout import Layout, Side, lay_out
from edge_app.scan.matching import Shared, shared, sparse_shift
from edge_app.tracking.alignment import transform, translation
from edge_app.tracking.landmarks import Landmarks

_DIRECTIONS = 6  # a view is tied to its nearest neighbour in each
_MIN_OVERLAP = 0.06
_TRACKED_WEIGHT = 0.003  # of a landmark: tracking places only what nothing else does
_SAME_TURN = 0.02  # a smaller turn or zoom between two views is taken for noise at first
_KNOWN = -1  # the piece of the views whose position is given


@dataclass(slots=True)
class _View:
    size_px: tuple[int, int]
    size_um: Floats
    rough: Floats
    """3 × 3, from its µm to its piece's: turned, mirrored or zoomed, but never sheared."""

    def centred(self, points_um: Floats) -> Floats:
        return np.asarray((2 * points_um - self.size_um) / self.size_um.max())

    @property
    def centring(self) -> Floats:
        """`centred` as a 3 × 3 matrix."""
        scale = 2 / self.size_um.max()
        return _square(np.column_stack([scale * np.eye(2), -scale * self.size_um / 2]))


class Stitcher:
    """Needs no pixels, so a sweep that is replayed from disk is laid out alike."""

    def __init__(self, um_per_px: float) -> None:
        self._landmarks: dict[int, Landmarks] = {}
        self._um_per_px = um_per_px
        self._views: dict[int, _View] = {}
        self._ties: list[Tie] = []
        self._matched: set[int] = set()
        self._swept: set[int] = set()
        self._members: dict[int, list[int]] = defaultdict(list)
        self._piece: dict[int, int] = {}
        self._centres = np.zeros((256, 2))
        self.hidden: set[int] = set()
        """Fields that get no place themselves, though they still join the views around them."""

    @property
    def landmarks(self) -> dict[int, Landmarks]:
        return {f: found for f, found in self._landmarks.items() if f not in self.hidden}

    def add(
        self,
        field: int,
        size_px: tuple[int, int],
        landmarks: Landmarks | None,
        links: Mapping[int, Floats],
        position_um: Floats | tuple[float, float] | None = None,
        is_swept: bool = False,
    ) -> None:
        """`links` are 2 × 3 matrices from this view's µm to those of earlier fields, at least one
        for each piece that it joins. A scanner's tile has its corner's `position_um` instead.

        A view that `is_swept` was picked from a stream, and may overlap the next one.
        """
        view = _View(size_px, np.multiply(size_px, self._um_per_px), np.eye(3))
        self._views[field] = view
        if landmarks is not None:
            self._landmarks[field] = landmarks
        if position_um is not None:
            view.rough[:2, 2] = position_um
            self._enter(field, _KNOWN)
            return
        self._enter(field, field)
        if is_swept and landmarks is not None:
            self._swept.add(field)
        linked = [other for other in links if self._piece.get(other, _KNOWN) != _KNOWN]
        for other in linked:
            self._link(field, other, links[other])
        self._tie_around(field, np.setdiff1d(self._members[self._piece[field]], [field]), linked)

    def layout(self, label_side: Side | None = None) -> Layout:
        for fields in list(self._members.values()):
            self._attach_if_sparse(fields)
        count = max(self._views, default=-1) + 1
        start, sizes = np.tile(np.eye(2, 3), (count, 1, 1)), np.zeros((count, 2), np.int32)
        for field, view in self._views.items():
            start[field] = (view.rough @ np.linalg.inv(view.centring))[:2]
            sizes[field] = view.size_px
        matrices = adjust(start, self._ties).copy()
        for fields in self._members.values():
            true_to_scale(matrices, start, np.array(fields))
        for field, view in self._views.items():
            matrices[field] = matrices[field] @ view.centring
        matrices[..., 2] /= self._um_per_px
        shown = ([f for f in fields if f not in self.hidden] for fields in self._members.values())
        groups = [fields for fields in shown if fields]
        matched = np.isin(np.arange(count), list(self._matched))
        return lay_out(self._um_per_px, groups, matrices.round(7), sizes, matched, label_side)

    def _attach_if_sparse(self, fields: list[int]) -> None:
        """Tracking breaks off at the deposit's edge, and leaves a scrap of nearly bare glass.

        Less proof will do for it than for the count, but not until the end: it must never be what
        joins two other pieces.
        """
        if any(f not in self._swept or self._landmarks[f].recognisable for f in fields):
            return
        for field, other in ((max(fields), max(fields) + 1), (min(fields), min(fields) - 1)):
            if other in self._swept and self._landmarks[other].recognisable:
                shift = sparse_shift(self._landmarks[field], self._landmarks[other])
                if shift is not None:
                    self._link(field, other, translation(shift))
                    return

    def _enter(self, field: int, piece: int) -> None:
        if field >= len(self._centres):
            self._centres = np.resize(self._centres, (2 * field, 2))
        view = self._views[field]
        self._centres[field] = transform(view.size_um / 2, view.rough[:2])
        self._piece[field] = piece
        self._members[piece].append(field)

    def _link(self, field: int, other: int, matrix: Floats) -> None:
        """Ties two views by their landmarks or else by the matrix, and joins their pieces."""
        if found := self._tie_by_landmarks(field, other, matrix):
            ours, theirs, matrix = found
        else:
            ours = self._views[field].size_um[None] / 2
            theirs = transform(ours, matrix)
            self._tie(field, other, ours, theirs, _TRACKED_WEIGHT)
        if self._piece[field] != self._piece[other]:
            turn = _unsheared(matrix)
            shift = theirs.mean(axis=0) - turn @ ours.mean(axis=0)
            there = self._views[other].rough @ _square(np.column_stack([turn, shift]))
            self._join(field, other, there @ np.linalg.inv(self._views[field].rough))

    def _join(self, field: int, other: int, move: Floats) -> None:
        """`move` leads from the first view's piece to the other's. The smaller piece is moved."""
        small, large = self._piece[field], self._piece[other]
        if len(self._members[small]) > len(self._members[large]):
            small, large, move = large, small, np.linalg.inv(move)
        settled, moved = np.array(self._members[large]), self._members.pop(small)
        for number in moved:
            self._views[number].rough = move @ self._views[number].rough
            self._enter(number, large)
        if len(moved) > 1:
            for number in moved:
                self._tie_around(number, settled, [])

    def _tie_around(self, field: int, others: Floats, tied: list[int]) -> None:
        view = self._views[field]
        if field not in self._landmarks or not len(others):
            return
        offsets = (self._centres[others] - self._centres[field]) @ view.rough[:2, :2] / view.size_um
        overlaps = (1 - np.abs(offsets)).clip(0).prod(axis=1)
        near = np.flatnonzero(overlaps > _MIN_OVERLAP)
        turns = np.arctan2(offsets[near, 1], offsets[near, 0]) / (2 * np.pi)
        directions = np.rint(turns * _DIRECTIONS).astype(int) % _DIRECTIONS
        done = set()
        for index in np.argsort(-overlaps[near], kind="stable"):
            other, direction = int(others[near[index]]), directions[index]
            if direction not in done and other in self._landmarks:
                done.add(direction)
                if other not in tied:
                    self._tie_neighbour(field, other)

    def _tie_neighbour(self, field: int, other: int) -> None:
        guess = np.linalg.inv(self._views[other].rough) @ self._views[field].rough
        self._tie_by_landmarks(field, other, guess[:2])

    def _tie_by_landmarks(self, field: int, other: int, guess: Floats) -> Shared | None:
        if field not in self._landmarks or other not in self._landmarks:
            return None
        if found := shared(self._landmarks[field], self._landmarks[other], guess):
            self._tie(field, other, found.ours, found.theirs)
            self._matched |= {field, other}
        return found

    def _tie(self, field: int, other: int, ours: Floats, theirs: Floats, weight: float = 1) -> None:
        first, second = self._views[field].centred(ours), self._views[other].centred(theirs)
        self._ties.append(tie(field, other, first, second, weight))


def _square(matrix: Floats) -> Floats:
    return np.vstack([matrix, (0, 0, 1)])


def _unsheared(matrix: Floats) -> Floats:
    """The turn, zoom and mirroring that a map gives to a row of pixels, 2 × 2."""
    row = matrix[:, 0]
    if np.abs(row - row.round()).max() < _SAME_TURN:
        row = row.round()
    return np.column_stack([row, np.sign(np.linalg.det(matrix[:, :2])) * row[::-1] * (-1, 1)])
