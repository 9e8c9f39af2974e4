"""Cuts the square pictures that the classifiers look at."""

import cv2
import numpy as np

from calibration.arrays import Floats, Pixels
from edge_app.vision.working import GLASS, resample, white_level, whiten

PATCH_PX = 70

Point = tuple[float, float]

_STANDARD_SPREAD = 36.0  # grey levels: a nucleus four deviations below the mean is not clipped
_STANDARD_MEAN = 165.0
_MIN_SPREAD = 6.0  # added, so that the noise on bare glass is not blown up


def cut(image: Pixels, centres: Floats, side_px: int = PATCH_PX) -> Pixels:
    """A patch around each (x, y) of a corrected image. Beyond its edge lies bare glass."""
    patches = np.full((len(centres), side_px, side_px, 3), GLASS, np.uint8)
    corners = np.floor(centres + 1 - side_px / 2).astype(int).tolist()
    for patch, (left, top) in zip(patches, corners, strict=True):
        x, y = max(left, 0), max(top, 0)
        part = image[y : max(top + side_px, 0), x : max(left + side_px, 0)]
        patch[y - top : y - top + part.shape[0], x - left : x - left + part.shape[1]] = part
    return patches


def whole(rgb: Pixels, side_px: int) -> Pixels:
    """The whole image as one patch, whatever its size and shape."""
    shrinking = min(rgb.shape[:2]) > side_px
    method = cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR
    return cv2.resize(rgb, (side_px, side_px), interpolation=method)


def around(rgb: Pixels, point: Point | None, shrink: float, side_px: int) -> Pixels:
    """A patch of the image made `shrink` times smaller and corrected to its own white."""
    image, zoom = resample(rgb, shrink)
    middle = np.array(image.shape[1::-1]) / 2
    centre = middle if point is None else (np.array(point) + 0.5) / zoom
    return np.asarray(cut(whiten(image, white_level(image)), centre[None] - 0.5, side_px)[0])


def standardise(patches: Pixels) -> Pixels:
    """Gives every patch the same brightness and contrast, which differ between laboratories."""
    result = np.empty_like(patches)
    for patch, out in zip(patches, result, strict=True):
        mean, spread = cv2.meanStdDev(patch.reshape(len(patch), -1))
        gain = _STANDARD_SPREAD / (spread.item() + _MIN_SPREAD)
        cv2.addWeighted(patch, gain, patch, 0, _STANDARD_MEAN - gain * mean.item(), dst=out)
    return result


def turn(patches: Pixels, *, way: int) -> Pixels:
    """One of the eight ways to lay a square down, from 0 to 7. A cell has no up or left."""
    result = np.empty_like(patches)
    for patch, out in zip(patches, result, strict=True):
        source = cv2.transpose(patch) if way % 2 else patch
        flip = (None, 1, -1, 0)[way // 2]
        out[:] = source if flip is None else cv2.flip(source, flip)
    return result
