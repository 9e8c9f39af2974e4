"""Gives all views of a piece the same glass, so that no seam shows as a step in brightness."""

from collections.abc import Mapping
from typing import NamedTuple

import cv2
import numpy as np

from calibration.arrays import Floats, Pixels
from edge_app.vision.working import GLASS

_COLUMNS, _ROWS, _SAMPLES = 8, 6, 16
_MIN_VIEWS = 8  # with fewer, what lies on the slide could pass for uneven light
_EVEN = 0.96
_FLICKER = 0.05  # a view that is darker than its piece by more is full of cells, or was dark
_MIN_WHITE = 60


class Lighting(NamedTuple):
    white: Floats
    """The colour of the view's glass, where it is brightest."""
    shading: Floats | None
    """How the light falls off across the view, as the weights of `_terms`; `None` if it is even."""

    def evened(self, bgr: Pixels) -> Pixels:
        gain = GLASS / np.maximum(self.white, _MIN_WHITE)
        if self.shading is None:
            return cv2.transform(bgr, np.diag(gain))
        light = (_terms(64, 48) @ self.shading).clip(0.5, 1).reshape(48, 64, 3) / gain
        scale = 255 / light.max()
        divisor = cv2.resize((light * scale).round().astype(np.uint8), bgr.shape[1::-1])
        return cv2.divide(bgr, divisor, scale=scale)


def glass_grid(picture: Pixels) -> Pixels:
    """The brightest colour in each of a few blocks."""
    size = (_COLUMNS * _SAMPLES, _ROWS * _SAMPLES)
    samples = cv2.resize(picture, size).reshape(_ROWS, _SAMPLES, _COLUMNS, _SAMPLES, 3)
    blocks = samples.transpose(0, 2, 4, 1, 3).reshape(_ROWS * _COLUMNS, 3, -1)
    return np.sort(blocks, kind="stable")[..., -_SAMPLES // 2]


def lighting_of(grids: Mapping[int, Pixels]) -> dict[int, Lighting]:
    """From the `glass_grid` of each view of one piece. Videos and photos have no flat field."""
    glass = np.array(list(grids.values()), float) + 0.5
    shading = None
    if len(glass) >= _MIN_VIEWS:
        usual = np.percentile(glass / glass.max(axis=1, keepdims=True), 75, axis=0)
        terms = _terms(_COLUMNS, _ROWS)
        weights = np.linalg.lstsq(terms, usual, rcond=None)[0]
        weights /= (terms @ weights).max(axis=0)
        if (terms @ weights).min() < _EVEN:
            shading = weights
            glass /= (terms @ weights).clip(0.5, 1)
    whites = np.percentile(glass, 90, axis=1)
    white = np.median(whites, axis=0)
    lamps = (whites / white).mean(axis=1).clip(1 - _FLICKER, 1 + _FLICKER)
    return {
        field: Lighting(white * lamp, shading) for field, lamp in zip(grids, lamps, strict=True)
    }


def _terms(columns: int, rows: int) -> Floats:
    """Those of a quadratic surface, at the centre of each block."""
    axes = ((np.arange(count) + 0.5) / count - 0.5 for count in (columns, rows))
    x, y = (axis.ravel() for axis in np.meshgrid(*axes))
    return np.column_stack([np.ones_like(x), x, y, x * x, x * y, y * y])
