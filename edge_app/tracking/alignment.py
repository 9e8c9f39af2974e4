"""Decides whether two views show the same ground, and how one lies on the other."""

from dataclasses import dataclass

import cv2
import numpy as np

from calibration.arrays import Floats, Integers, Mask
from edge_app.tracking.landmarks import Landmarks

MIN_AGREEING = 5
_MIN_AGREEING_SHEARED = 8  # any three points fit an affine map
_MAX_WRONG_BITS = 30
_TOLERANCE_STEPS = 1.5
_MAX_SHEAR = 0.45  # two passes in opposite directions, at 8 mm/s under a rolling shutter
_MIN_SHARE = 0.25
_MIN_SHARE_STILL = 0.5  # dust on the camera agrees at no shift in any two views


@dataclass(frozen=True, slots=True)
class Alignment:
    matrix: Floats
    """2 × 3, from the first view's µm to the second's."""
    shift: Floats
    """Where the first view's corner lies in the second, judged from their overlap."""
    agreeing: int
    still: bool
    dust: Floats
    """Points of the first view that stood still while the ground moved."""


def translation(shift: Floats) -> Floats:
    return np.array([[1.0, 0.0, shift[0]], [0.0, 1.0, shift[1]]])


def transform(points: Floats, matrix: Floats) -> Floats:
    return np.asarray(points @ matrix[:, :2].T + matrix[:, 2])


def inside(points: Floats, size: tuple[float, float], margin: float = 0.0) -> Mask:
    x, y = points.T
    return np.asarray(
        (x >= margin) & (y >= margin) & (x < size[0] - margin) & (y < size[1] - margin)
    )


def pair_up(first: Floats, second: Floats, within: float) -> tuple[Integers, Integers]:
    """The indices of points that are each other's nearest, and near enough."""
    return _mutual(first.astype(np.float32), second.astype(np.float32), cv2.NORM_L2, within)


def align(first: Landmarks, second: Landmarks) -> Alignment | None:
    """`None` unless several landmarks agree, and a fair share of all that lie in the overlap."""
    ours, theirs = _mutual(first.codes, second.codes, cv2.NORM_HAMMING, _MAX_WRONG_BITS)
    start, end = first.points[ours], second.points[theirs]
    tolerance = _TOLERANCE_STEPS * first.step_um
    fixed = np.abs(end - start).max(axis=1) <= tolerance

    # Movement is tried first and without the fixed points, so that dust cannot anchor a view.
    if fit := _fit(start[~fixed], end[~fixed], tolerance):
        matrix, agree = fit
        shift = (end - start)[~fixed][agree].mean(axis=0)
        if np.abs(shift).max() < 3 * tolerance:  # too slight to tell dust from ground
            fixed = np.zeros_like(fixed)
            matrix, agree = _fit(start, end, tolerance) or (matrix, np.ones_like(fixed))
            shift = (end - start)[agree].mean(axis=0)
        weight = first.strengths[ours[~fixed][agree]].sum(dtype=float)
        dust = first.strengths[ours[fixed]].sum(dtype=float)
        if weight >= _MIN_SHARE * (min(_overlap_weights(first, second, matrix)) - dust):
            still = bool(np.abs(shift).max() <= tolerance)
            return Alignment(matrix, shift, int(agree.sum()), still, start[fixed])
    if fixed.sum() >= MIN_AGREEING:
        shift = (end - start)[fixed].mean(axis=0)
        weight = first.strengths[ours[fixed]].sum(dtype=float)
        if weight >= _MIN_SHARE_STILL * min(_overlap_weights(first, second, translation(shift))):
            return Alignment(translation(shift), shift, int(fixed.sum()), True, start[:0])
    return None


def expected_in_overlap(first: Landmarks, second: Landmarks, shift: Floats) -> int:
    """How many landmarks could agree if the views lay this way."""
    ours = inside(first.points + shift, second.size_um)
    theirs = inside(second.points - shift, first.size_um)
    return int(min(ours.sum(), theirs.sum()))


def _mutual(first: Floats, second: Floats, norm: int, within: float) -> tuple[Integers, Integers]:
    if not len(first) or not len(second):
        return np.empty(0, np.intp), np.empty(0, np.intp)
    distance, nearest = cv2.batchDistance(first, second, -1, normType=norm, K=1, crosscheck=True)
    ours = np.flatnonzero((nearest[:, 0] >= 0) & (distance[:, 0] <= within))
    return ours, nearest[ours, 0]


def _fit(start: Floats, end: Floats, tolerance: float) -> tuple[Floats, Mask] | None:
    """The commonest shift or, if it explains clearly more, an affine map: a rolling shutter
    shears a moving view, and a slide that was put back lies slightly turned."""
    if len(start) < MIN_AGREEING:
        return None
    shifts = end - start
    x, y = shifts.T
    close = (np.abs(x[:, None] - x) <= tolerance) & (np.abs(y[:, None] - y) <= tolerance)
    agree = close[close.sum(axis=1).argmax()]
    if agree.mean() < 0.8 and len(start) >= _MIN_AGREEING_SHEARED:
        matrix, inliers = _fit_affine(start, end, shifts[agree].mean(axis=0), tolerance)
        if inliers.sum() >= max(_MIN_AGREEING_SHEARED, 1.2 * agree.sum()):
            return matrix, inliers
    return (translation(shifts[agree].mean(axis=0)), agree) if agree.sum() >= MIN_AGREEING else None


def _fit_affine(start: Floats, end: Floats, shift: Floats, tolerance: float) -> tuple[Floats, Mask]:
    # Leaving out the pairs that no allowed shear could explain keeps RANSAC short.
    near = np.abs(end - start - shift).max(axis=1) <= _MAX_SHEAR * np.ptp(start[:, 1]) / 2
    if near.sum() >= _MIN_AGREEING_SHEARED:
        matrix, _ = cv2.estimateAffine2D(
            start[near], end[near], ransacReprojThreshold=tolerance, maxIters=300, refineIters=2
        )
        if matrix is not None and np.abs(matrix[:, :2] - np.eye(2)).max() <= _MAX_SHEAR:
            return matrix, np.abs(transform(start, matrix) - end).max(axis=1) <= tolerance
    return translation(shift), np.zeros(len(start), np.bool_)


def _overlap_weights(first: Landmarks, second: Landmarks, matrix: Floats) -> tuple[float, float]:
    margin = 5 * first.step_um
    back = cv2.invertAffineTransform(matrix)
    ours = inside(transform(first.points, matrix), second.size_um, margin)
    theirs = inside(transform(second.points, back), first.size_um, margin)
    return first.strengths[ours].sum(dtype=float), second.strengths[theirs].sum(dtype=float)
