"""Finds nuclei as the peaks of a learned heat map."""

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
_RING_ANGLES = np.arange(16) * np.pi / 8
_RING_PX = 8.0  # 5 µm: from the middle of two overlapping nuclei to the middle of one
_RING = _RING_PX * np.column_stack([np.cos(_RING_ANGLES), np.sin(_RING_ANGLES)])
_GRID = 2 * (np.indices((17, 17), np.float32).T.reshape(-1, 2) - 8)  # in pixels of the heat map
_SPREADS = np.exp(-0.5 * (np.hypot(*_GRID.T) / [[2], [10]]) ** 2).astype(np.float32)
_SPREADS /= _SPREADS.sum(axis=1, keepdims=True)


def heat_map(detector: Network, image: Pixels, tile_px: int = _TILE_PX) -> Floats:
    """Log-odds of "an epithelial nucleus is centred here", "abnormal" and "high-grade"."""
    small = halve(image)
    height, width = small.shape[:2]
    small = on_glass(small, 0, -height % STRIDE, 0, -width % STRIDE)

    def tile(top: int, left: int) -> Floats:
        y, x = max(top - _HALO_PX, 0), max(left - _HALO_PX, 0)
        seen = small[y : top + tile_px + _HALO_PX, x : left + tile_px + _HALO_PX]
        return detector(seen[None])[0, top - y :, left - x :][:tile_px, :tile_px]

    lefts, tops = range(0, width, tile_px), range(0, height, tile_px)
    heat = cv2.vconcat([cv2.hconcat([tile(top, left) for left in lefts]) for top in tops])
    # Smoothing breaks the ties between neighbours that 8-bit outputs are full of.
    return cv2.GaussianBlur(heat[:height, :width], (3, 3), 0.7)


def peaks(heat: Floats, min_log_odds: float) -> Floats:
    """The (x, y) of each nucleus, in working pixels, from the top down."""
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


def heat_at(heat: Floats, places: Floats) -> Floats:
    """The detector's opinions on each (x, y)."""
    pixels = np.clip(places // SHRINK, 0, np.array(heat.shape[1::-1]) - 1).astype(int)
    return np.asarray(heat[pixels[..., 1], pixels[..., 0]])


def heat_measures(heat: Floats, centres: Floats) -> Floats:
    """The opinions, their sums around each find, and whether a likelier nucleus is beside it.

    A large or odd nucleus has no sure middle, so its peak is low and broad: the sum over 2.5 µm
    says more. The sum over 12 µm tells whether its neighbours are abnormal too.
    """
    here = heat_at(heat, centres)
    grids = (centres // SHRINK).astype(np.float32)[:, None] + _GRID
    sampled = cv2.remap(heat, grids, None, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
    around = np.log(_SPREADS @ (1 / (1 + cv2.exp(-sampled))))
    overshadowed = heat_at(heat, centres[:, None] + _RING)[..., 0].max(axis=1) > here[:, 0]
    return np.column_stack([here, around.reshape(len(centres), -1), overshadowed])
