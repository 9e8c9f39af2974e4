"""Corrects the drift: moves all views at once, so that the landmarks they share coincide.

Each view may be sheared and stretched as well, since a rolling shutter does that to a moving stage.
The misfit is then quadratic in the views' matrices, and is minimised by conjugate gradients.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from calibration.arrays import Floats, Integers

# How firmly a view keeps the shape and place that it starts with, counted in landmarks at its
# edge. A row of pixels is read at one moment, so only the direction down the view is distorted.
_FIRMNESS = np.array([1.0, 0.005, 1e-6])
_MAX_ROUNDS = 500  # what remains after these is a slight bend of the whole, which no seam shows
_SETTLED = 1e-7
_USUAL_STRETCH = 0.03  # more comes from the step to the next row, which always goes the same way


class Tie(NamedTuple):
    """What the landmarks that two views share say about them."""

    first: int
    second: int
    moments: Floats
    """6 × 6: the summed outer products of (x, y, 1) in the first and -(x, y, 1) in the second."""


def tie(first: int, second: int, ours: Floats, theirs: Floats, weight: float = 1.0) -> Tie:
    """The points are measured from each view's centre, in half its longer side."""
    ones = np.ones((len(ours), 1))
    rows = np.hstack([ours, ones, -theirs, -ones])
    return Tie(first, second, weight * rows.T @ rows)


def adjust(start: Floats, ties: Sequence[Tie]) -> Floats:
    """`start` has a 2 × 3 matrix for each view, which takes points as `tie` does."""
    if not ties:
        return start
    ends = np.array([(tie.first, tie.second) for tie in ties])
    moments = np.array([tie.moments for tie in ties])
    slots = (ends[..., None] * 6 + np.arange(6)).ravel()

    def pull(columns: Floats) -> Floats:
        forces = moments @ columns[ends].reshape(-1, 6, 2)
        return np.bincount(slots, forces.ravel(), columns.size).reshape(columns.shape)

    own = np.tile(np.diag(_FIRMNESS), (len(start), 1, 1))
    np.add.at(own, ends[:, 0], moments[:, :3, :3])
    np.add.at(own, ends[:, 1], moments[:, 3:, 3:])
    ease = np.linalg.inv(own)

    columns = start.transpose(0, 2, 1).copy()
    residual = -pull(columns)
    direction = ease @ residual
    left = np.vdot(residual, direction)
    for _ in range(_MAX_ROUNDS):
        if left <= _SETTLED * len(start):
            break
        response = pull(direction) + _FIRMNESS[:, None] * direction
        step = left / np.vdot(direction, response)
        columns += step * direction
        residual -= step * response
        eased = ease @ residual
        before, left = left, np.vdot(residual, eased)
        direction = eased + left / before * direction
    return columns.transpose(0, 2, 1)


def true_to_scale(adjusted: Floats, start: Floats, views: Integers) -> None:
    """Undoes, in place, the slight shrinking of a piece by which any misfit gets smaller."""
    change = adjusted[views, :, :2] @ np.linalg.inv(start[views, :, :2])
    scales = np.diagonal(change, axis1=1, axis2=2)
    usual = np.median(scales, axis=0)
    adjusted[views] /= scales.clip(usual - _USUAL_STRETCH, usual + _USUAL_STRETCH).mean(0)[:, None]
