"""Recognises ground at any angle and a somewhat different zoom, by how its landmarks lie.

A constellation is a landmark and three of its four nearest neighbours. Its shape, taken relative to
the farthest of them, stays the same when the picture is turned or zoomed.
"""

import itertools
from typing import NamedTuple

import cv2
import numpy as np

from calibration.arrays import Floats, Integers
from edge_app.tracking.alignment import (
    TOLERANCE_STEPS,
    Alignment,
    align,
    overlap_weights,
    pair_up,
    transform,
)
from edge_app.tracking.landmarks import TURNS, Landmarks

_NEIGHBOURS = 4
_TRIPLES = np.array(list(itertools.combinations(range(_NEIGHBOURS), 3)))
_SHAPE_STEPS = 14  # to the farthest neighbour: finer, and the landmarks' own error changes the key
_SIZE_STEP = 0.5  # in the logarithm of its distance
_MAX_ZOOM = 1.3
_CODES_BEAR = 0.15  # about nine degrees
_MIN_SHAPES = 3
_MIN_AGREEING = 12
_MIN_SHARE = 0.4


class Constellations(NamedTuple):
    keys: Integers
    """Equal for equal shapes."""
    ends: Floats
    """For each, the x and y of its landmark and of the farthest neighbour."""


def constellations(landmarks: Landmarks) -> Constellations:
    points = landmarks.points
    if len(points) < _MIN_AGREEING:
        return Constellations(np.empty(0, np.int64), np.empty((0, 2, 2), np.float32))
    nearest = cv2.batchDistance(points, points, -1, normType=cv2.NORM_L2, K=_NEIGHBOURS + 1)[1]
    members = nearest[:, 1 + _TRIPLES].reshape(-1, 3).astype(np.intp)
    centres = np.repeat(np.arange(len(points)), len(_TRIPLES))
    plane = points[:, 0] + 1j * points[:, 1]
    arms = plane[members] - plane[centres, None]
    reach = np.where(arms[:, 2] == 0, 1, arms[:, 2])
    shape = arms[:, :2] / reach[:, None] * _SHAPE_STEPS
    digits = np.column_stack([shape.real, shape.imag, np.log(np.abs(reach)) / _SIZE_STEP])
    keys = (np.rint(digits).astype(np.int64) + 32) @ 64 ** np.arange(5, dtype=np.int64)
    return Constellations(keys, points[np.column_stack([centres, members[:, 2]])])


def align_near(first: Landmarks, second: Landmarks, expected: Floats) -> Alignment | None:
    """For views that are expected to lie about as this matrix says, at whatever angle."""
    errors = np.abs(TURNS - expected[:, :2]).max(axis=(1, 2))
    if errors[0] < _CODES_BEAR:
        return align(first, second)
    turned, matrix = first.turned(int(errors.argmin()))
    found = (align if errors.min() < _CODES_BEAR else align_at_any_angle)(turned, second)
    return found.after(matrix) if found else None


def align_at_any_angle(first: Landmarks, second: Landmarks) -> Alignment | None:
    """`None` unless a good share of all the landmarks in the overlap then coincide."""
    ours, theirs = constellations(first), constellations(second)
    _, here, there = np.intersect1d(ours.keys, theirs.keys, return_indices=True)
    if len(here) < _MIN_SHAPES:
        return None
    tolerance = TOLERANCE_STEPS * first.step_um
    start, end = ours.ends[here].reshape(-1, 2), theirs.ends[there].reshape(-1, 2)
    for _ in range(2):  # from the shapes, and then from every landmark that they bring together
        matrix, _ = cv2.estimateAffinePartial2D(start, end, ransacReprojThreshold=tolerance)
        if matrix is None or not 1 / _MAX_ZOOM < np.hypot(*matrix[:, 0]) < _MAX_ZOOM:
            return None
        here, there = pair_up(transform(first.points, matrix), second.points, tolerance)
        if len(here) < _MIN_AGREEING:
            return None
        start, end = first.points[here], second.points[there]
    weight = first.strengths[here].sum(dtype=float)
    if weight < _MIN_SHARE * overlap_weights(first, second, matrix)[0]:
        return None
    still = bool(np.abs(end - start).max() <= 2 * tolerance)
    return Alignment(matrix, start.mean(axis=0, dtype=float), matrix[:, :2], len(here), still)
