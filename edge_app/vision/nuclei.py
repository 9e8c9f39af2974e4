"""Finds nuclei as the peaks of a learned heat map."""

from itertools import product

import cv2
import numpy as np

from calibration.arrays import Floats, Pixels
from edge_app.inference.network import Network
from edge_app.vision.working import halve, on_glass

SHRINK = 2
"""The detector sees, and answers at, half the working resolution."""

STRIDE = 8
"""The detector's sides are multiples of this."""

_TILE_PX = 1024  # a reference view is one tile
_HALO_PX = 64  # more than the detector sees to either side, so tiles agree with the whole
_OFF_CENTRE_PX = 8.0  # how far a nucleus usually lies from the middle of its cell's crop
_PEAK_WINDOW = np.ones((5, 5), np.uint8)  # nuclei are at least 3.7 µm apart


def heat_map(detector: Network, image: Pixels, tile_px: int = _TILE_PX) -> Floats:
    """Log-odds of "an epithelial nucleus is centred here" and "an abnormal one", per pixel."""
    small = halve(image)
    height, width = small.shape[:2]
    small = on_glass(small, 0, -height % STRIDE, 0, -width % STRIDE)
    heat = np.empty((*small.shape[:2], 2), np.float32)
    for top, left in product(range(0, height, tile_px), range(0, width, tile_px)):
        y, x = max(top - _HALO_PX, 0), max(left - _HALO_PX, 0)
        tile = small[y : top + tile_px + _HALO_PX, x : left + tile_px + _HALO_PX]
        found = detector(tile[None])[0, top - y :, left - x :][:tile_px, :tile_px]
        heat[top : top + tile_px, left : left + tile_px] = found
    # Smoothing breaks the ties between neighbours that 8-bit outputs are full of.
    return cv2.GaussianBlur(heat[:height, :width], (3, 3), 0.7)


def peaks(heat: Floats, min_log_odds: float) -> Floats:
    """The (x, y) of each nucleus, in working pixels."""
    nucleus = cv2.extractChannel(heat, 0)
    highest = np.maximum(cv2.dilate(nucleus, _PEAK_WINDOW), np.float32(min_log_odds))
    rows, columns = np.divmod(np.flatnonzero(nucleus >= highest), nucleus.shape[1])
    return np.asarray((np.column_stack([columns, rows]) + 0.5) * SHRINK - 0.5)


def nearest_nucleus(heat: Floats) -> Floats:
    """The likeliest nucleus near the middle, as one row of (x, y), however unlikely it is."""
    centres = peaks(heat, -np.inf)
    middle = np.array(heat.shape[1::-1]) * SHRINK / 2
    remoteness = 0.5 * (((centres - middle) / _OFF_CENTRE_PX) ** 2).sum(axis=1)
    return centres[[(heat_at(heat, centres)[:, 0] - remoteness).argmax()]]


def heat_at(heat: Floats, centres: Floats) -> Floats:
    """The detector's two opinions on each centre."""
    x, y = np.clip(centres // SHRINK, 0, np.array(heat.shape[1::-1]) - 1).astype(int).T
    return np.asarray(heat[y, x])
