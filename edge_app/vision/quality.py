"""Judges whether a frame, and each square of it, can be analysed."""

from dataclasses import dataclass

import cv2
import numpy as np

from calibration.arrays import Floats, Pixels
from edge_app.field import Ground, Rejection
from edge_app.vision.working import GLASS, UM_PER_PX, Working, halve

_SQUARE_PX = 16  # at half the working resolution: 20 µm
_SPAN_PX = 6  # 7 µm: wide enough to take in the whole of a blurred edge
_MIN_WHITE = 40
_MIN_CONTRAST = 22  # grey levels across an edge that is more than the texture of bare glass
_MAX_NOISE = 14.0
_MAX_BLUR_UM = 1.7
_OBSCURED_BELOW = 0.1 * GLASS
_GLASS_ABOVE = 0.6 * GLASS


@dataclass(frozen=True)
class Verdict:
    rejection: Rejection | None
    ground: Pixels
    blur_um: float = 0.0


def judge(frame: Working) -> Verdict:
    if min(frame.image.shape[:2]) < 2 * (_SQUARE_PX + _SPAN_PX):
        return _rejected(Rejection.TOO_SMALL)
    if frame.white.max() < _MIN_WHITE:
        return _rejected(Rejection.TOO_DARK)
    green = halve(cv2.extractChannel(frame.image, 1))
    noise = _noise(green)
    if noise > _MAX_NOISE:
        return _rejected(Rejection.NOISY)

    steepness, contrast = _edges(green, 1), _edges(green, _SPAN_PX)
    edged = contrast.max(axis=2) > _MIN_CONTRAST + 5 * noise
    brightness = cv2.resize(green, edged.shape[::-1], interpolation=cv2.INTER_AREA)
    if not edged.any():
        return Verdict(Rejection.BLANK, np.full((1, 1), Ground.GLASS, np.uint8))
    blur_um = float(_blur_um(steepness[edged].sum(axis=0), contrast[edged].sum(axis=0)))
    if blur_um > _MAX_BLUR_UM:
        return _rejected(Rejection.BLURRED, blur_um)
    ground = np.select(
        [brightness < _OBSCURED_BELOW, ~edged & (brightness > _GLASS_ABOVE)],
        [Ground.OBSCURED, Ground.GLASS],
        Ground.ANALYSED,
    )
    return Verdict(None, ground.astype(np.uint8), blur_um)


def _rejected(reason: Rejection, blur_um: float = 0.0) -> Verdict:
    return Verdict(reason, np.full((1, 1), Ground.UNUSABLE, np.uint8), blur_um)


def _noise(grey: Pixels) -> float:
    """The noise's deviation, from the smoothest quarter of a checkerboard filter's response."""
    corners = [
        grey[y::4, x::4][: len(grey) // 4, : grey.shape[1] // 4] for y in (0, 1) for x in (0, 1)
    ]
    a, b, c, d = (corner.astype(np.float32) for corner in corners)
    return float(np.median(np.abs(a - b - c + d))) / 1.35


def _edges(grey: Pixels, span: int) -> Floats:
    """In each square, the largest difference between pixels `span` apart: across, and down."""
    rows, columns = ((side - _SPAN_PX) // _SQUARE_PX for side in grey.shape)
    height, width = rows * _SQUARE_PX, columns * _SQUARE_PX
    largest = []
    for y, x in ((0, span), (span, 0)):
        change = cv2.absdiff(grey[:height, :width], grey[y : y + height, x : x + width])
        strips = change.reshape(rows, _SQUARE_PX, width).max(axis=1)
        largest.append(strips.reshape(rows, columns, _SQUARE_PX).max(axis=2))
    return np.dstack(largest).astype(np.float32)


def _blur_um(steepness: Floats, contrast: Floats) -> Floats:
    """A step blurred by σ is at most 1 / (σ √2π) of its height steep. The worse direction counts."""
    sigma_px = (contrast / np.maximum(steepness, 1)).max(axis=-1) / np.sqrt(2 * np.pi)
    return np.asarray(sigma_px * 2 * UM_PER_PX)
