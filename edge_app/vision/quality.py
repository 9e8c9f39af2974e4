"""Judges whether a frame, and each square of it, can be analysed."""

from dataclasses import dataclass

import cv2
import numpy as np

from calibration.arrays import Floats, Mask, Pixels
from edge_app.field import Ground, Rejection
from edge_app.vision.working import GLASS, UM_PER_PX, Working, halve, prepare

MAX_BLUR_UM = 1.72

_SQUARE_PX = 16  # at half the working resolution: 20 µm
_SPAN_PX = 6  # 7 µm: wide enough to take in the whole of a blurred edge
_MIN_WHITE = 40
_CLIPPED = 254
_MIN_CONTRAST = 22  # grey levels across an edge that is more than the texture of bare glass
_MIN_BLOTCH = 6  # grey levels by which a smudge stands out from even lighting
_MAX_NOISE = 8.5
_MAX_LOCAL_BLUR_UM = 1.85  # a little more than for a frame, as the measure of a part is noisier
_MAX_TYPICAL_BLUR_UM = 2.4  # of the median square, which is under 2 in real sharp fields
_TELLING_SQUARES = 40  # around a lone cell, most hold only the foot of an edge
_NEIGHBOURHOOD = (5, 5)
_WASHED_OUT_ABOVE = 0.6 * GLASS
_OBSCURED_BELOW = 0.1 * GLASS
_GLASS_ABOVE = 0.6 * GLASS


@dataclass(frozen=True)
class Quality:
    rejection: Rejection | None
    ground: Pixels
    blur_um: float = 0.0


def judge(frame: Working) -> Quality:
    if min(frame.image.shape[:2]) < 2 * (_SQUARE_PX + _SPAN_PX):
        return rejected(Rejection.TOO_SMALL)
    if frame.white.max() < _MIN_WHITE:
        return rejected(Rejection.TOO_DARK)
    green = halve(cv2.extractChannel(frame.image, 1))
    noise = _noise(green)
    steepness, contrast = _edges(green, 1), _edges(green, _SPAN_PX)
    edged = contrast.max(axis=2) > _MIN_CONTRAST + 5 * noise
    if frame.white.min() >= _CLIPPED and green.min() > _WASHED_OUT_ABOVE:
        return rejected(Rejection.OVEREXPOSED)
    rows, columns = (_SQUARE_PX * count for count in edged.shape)
    brightness = cv2.resize(green[:rows, :columns], edged.shape[::-1], interpolation=cv2.INTER_AREA)
    smudged = _smudges(brightness, edged)
    if noise > _MAX_NOISE and edged.mean() < 0.1:
        return rejected(Rejection.NOISY)
    if not edged.any():
        blank = Quality(Rejection.BLANK, np.full((1, 1), Ground.GLASS, np.uint8))
        return rejected(Rejection.BLURRED, 2 * MAX_BLUR_UM) if smudged.any() else blank

    # Noise makes any edge look steep.
    steepness = np.maximum(steepness - 2 * noise, 0.25 * steepness) * edged[..., None]
    contrast = (contrast - noise).clip(0) * edged[..., None]
    blur = float(_blur_um(steepness.sum(axis=(0, 1)), contrast.sum(axis=(0, 1))))
    if blur > MAX_BLUR_UM:
        return rejected(Rejection.BLURRED, blur)
    # A few sharp specks of dust outweigh the faint edges of a field that is far out of focus.
    typical = float(np.median(_blur_um(steepness[edged], contrast[edged])))
    if typical > _MAX_TYPICAL_BLUR_UM and edged.sum() >= _TELLING_SQUARES:
        return rejected(Rejection.BLURRED, typical)
    nearby = _blur_um(*(cv2.blur(edges, _NEIGHBOURHOOD) for edges in (steepness, contrast)))
    ground = np.select(
        [
            brightness < _OBSCURED_BELOW,
            smudged | (nearby > _MAX_LOCAL_BLUR_UM),
            ~edged & (brightness > _GLASS_ABOVE),
        ],
        [Ground.OBSCURED, Ground.UNUSABLE, Ground.GLASS],
        Ground.ANALYSED,
    )
    return Quality(None, ground.astype(np.uint8), blur)


def blur_um(rgb: Pixels, um_per_px: float) -> float:
    """Of an uncorrected image or a part of one; 0 if it shows nothing to judge by."""
    return judge(prepare(rgb, um_per_px)).blur_um


def rejected(reason: Rejection, blur: float = 0.0) -> Quality:
    return Quality(reason, np.full((1, 1), Ground.UNUSABLE, np.uint8), blur)


def _noise(grey: Pixels) -> float:
    """The noise's deviation, from the median response to a checkerboard filter."""
    rows, columns = (side // 4 for side in grey.shape)
    a, b, c, d = (grey[y::4, x::4][:rows, :columns].astype(np.int16) for y, x in np.ndindex(2, 2))
    response = np.sort(np.abs(a - b - c + d), axis=None, kind="stable")
    return float(response[len(response) // 2]) / 1.35


def _edges(grey: Pixels, span: int) -> Floats:
    """In each square, the largest difference between pixels `span` apart, in four directions.

    A moving stage smears along one direction only, and leaves the others sharp.
    """
    rows, columns = ((side - _SPAN_PX) // _SQUARE_PX for side in grey.shape)
    height, width = rows * _SQUARE_PX, columns * _SQUARE_PX
    slant = round(span / 2**0.5)
    pairs = (0, 0, 0, span), (0, 0, span, 0), (0, 0, slant, slant), (0, slant, slant, 0)
    changes = [
        cv2.absdiff(grey[y:, x:][:height, :width], grey[v:, u:][:height, :width])
        for y, x, v, u in pairs
    ]
    strips = np.stack([change.reshape(rows, _SQUARE_PX, width).max(axis=1) for change in changes])
    # Transposed, since NumPy is slow to reduce along a short last axis.
    squares = np.ascontiguousarray(strips.T).reshape(columns, _SQUARE_PX, rows, -1).max(axis=1)
    return np.ascontiguousarray(squares.transpose(1, 0, 2), np.float32)


def _blur_um(steepness: Floats, contrast: Floats) -> Floats:
    """A step blurred by σ is at most 1 / (σ √2π) of its height steep. The worst way counts."""
    sigma_px = contrast / np.maximum(steepness, 1e-3) * (1, 1, 1.3, 1.3) / np.sqrt(2 * np.pi)
    return np.asarray(sigma_px.max(axis=-1) * 2 * UM_PER_PX)


def _smudges(brightness: Pixels, edged: Mask) -> Mask:
    """Darker than their surroundings with no edge near: cells far out of focus, not bare glass."""
    level = brightness.astype(np.float32)
    dip = cv2.blur(level, _NEIGHBOURHOOD, borderType=cv2.BORDER_REPLICATE) - level
    dip[[0, -1]], dip[:, [0, -1]] = 0, 0  # vignetting darkens the rim
    near_edge = cv2.dilate(edged.view(np.uint8), np.ones(_NEIGHBOURHOOD, np.uint8))
    return np.asarray((dip > _MIN_BLOTCH) & (near_edge == 0))
