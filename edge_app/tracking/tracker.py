"""Follows the stage from one frame to the next."""

from dataclasses import dataclass

import numpy as np

from calibration.arrays import Floats, Integers
from edge_app.tracking.alignment import align
from edge_app.tracking.landmarks import Landmarks

_MAX_MISSES = 5  # frames for which the last good one is still tried, as after a knock
_DUST_SIGHTINGS = 3
_DUST_STEPS = 4
_DUST_FADING = 0.999  # dust that was blown away is forgotten within a minute


@dataclass(frozen=True, slots=True)
class Pose:
    track: int
    """Positions compare only within a track. Losing the ground starts a new one."""
    position_um: Floats
    followed: bool
    """Whether the frame matched an earlier one."""


class Tracker:
    def __init__(self) -> None:
        self._tracks = 0
        self._recent: list[tuple[Landmarks, Pose]] = []
        self._misses = 0
        self._dust = np.zeros((0, 0), np.float32)

    def without_dust(self, landmarks: Landmarks) -> Landmarks:
        """Drops the spots that stayed put while the ground moved: on bare glass they would
        pass for a stage at rest."""
        shape = tuple(int(side / landmarks.step_um / _DUST_STEPS) + 1 for side in landmarks.size_um)
        if self._dust.shape != shape:
            self._dust = np.zeros(shape, np.float32)
        return landmarks.only(self._dust[_squares(landmarks.points, landmarks)] < 1)

    def forget(self) -> None:
        self._recent = []

    def follow(self, landmarks: Landmarks) -> Pose:
        for earlier, pose in self._recent:
            if alignment := align(landmarks, earlier):
                self._dust *= _DUST_FADING
                self._dust[_squares(alignment.dust, landmarks)] += 1.2 / _DUST_SIGHTINGS
                pose = Pose(pose.track, pose.position_um + alignment.shift, followed=True)
                self._recent, self._misses = [(landmarks, pose)], 0
                return pose
        self._tracks += 1
        self._misses += 1
        pose = Pose(self._tracks, np.zeros(2), followed=False)
        last_good = [entry for entry in self._recent if entry[1].followed]
        self._recent = [*(last_good if self._misses <= _MAX_MISSES else []), (landmarks, pose)]
        return pose


def _squares(points_um: Floats, landmarks: Landmarks) -> tuple[Integers, ...]:
    return tuple((points_um / (landmarks.step_um * _DUST_STEPS)).astype(np.intp).T)
