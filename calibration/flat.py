"""Evens out the lamp, its colour and the dust on the camera, from pictures of an empty view."""

from collections.abc import Sequence

import cv2
import numpy as np

from calibration.arrays import Floats, Pixels
from calibration.profile import CalibrationError

_REDUCTION = 4  # dust is out of focus, so it survives; noise does not
_WHITE = 225  # bare glass after correction, with room for a flickering lamp
_MIN_LEVEL = 80
_MIN_LIT = 0.4  # of the brightest glass: anything darker is the eyepiece's rim, or thick dust
_MAX_CLIPPED = 0.02
_MAX_SPOTTED = 0.01
_DIM = 0.75  # in picture values; under a camera's gamma that is about half the light


def measure_flat(frames: Sequence[Pixels]) -> Pixels:
    """The empty view, reduced, and 0 wherever nothing can be seen.

    The median of the frames is taken, so specks on the glass vanish if the stage was moving.
    """
    if len({frame.shape for frame in frames}) != 1:
        raise CalibrationError("the pictures of the empty view must all have one size")
    if min(frames[0].shape[:2]) < 16 * _REDUCTION:
        raise CalibrationError("the picture of the empty view is too small")
    size = _reduced(frames[0])[::-1]
    reduced = [cv2.resize(frame, size, interpolation=cv2.INTER_AREA) for frame in frames]
    flat = np.median(reduced, axis=0).round().astype(np.uint8)
    grey = cv2.cvtColor(flat, cv2.COLOR_RGB2GRAY)
    level = np.percentile(grey, 95)
    if level < _MIN_LEVEL:
        raise CalibrationError("the empty view is too dark: turn the lamp up")

    lit = (grey > _MIN_LIT * level).astype(np.uint8)
    rim = max(size) // 60 | 1  # an eyepiece's edge is soft, and shifts a little
    visible = cv2.erode(lit, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (rim, rim))) > 0
    spotted = grey < 0.9 * cv2.medianBlur(grey, max(size) // 8 | 1)
    if visible.mean() < 0.15 or spotted[visible].mean() > _MAX_SPOTTED:
        raise CalibrationError("the view is not empty: move to bare glass, or clean the optics")
    if (flat[visible].max(axis=1) >= 254).mean() > _MAX_CLIPPED:
        raise CalibrationError("the empty view is overexposed: turn the lamp down")
    return np.asarray(np.maximum(flat, 1) * visible[..., None])


class FlatField:
    """A measured flat, ready for frames of the size that it was measured at."""

    def __init__(self, flat: Pixels) -> None:
        self._flat = flat
        self.visible = flat[..., 0] > 0
        self._full: tuple[Pixels, Pixels] | None = None

    def fits(self, rgb: Pixels) -> bool:
        return _reduced(rgb) == self._flat.shape[:2]

    def correct(self, rgb: Pixels) -> Pixels:
        """Each channel over the empty view's. What cannot be seen becomes bare glass."""
        if self._full is None or self._full[0].shape != rgb.shape:
            self._full = self._enlarged(rgb.shape[1], rgb.shape[0])
        flat, hidden = self._full
        corrected = cv2.divide(rgb, flat, scale=_WHITE)
        if not self.visible.all():
            glass = np.append(_WHITE * self._lamp(rgb), 0)
            cv2.add(corrected, glass, dst=corrected, mask=hidden)  # dividing by 0 left it black
        return corrected

    def is_dim(self, rgb: Pixels) -> bool:
        return bool(self._lamp(rgb).mean() < _DIM)

    def _lamp(self, rgb: Pixels) -> Floats:
        """The brightness of the glass in each channel, as a share of the calibrated one."""
        step = 6
        flat, visible = self._flat[::step, ::step], self.visible[::step, ::step]
        samples = rgb[2 :: step * _REDUCTION, 2 :: step * _REDUCTION][: len(flat), : flat.shape[1]]
        return np.asarray(np.percentile(samples[visible] / flat[visible], 97, axis=0))

    def _enlarged(self, width: int, height: int) -> tuple[Pixels, Pixels]:
        flat = cv2.resize(self._flat, (width, height))
        hidden = cv2.resize(255 * (~self.visible).astype(np.uint8), (width, height))
        flat[hidden > 0] = 0
        return flat, hidden


def _reduced(rgb: Pixels) -> tuple[int, int]:
    return rgb.shape[0] // _REDUCTION, rgb.shape[1] // _REDUCTION
