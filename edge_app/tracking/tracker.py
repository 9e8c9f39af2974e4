"""Follows the stage from one frame to the next."""

from dataclasses import dataclass

import numpy as np

from calibration.arrays import Floats
from edge_app.tracking.alignment import Alignment, align
from edge_app.tracking.dust import Dust
from edge_app.tracking.landmarks import Landmarks

_MAX_MISSES = 5  # frames for which the last good one is still tried, as after a knock
_OTHER_GROUND_UM = 25.0  # further than a nucleus is wide
_TELLING = 3  # landmarks that agree
_MAX_LONE_SHIFT = 0.4  # of the view


@dataclass(frozen=True, slots=True)
class Tracked:
    """Where a frame lies on its track, which is an unbroken run of frames."""

    track: int
    """Positions compare only within a track. Losing the ground starts a new one."""
    position_um: Floats
    followed: bool
    """Whether the frame matched an earlier one."""
    landmarks: Landmarks
    """Without the dust."""

    def distance_um(self, other: "Tracked | None") -> float:
        if other is None or other.track != self.track:
            return np.inf
        return float(np.hypot(*(self.position_um - other.position_um)))


class Tracker:
    def __init__(self, dust: Dust) -> None:
        self._dust = dust
        self._tracks = 0
        self._recent: list[Tracked] = []
        self._misses = 0
        self._learned_at: Tracked | None = None

    def forget(self) -> None:
        self._recent = []

    def follow(self, found: Landmarks) -> Tracked:
        landmarks = self._dust.removed_from(found)
        for earlier in self._recent:
            alignment = align(landmarks, earlier.landmarks, fewest=1)
            if alignment and _is_plausible(alignment, landmarks):
                position_um = earlier.position_um + alignment.shift
                tracked = Tracked(earlier.track, position_um, True, landmarks)
                self._recent, self._misses = [tracked], 0
                self._learn_dust(found, tracked)
                return tracked
        self._tracks += 1
        self._misses += 1
        tracked = Tracked(self._tracks, np.zeros(2), False, landmarks)
        last_good = [earlier for earlier in self._recent if earlier.followed]
        self._recent = [*(last_good if self._misses <= _MAX_MISSES else []), tracked]
        return tracked

    def _learn_dust(self, found: Landmarks, tracked: Tracked) -> None:
        """Only proven movement counts: a new track may well show the same cell at rest."""
        moved_um = tracked.distance_um(self._learned_at)
        if moved_um > _OTHER_GROUND_UM:
            self._learned_at = tracked
            if np.isfinite(moved_um):
                self._dust.learn(found)


def _is_plausible(alignment: Alignment, landmarks: Landmarks) -> bool:
    """Lone cells on bare glass look alike: one that enters the view is not the one that left it."""
    is_near = (np.abs(alignment.shift) < _MAX_LONE_SHIFT * np.array(landmarks.size_um)).all()
    return alignment.agreeing >= _TELLING or bool(is_near)
