"""Brings a frame to the one scale and the one white that the networks know."""

from dataclasses import dataclass

import cv2
import numpy as np

from calibration.arrays import Floats, Pixels
from edge_app.errors import InputError

UM_PER_PX = 0.62
"""That of the reference optics, so the device's own frames need no resampling."""

MIN_UM_PER_PX = 0.02
MAX_UM_PER_PX = 1.6
MAX_AREA_MM2 = 25  # 65 megapixels at the working scale
MAX_SIDE_MM = 20  # OpenCV samples images of under 32,767 pixels a side

GLASS = 240
"""Bare glass after correction: short of 255, so that brighter spots and noise are not clipped."""

_WHITE_SAMPLES = 4000
_WHITE_PERCENTILE = 98  # even a dense smear shows this much glass


@dataclass(frozen=True)
class Working:
    """A corrected frame, and the way back to the pixels it came from."""

    image: Pixels
    white: Floats
    """The colour of the glass before correction."""
    zoom: Floats
    """Source pixels per working pixel, along x and y."""

    def to_source(self, points: Floats) -> Floats:
        return np.asarray((points + 0.5) * self.zoom - 0.5)


def prepare(rgb: Pixels, um_per_px: float) -> Working:
    if not MIN_UM_PER_PX <= um_per_px <= MAX_UM_PER_PX:
        raise InputError(
            f"{um_per_px} µm per pixel is outside {MIN_UM_PER_PX} to {MAX_UM_PER_PX}, "
            "the range in which nuclei can be judged"
        )
    if rgb.shape[0] * rgb.shape[1] * um_per_px**2 > MAX_AREA_MM2 * 1e6:
        raise InputError(f"one image may show {MAX_AREA_MM2} mm² at most: split it into parts")
    if max(rgb.shape[:2]) * um_per_px > MAX_SIDE_MM * 1e3:
        raise InputError(f"one image may be {MAX_SIDE_MM} mm long at most: split it into parts")
    image, zoom = resample(rgb, UM_PER_PX / um_per_px)
    white = white_level(image)
    return Working(whiten(image, white), white, zoom)


def resample(image: Pixels, shrink: float) -> tuple[Pixels, Floats]:
    """The image `shrink` times smaller, and the exact factors along x and y.

    Halving and then interpolating is ten times faster than averaging over a fractional area.
    """
    halved = 1
    while shrink / halved >= 2 and min(image.shape[:2]) >= 2:
        image, halved = halve(image), halved * 2
    before = np.array(image.shape[1::-1])
    after = np.maximum(np.rint(before * halved / shrink), 1).astype(int)
    if (after != before).any():
        image = cv2.resize(image, after.tolist(), interpolation=cv2.INTER_LINEAR)
    return image, halved * before / after


def halve(image: Pixels) -> Pixels:
    """Averages 2×2 blocks; an odd last row or column is dropped."""
    height, width = image.shape[0] // 2, image.shape[1] // 2
    even = image[: 2 * height, : 2 * width]
    return cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA)


def white_level(image: Pixels) -> Floats:
    """The colour of bare glass, taken as the brightest few pixels in each channel."""
    step = max(1, round((image.shape[0] * image.shape[1] / _WHITE_SAMPLES) ** 0.5))
    samples = image[::step, ::step].reshape(-1, 3).T
    rank = (samples.shape[1] - 1) * _WHITE_PERCENTILE // 100
    return np.sort(samples, kind="stable")[:, rank].astype(np.float32)


def whiten(image: Pixels, white: Floats) -> Pixels:
    return cv2.transform(image, np.diag(GLASS / np.maximum(white, 1)))


def on_glass(image: Pixels, top: int, bottom: int, left: int, right: int) -> Pixels:
    """Pads with bare glass: mirroring would invent nuclei, and smearing would invent cytoplasm."""
    return cv2.copyMakeBorder(
        image, top, bottom, left, right, cv2.BORDER_CONSTANT, value=(GLASS,) * 3
    )
