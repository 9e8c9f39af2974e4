"""Picks the few frames of a sweep that need analysing, so that no new ground slips past."""

from dataclasses import dataclass

import numpy as np

from calibration.arrays import Integers, Mask
from edge_app.capture.source import Frame
from edge_app.slide.squares import SQUARE_UM
from edge_app.tracking.landmarks import Landmarks
from edge_app.tracking.tracker import Pose

# Shares of a view.
MIN_NEW = 0.01
_MIN_OVERLAP = 0.45  # a frame later, there is still enough to align on
_MAX_SLIPPED = 0.03  # less is the sliver that a trembling hand shows along the edge
_SLIP_WEIGHT = 8


@dataclass(frozen=True, slots=True)
class Shot:
    frame: Frame
    landmarks: Landmarks
    pose: Pose

    @property
    def square(self) -> Integers:
        """The row and column of its corner, on its track."""
        return np.asarray(np.rint(self.pose.position_um[::-1] / SQUARE_UM), np.intp)


class Picker:
    """Waits while new ground gathers, and holds the frame that shows it best.

    That frame is due when the ground starts to leave the view, as at a turn. On a straight run the
    present frame is due once it has moved on by about half a view.
    """

    def __init__(self) -> None:
        self._start: Shot | None = None
        self._pending: Mask = np.zeros((0, 0), np.bool_)  # three views wide, around the start
        self._held: Shot | None = None
        self._held_worth = 0.0

    def flush(self) -> list[Shot]:
        """The held frame, if it shows enough. The next frame offered will be due at once."""
        held, self._held, self._start = self._held, None, None
        return [held] if held else []

    def release(self, visible: Mask) -> list[Shot]:
        """The held frame, from which the next half view is measured."""
        shots = self.flush()
        for shot in shots:
            self.restart(shot, visible)
        return shots

    def has_moved_on(self, shot: Shot, visible: Mask) -> bool:
        start = self._start
        if not start or start.pose.track != shot.pose.track:
            return True
        extent = np.array([visible.any(axis=1).sum(), visible.any(axis=0).sum()])
        overlap = (1 - np.abs(shot.square - start.square) / extent).clip(0).prod()
        return bool(overlap < _MIN_OVERLAP)

    def slipping(self, shot: Shot, visible: Mask) -> bool:
        """Whether moving to this frame would leave too much pending ground behind."""
        return self._held is not None and self._slipped(shot, visible) > _MAX_SLIPPED

    def restart(self, shot: Shot, visible: Mask) -> None:
        self._start, self._held, self._held_worth = shot, None, MIN_NEW
        self._pending = np.zeros(np.multiply(visible.shape, 3), np.bool_)

    def consider(self, shot: Shot, visible: Mask, new: Mask) -> None:
        """For a frame that has not yet moved on."""
        self._window(shot, new.shape)[:] |= new
        worth = new.sum() / visible.sum() - _SLIP_WEIGHT * self._slipped(shot, visible)
        if worth > self._held_worth:
            self._held, self._held_worth = shot, float(worth)

    def _slipped(self, shot: Shot, visible: Mask) -> float:
        window = self._window(shot, visible.shape)
        kept = (window & visible).sum() if window.shape == visible.shape else 0
        return float((self._pending.sum() - kept) / visible.sum())

    def _window(self, shot: Shot, shape: tuple[int, ...]) -> Mask:
        if not self._start or self._start.pose.track != shot.pose.track:
            return self._pending[:0]
        top, left = shot.square - self._start.square + shape
        return self._pending[top : top + shape[0], left : left + shape[1]]
