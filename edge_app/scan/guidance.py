"""Leads the operator back to a finding. A hand-moved stage has no origin, so the ground tells."""

from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np

from calibration.arrays import Floats, Pixels
from edge_app.scan.layout import Layout
from edge_app.tracking.alignment import transform
from edge_app.tracking.landmarks import Landmarks, find_landmarks
from edge_app.tracking.view_index import ViewIndex

_MIN_AGREEING = 8  # fewer could be dust on the camera


@dataclass(frozen=True)
class Fix:
    """Where the ground in view lies."""

    piece: int
    to_view: Floats
    """2 × 3, from the scan's millimetres to micrometres from the middle of the view."""

    def way_um(self, piece: int, x_mm: float, y_mm: float) -> Floats | None:
        """To the right and down from the middle of the view. `None` to another piece."""
        return transform(np.array([x_mm, y_mm]), self.to_view) if piece == self.piece else None


class Guide:
    """Only reads, so nothing that it is shown can change a count."""

    def __init__(self, layout: Layout, by_field: Mapping[int, Landmarks]) -> None:
        self._layout, self._index = layout, ViewIndex()
        for field, landmarks in by_field.items():
            self._index.remember(field, landmarks)

    def locate(self, rgb: Pixels) -> Fix | None:
        """`None` unless the frame shows this slide, through the objective of its sweep."""
        um_per_px = self._layout.um_per_px
        landmarks = find_landmarks(rgb, um_per_px)
        for field, found in self._index.matches(landmarks):
            if found.agreeing >= _MIN_AGREEING:
                middle = np.array(landmarks.size_um) / 2
                probes = np.array([(0, 0), (100, 0), (0, 100)], np.float32)
                there = transform(middle + probes, found.matrix) / um_per_px
                return Fix(self._layout.piece_of(field), _rigid(self._layout.place(field, there)))
        return None


def _rigid(probes_mm: Floats) -> Floats:
    """From where the view's middle lies, and a step to its right and one down.

    Only the step along a row of pixels gives the direction: a moving view is sheared, and over
    centimetres that would lead astray.
    """
    middle, right, down = probes_mm
    across = (right - middle) / np.hypot(*(right - middle))
    square = across[::-1] * (-1, 1)
    axes = np.column_stack([across, square * np.sign(square @ (down - middle))]) / 1000
    return cv2.invertAffineTransform(np.column_stack([axes, middle]))
