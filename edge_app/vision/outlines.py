"""Outlines a nucleus by its radius along each of a fan of rays."""

from dataclasses import dataclass

import cv2
import numpy as np

from calibration.arrays import Floats, Pixels
from edge_app.inference.network import Network
from edge_app.vision.patches import standardise
from edge_app.vision.working import UM_PER_PX

RAYS = 16
STEPS = 24
"""Working pixels along each ray: 15 µm, the radius of the largest nuclei."""
WRAP = 3
"""Rays repeated at either end, so that convolutions close the circle."""

_ANGLES = np.arange(-WRAP, RAYS + WRAP) * 2 * np.pi / RAYS
_FAN = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]).astype(np.float32)
_OFFSETS = _FAN[:, None] * np.arange(STEPS, dtype=np.float32)[:, None]
DIRECTIONS = _FAN[WRAP:-WRAP]

_SECTOR = np.sin(2 * np.pi / RAYS) / 2


@dataclass(frozen=True)
class Outlines:
    corners: Floats
    """Nuclei × rays × (x, y), in working pixels."""
    area_um2: Floats


def unroll(image: Pixels, centres: Floats) -> Pixels:
    """The neighbourhood of each centre as rays × steps."""
    places = centres.astype(np.float32)[:, None, None] + _OFFSETS
    flat = places.reshape(len(centres), -1, 2)
    rays = cv2.remap(image, flat, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(rays.reshape(*places.shape[:3], 3))


def outline(outliner: Network, image: Pixels, centres: Floats) -> Outlines:
    radii = np.maximum(outliner(standardise(unroll(image, centres))).reshape(-1, RAYS), 1)
    area_um2 = _SECTOR * (radii * np.roll(radii, 1, axis=1)).sum(axis=1) * UM_PER_PX**2
    return Outlines(centres[:, None] + radii[..., None] * DIRECTIONS, area_um2)
