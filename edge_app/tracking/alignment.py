"""Decides whether two views show the same ground, and how one lies on the other.

A matrix here is 2 × 3, and takes points in µm from one view to another.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from calibration.arrays import Floats, Integers, Mask
from edge_app.tracking.landmarks import Landmarks

TOLERANCE_STEPS = 1.5
_MIN_AGREEING = 5
_MIN_AGREEING_SHEARED = 8  # any three points fit an affine map
_MAX_WRONG_BITS = 30
_MAX_SHEAR = 0.45  # two passes in opposite directions, at 8 mm/s under a rolling shutter
_MIN_SHARE = 0.25
_MIN_SHARE_STILL = 0.5  # dust on the camera agrees at no shift in any two views
_MIN_SHARE_SPARSE = 0.6
_MORE_THAN_DUST = 50


@dataclass(frozen=True, slots=True)
class Alignment:
    matrix: Floats
    """From the first view to the second."""
    centre: Floats
    """The middle of their overlap, in the first view."""
    turn: Floats
    """The 2 × 2 part of `matrix` that is rotation, zoom and mirroring, without the shear."""
    agreeing: int
    still: bool = False
    """The landmarks agree at no shift, as dust on the camera does in any two views."""

    def proves_the_slide(self, fewest: int) -> bool:
        """Whether so many landmarks agree, and more than dust could account for."""
        return self.agreeing >= (_MORE_THAN_DUST if self.still else fewest)

    @property
    def shift(self) -> Floats:
        """How far the middle of the overlap moves."""
        return np.asarray(transform(self.centre, self.matrix) - self.centre)

    def unsheared(self, turn: Floats | None = None) -> Floats:
        """A matrix with this turn, or else its own, that agrees in the middle of the overlap."""
        turn = self.turn if turn is None else turn
        return np.column_stack([turn, transform(self.centre, self.matrix) - turn @ self.centre])

    def after(self, first: Floats) -> "Alignment":
        """Of the view that `first` takes to the one which was aligned."""
        centre = transform(self.centre, invert(first))
        still = self.still and np.array_equal(first, np.eye(2, 3))
        turn = self.turn @ first[:, :2]
        return Alignment(compose(self.matrix, first), centre, turn, self.agreeing, still)


def translation(shift: Floats) -> Floats:
    return np.array([[1.0, 0.0, shift[0]], [0.0, 1.0, shift[1]]])


def transform(points: Floats, matrix: Floats) -> Floats:
    return np.asarray(points @ matrix[:, :2].T + matrix[:, 2])


def compose(second: Floats, first: Floats) -> Floats:
    return np.column_stack([second[:, :2] @ first[:, :2], transform(first[:, 2], second)])


def invert(matrix: Floats) -> Floats:
    return np.asarray(cv2.invertAffineTransform(matrix))


def bounds(size: tuple[float, float], matrix: Floats) -> Floats:
    """The least and the greatest corner of the upright box around a view."""
    corners = transform(np.array([(0, 0), (size[0], 0), (0, size[1]), size]), matrix)
    return np.array([corners.min(axis=0), corners.max(axis=0)])


def inside(points: Floats, size: tuple[float, float], margin: float = 0.0) -> Mask:
    x, y = points.T
    return np.asarray(
        (x >= margin) & (y >= margin) & (x < size[0] - margin) & (y < size[1] - margin)
    )


def pair_up(first: Floats, second: Floats, within: float) -> tuple[Integers, Integers]:
    """The indices of points that are each other's nearest, and near enough."""
    return _mutual(first.astype(np.float32), second.astype(np.float32), cv2.NORM_L2, within)


def align(first: Landmarks, second: Landmarks, fewest: int = 3) -> Alignment | None:
    """For views that lie within about ten degrees of each other.

    `None` unless several landmarks agree, and a fair share of all that lie in the overlap. On
    nearly bare glass `fewest` will do, if they are most of what both views show there.
    """
    ours, theirs = _mutual(first.codes, second.codes, cv2.NORM_HAMMING, _MAX_WRONG_BITS)
    start, end = first.points[ours], second.points[theirs]
    tolerance = TOLERANCE_STEPS * first.step_um
    fixed = np.abs(end - start).max(axis=1) <= tolerance
    needed = _MIN_AGREEING if first.recognisable or second.recognisable else fewest

    def holds(agree: Mask, matrix: Floats, share: float, ignored: Mask) -> bool:
        weights = overlap_weights(first, second, matrix)
        if agree.sum() < _MIN_AGREEING:
            weights, share = (max(weights),) * 2, _MIN_SHARE_SPARSE
        weight, rest = (first.strengths[ours[some]].sum(dtype=float) for some in (agree, ignored))
        return bool(agree.sum() >= needed and weight >= share * (min(weights) - rest))

    # Movement is tried first and without the fixed points, so that dust cannot anchor a view.
    if (~fixed).sum() >= needed:
        matrix, agree = _fit(start, end, ~fixed, tolerance)
        ignored = fixed
        if np.abs((end - start)[agree].mean(axis=0)).max() < 3 * tolerance:
            ignored = np.zeros_like(fixed)  # too slight to tell dust from ground
            matrix, agree = _fit(start, end, ~ignored, tolerance)
        if holds(agree, matrix, _MIN_SHARE, ignored):
            return _alignment(matrix, start[agree], tolerance)
    if fixed.any():
        matrix = translation((end - start)[fixed].mean(axis=0))
        if holds(fixed, matrix, _MIN_SHARE_STILL, np.zeros_like(fixed)):
            return _alignment(matrix, start[fixed], tolerance)
    return None


def expected_in_overlap(first: Landmarks, second: Landmarks, matrix: Floats) -> int:
    """How many landmarks could agree if the views lay this way."""
    return int(min(within.sum() for within in _in_overlap(first, second, matrix, 0)))


def overlap_weights(first: Landmarks, second: Landmarks, matrix: Floats) -> tuple[float, float]:
    """The summed strength of each view's landmarks in the overlap."""
    ours, theirs = _in_overlap(first, second, matrix, 5 * first.step_um)
    return first.strengths[ours].sum(dtype=float), second.strengths[theirs].sum(dtype=float)


def _in_overlap(
    first: Landmarks, second: Landmarks, matrix: Floats, margin: float
) -> tuple[Mask, Mask]:
    ours = inside(transform(first.points, matrix), second.size_um, margin)
    return ours, inside(transform(second.points, invert(matrix)), first.size_um, margin)


def _alignment(matrix: Floats, agreeing: Floats, tolerance: float) -> Alignment:
    """A rolling shutter moves rows but never bends one, so the way a row runs gives the turn."""
    cos, sin = matrix[:, 0]
    is_turned = np.hypot(cos - 1, sin) * np.ptp(agreeing[:, 0]) > tolerance
    turn = np.array([[cos, -sin], [sin, cos]]) if is_turned else np.eye(2)
    centre = agreeing.mean(axis=0, dtype=float)
    still = not is_turned and np.abs(transform(centre, matrix) - centre).max() <= tolerance
    return Alignment(matrix, centre, turn, len(agreeing), bool(still))


def _mutual(first: Floats, second: Floats, norm: int, within: float) -> tuple[Integers, Integers]:
    if not len(first) or not len(second):
        return np.empty(0, np.intp), np.empty(0, np.intp)
    distance, nearest = cv2.batchDistance(first, second, -1, normType=norm, K=1, crosscheck=True)
    ours = np.flatnonzero((nearest[:, 0] >= 0) & (distance[:, 0] <= within))
    return ours, nearest[ours, 0]


def _fit(start: Floats, end: Floats, usable: Mask, tolerance: float) -> tuple[Floats, Mask]:
    """The commonest shift or, if it explains clearly more, an affine map: a rolling shutter
    shears a moving view, and a slide that was put back lies slightly turned."""
    shifts = end - start
    x, y = shifts.T
    close = (np.abs(x[usable, None] - x) <= tolerance) & (np.abs(y[usable, None] - y) <= tolerance)
    close &= usable
    agree = close[close.sum(axis=1).argmax()]
    shift = shifts[agree].mean(axis=0)
    if agree.sum() < 0.8 * usable.sum():
        # Leaving out the pairs that no allowed shear could explain keeps RANSAC short.
        near = usable & (np.abs(shifts - shift).max(axis=1) <= _MAX_SHEAR * np.ptp(start[:, 1]) / 2)
        if (matrix := _fit_affine(start[near], end[near], tolerance)) is not None:
            inliers = usable & (np.abs(transform(start, matrix) - end).max(axis=1) <= tolerance)
            if inliers.sum() >= max(_MIN_AGREEING_SHEARED, 1.2 * agree.sum()):
                return matrix, inliers
    return translation(shift), agree


def _fit_affine(start: Floats, end: Floats, tolerance: float) -> Floats | None:
    if len(start) < _MIN_AGREEING_SHEARED:
        return None
    matrix, _ = cv2.estimateAffine2D(
        start, end, ransacReprojThreshold=tolerance, maxIters=300, refineIters=2
    )
    is_allowed = matrix is not None and np.abs(matrix[:, :2] - np.eye(2)).max() <= _MAX_SHEAR
    return matrix if is_allowed else None
