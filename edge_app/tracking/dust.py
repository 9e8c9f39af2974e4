"""Dust on the camera: dark spots that keep their place in the picture while the ground changes."""

import numpy as np

from calibration.arrays import Floats, Mask
from edge_app.tracking.alignment import pair_up
from edge_app.tracking.landmarks import Landmarks

_SIGHTINGS = 4  # in a row; by chance, a spot of the ground repeats in one view of a hundred
_MAX_CREDIT = 12
_FADING = 0.05  # cells often hide a speck, so one that is known is forgotten slowly
_REACH_UM = 5.0


class Dust:
    """The one filter for it: a speck is no landmark, no cell and no sign of deposit."""

    def __init__(self) -> None:
        self._spots = np.empty((0, 2), np.float32)
        self._credit = np.empty(0)

    @property
    def specks_um(self) -> Floats:
        return np.asarray(self._spots[self._credit >= _SIGHTINGS])

    def learn(self, landmarks: Landmarks) -> None:
        """From a picture of other ground than the last one that was given."""
        ours, known = pair_up(landmarks.points, self._spots, landmarks.step_um)
        credit = np.where(self._credit - _FADING >= _SIGHTINGS - 1, self._credit - _FADING, 0)
        credit[known] = np.minimum(self._credit[known] + 1, _MAX_CREDIT)
        fresh = np.delete(landmarks.points, ours, axis=0)
        self._spots = np.vstack([self._spots[credit > 0], fresh])
        self._credit = np.concatenate([credit[credit > 0], np.ones(len(fresh))])

    def learn_from_photo(self, landmarks: Landmarks) -> None:
        """A photo shows other ground unless most of its spots stand where they stood before."""
        if 2 * len(pair_up(landmarks.points, self._spots, landmarks.step_um)[0]) < len(landmarks):
            self.learn(landmarks)

    def covers(self, points_um: Floats) -> Mask:
        distances = np.linalg.norm(points_um[:, None] - self.specks_um, axis=2)
        return np.asarray((distances < _REACH_UM).any(axis=1))

    def removed_from(self, landmarks: Landmarks) -> Landmarks:
        """On bare glass, specks would pass for a stage at rest."""
        return landmarks.only(~self.covers(landmarks.points))
