"""Reads fields that were put together from crops, and are transparent where no crop shows."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from calibration.arrays import Pixels
from edge_app.capture.images import read_image

_GLASS = 245
_FADE_UM = 4.0


def has_gaps(path: Path) -> bool:
    with Image.open(path) as image:
        return image.mode == "RGBA" and not np.asarray(image.getchannel("A")).all()


def read_filled(path: Path, um_per_px: float) -> Pixels:
    """The colours at the rim of each gap fade into bare glass, as a thin cytoplasm would."""
    if not has_gaps(path):
        return read_image(path)
    with Image.open(path) as image:
        rgba = np.asarray(image, np.float32)
    rgb, shown = rgba[..., :3], rgba[..., 3:] / 255
    window = (2 * round(2 * _FADE_UM / um_per_px) + 1,) * 2
    spread = cv2.stackBlur(np.dstack([rgb * shown, shown]), window)
    colour, nearness = spread[..., :3] / np.maximum(spread[..., 3:], 1e-3), spread[..., 3:]
    filling = _GLASS + np.minimum(3 * nearness, 1) * (colour - _GLASS)
    return np.asarray((filling + shown * (rgb - filling)).clip(0, 255), np.uint8)
