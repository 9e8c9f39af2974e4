"""Pairs the landmarks of two views that are known to overlap, exactly enough for a seam."""

from typing import NamedTuple

import cv2
import numpy as np

from calibration.arrays import Floats
from edge_app.tracking.alignment import inside, pair_up, transform
from edge_app.tracking.landmarks import Landmarks

_MIN_SHARED = 5
_MIN_SPARSE = 3
_SPARSE_STEPS = 3  # so few landmarks cannot measure the shear, which parts them by this much
_MIN_SHARE = 0.25  # of the landmarks in the overlap
_MAX_DRIFT = 0.15  # of a view's side: a likeness further from where it should be is chance
_MAX_SHEAR = 0.45
_MAX_WRONG_BITS = 40
_CANDIDATES = 40
_BORDER_STEPS = 6  # nearer a view's edge, a landmark's centre is off


class Shared(NamedTuple):
    ours: Floats
    theirs: Floats
    matrix: Floats


def shared(first: Landmarks, second: Landmarks, guess: Floats) -> Shared | None:
    """`guess` is a 2 × 3 matrix from the first view's µm to the second's."""
    first, second = _clear_of_edge(first), _clear_of_edge(second)
    if min(len(first), len(second)) < _MIN_SHARED:
        return None
    better = _by_codes(first, second, guess)
    return (better is not None and _refined(first, second, better)) or _refined(
        first, second, guess
    )


def sparse_shift(sparse: Landmarks, other: Landmarks) -> Floats | None:
    """From the µm of a nearly bare view to those of the one just before or after it."""
    if min(len(sparse), len(other)) < _MIN_SPARSE:
        return None
    wrong, nearest = cv2.batchDistance(
        sparse.codes, other.codes, -1, normType=cv2.NORM_HAMMING, K=1
    )
    shifts = other.points[nearest[:, 0].astype(np.intp)] - sparse.points
    tolerance = _SPARSE_STEPS * sparse.step_um
    has_moved = np.abs(shifts).max(axis=1) > tolerance  # what stays is dust on the camera
    shifts = shifts[has_moved & (wrong[:, 0] <= _MAX_WRONG_BITS)]
    agreeing = np.abs(shifts[:, None] - shifts).max(axis=2) <= tolerance
    best = max(agreeing, key=np.count_nonzero, default=np.zeros(0, np.bool_))
    return shifts[best].mean(axis=0) if best.sum() >= _MIN_SPARSE else None


def _clear_of_edge(landmarks: Landmarks) -> Landmarks:
    margin = _BORDER_STEPS * landmarks.step_um
    return landmarks.only(inside(landmarks.points, landmarks.size_um, margin))


def _by_codes(first: Landmarks, second: Landmarks, guess: Floats) -> Floats | None:
    """Corrects the guess for drift, and for a rolling shutter at another speed.

    Both make a miss that changes only down the view, so any two likely pairs propose a correction.
    """
    there = transform(first.points, guess)
    wrong, nearest = cv2.batchDistance(
        first.codes, second.codes, -1, normType=cv2.NORM_HAMMING, K=1
    )
    misses = second.points[nearest[:, 0].astype(np.intp)] - there
    is_near = np.abs(misses).max(axis=1) < _MAX_DRIFT * max(second.size_um)
    likely = np.flatnonzero(is_near & (wrong[:, 0] <= _MAX_WRONG_BITS))
    likely = likely[np.argsort(wrong[likely, 0], kind="stable")[:_CANDIDATES]]
    if len(likely) < _MIN_SHARED:
        return None
    y, miss = first.points[likely, 1], misses[likely] @ (1, 1j)
    a, b = np.triu_indices(len(y))
    slopes = (miss[b] - miss[a]) / np.where(y[a] == y[b], np.inf, y[b] - y[a])
    errors = np.abs(miss[a, None] + slopes[:, None] * (y - y[a, None]) - miss) / first.step_um
    support = (1 - errors / 1.5).clip(0).sum(axis=1) * (np.abs(slopes) < _MAX_SHEAR)
    best = support.argmax()
    slope, shift = slopes[best], miss[a[best]] - slopes[best] * y[a[best]]
    return np.asarray(guess + np.array([(0, slope.real, shift.real), (0, slope.imag, shift.imag)]))


def _refined(first: Landmarks, second: Landmarks, matrix: Floats) -> Shared | None:
    ours, theirs = first.points.astype(float), second.points.astype(float)
    for steps in (2, 1.5, 0.8):
        there = transform(ours, matrix)
        here, paired = pair_up(there, theirs, steps * first.step_um)
        if len(here) < _MIN_SHARED:
            return None
        matrix = _fit(ours[here], theirs[paired], matrix)
    back = transform(theirs, cv2.invertAffineTransform(matrix))
    possible = min(inside(there, second.size_um).sum(), inside(back, first.size_um).sum())
    is_chance = len(here) < _MIN_SHARE * possible
    return None if is_chance else Shared(ours[here], theirs[paired], matrix)


def _fit(ours: Floats, theirs: Floats, guess: Floats) -> Floats:
    """The affine map between paired points. Across a thin strip of them, the guess stands."""
    middle, misses = ours.mean(axis=0), theirs - transform(ours, guess)
    spread, miss = ours - middle, misses.mean(axis=0)
    doubt = (0.1 * np.ptp(ours, axis=0).max()) ** 2 + 1
    change = np.linalg.solve(spread.T @ spread + doubt * np.eye(2), spread.T @ (misses - miss)).T
    return np.asarray(guess + np.column_stack([change, miss - change @ middle]))
