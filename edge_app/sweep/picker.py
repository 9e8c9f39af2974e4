"""Picks the few frames of a sweep that need analysing, so that no new ground slips past."""

from dataclasses import dataclass

import numpy as np

from calibration.arrays import Integers, Mask
from edge_app.capture.source import Frame
from edge_app.slide.squares import SQUARE_UM
from edge_app.tracking.tracker import Tracked

# Shares of a view.
MIN_NEW = 0.01
MIN_OVERLAP = 0.45  # a frame later, there is still enough to align on
_MAX_SLIPPED = 0.03  # less is the sliver that a trembling hand shows along the edge
_SLIP_WEIGHT = 8


@dataclass(frozen=True, slots=True)
class Candidate:
    """A frame that may be picked."""

    frame: Frame
    tracked: Tracked

    @property
    def track(self) -> int:
        return self.tracked.track


def corner_square(tracked: Tracked) -> Integers:
    """The row and column of a frame's corner, on its track."""
    return np.asarray(np.rint(tracked.position_um[::-1] / SQUARE_UM), np.intp)


class Picker:
    """Waits while new ground gathers, and holds the frame that shows it best.

    That frame is due when the ground starts to leave the view, as at a turn. On a straight run the
    present frame is due once it has moved on by about half a view.
    """

    def __init__(self) -> None:
        self._start: Candidate | None = None
        self._pending: Mask = np.zeros((0, 0), np.bool_)  # three views wide, around the start
        self._held: Candidate | None = None
        self._held_worth = 0.0

    def flush(self) -> list[Candidate]:
        """The held frame, if it shows enough. The next frame offered will be due at once."""
        held, self._held, self._start = self._held, None, None
        return [held] if held else []

    def release(self, visible: Mask) -> list[Candidate]:
        """The held frame, from which the next half view is measured."""
        released = self.flush()
        for candidate in released:
            self.restart(candidate, visible)
        return released

    def has_moved_on(self, candidate: Candidate, visible: Mask) -> bool:
        start = self._start
        if not start or start.track != candidate.track:
            return True
        extent = np.array([visible.any(axis=1).sum(), visible.any(axis=0).sum()])
        moved = corner_square(candidate.tracked) - corner_square(start.tracked)
        overlap = (1 - np.abs(moved) / extent).clip(0).prod()
        return bool(overlap < MIN_OVERLAP)

    def slipping(self, candidate: Candidate, visible: Mask) -> bool:
        """Whether moving to this frame would leave too much pending ground behind."""
        return self._held is not None and self._slipped(candidate, visible) > _MAX_SLIPPED

    def restart(self, candidate: Candidate, visible: Mask) -> None:
        self._start, self._held, self._held_worth = candidate, None, MIN_NEW
        self._pending = np.zeros(np.multiply(visible.shape, 3), np.bool_)

    def consider(self, candidate: Candidate, visible: Mask, new: Mask) -> None:
        """For a frame that has not yet moved on."""
        self._window(candidate, new.shape)[:] |= new
        worth = new.sum() / visible.sum() - _SLIP_WEIGHT * self._slipped(candidate, visible)
        if worth > self._held_worth:
            self._held, self._held_worth = candidate, float(worth)

    def _slipped(self, candidate: Candidate, visible: Mask) -> float:
        window = self._window(candidate, visible.shape)
        kept = (window & visible).sum() if window.shape == visible.shape else 0
        return float((self._pending.sum() - kept) / visible.sum())

    def _window(self, candidate: Candidate, shape: tuple[int, ...]) -> Mask:
        if not self._start or self._start.track != candidate.track:
            return self._pending[:0]
        top, left = corner_square(candidate.tracked) - corner_square(self._start.tracked) + shape
        if min(top, left) < 0:
            return self._pending[:0]
        return self._pending[top : top + shape[0], left : left + shape[1]]
