"""Draws clumps of bacteria, lysed blood and stain, of which the training sets hold hardly any.

They are the commonest false flags on another laboratory's normal slides. What tells them from a
nucleus is that they have no smooth rim.
"""

import cv2
import numpy as np

from calibration.arrays import Floats

_SIDE_PX = 120
_DOWN, _ACROSS = np.indices((_SIDE_PX, _SIDE_PX), np.float32) - _SIDE_PX / 2
_RADII = np.hypot(_DOWN, _ACROSS)
# Optical densities in red, green and blue: purple, pink, blue, orange and black.
_STAINS = np.array(
    [(1, 1.3, 0.7), (0.45, 1.6, 0.95), (1.5, 1, 0.5), (0.3, 1.2, 1.5), (1, 1.1, 0.9)]
)


def clump(rng: np.random.Generator) -> Floats:
    """The optical density of a granular cloud or a torn flake, in the middle of a square."""
    reach, stretch = np.exp(rng.uniform((2, 0), (3.6, 0.6)))
    body = 1 - np.hypot(_DOWN * stretch, _ACROSS / stretch) / reach
    body += rng.uniform(0.25, 0.5) * _grain(rng, reach * rng.uniform(0.15, 0.4))
    body += rng.uniform(0.05, 0.45) * _grain(rng, rng.uniform(0.6, 1.8))
    amount = np.clip(body * np.exp(rng.uniform(-0.5, 1.8)), 0, 1) * (_RADII < _SIDE_PX / 2 - 3)
    amount *= np.exp(rng.uniform(0.05, 0.4) * _grain(rng, rng.uniform(0.6, 2.5)))
    stain = rng.dirichlet(np.full(len(_STAINS), 0.4)) @ _STAINS
    depth = np.exp(rng.uniform(-1, 1.3))
    return np.asarray(depth * cv2.GaussianBlur(amount, (0, 0), 0.6)[..., None] * stain)


def _grain(rng: np.random.Generator, size_px: float) -> Floats:
    noise = cv2.GaussianBlur(rng.standard_normal(_RADII.shape, np.float32), (0, 0), size_px)
    return np.asarray((noise - noise.mean()) / noise.std())
