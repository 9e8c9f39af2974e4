"""The papers' augmentation: changed copies of each patch."""

from collections.abc import Collection

import cv2
import numpy as np

from calibration.arrays import Pixels
from model_export.methods.settings import Change


def with_copies(patches: Pixels, copies: int, changes: Collection[Change], seed: int) -> Pixels:
    """The patches themselves, then one changed copy of each, then another, and so on."""
    random = np.random.default_rng(seed)
    changed = [_changed(patch, changes, random) for _ in range(1, copies) for patch in patches]
    return np.array([*patches, *changed])


def _changed(patch: Pixels, changes: Collection[Change], random: np.random.Generator) -> Pixels:
    side = len(patch)
    angle = np.pi / 2 * random.integers(4) if "rotation" in changes else 0
    angle += np.pi / 4 * random.integers(-1, 2) if "tilt" in changes else 0
    matrix = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    if "flip" in changes:
        matrix *= random.choice([-1, 1], 2)
    if "rescale" in changes:
        matrix *= random.uniform(0.9, 1.1)
    if "shear" in changes:
        matrix @= np.eye(2) + np.fliplr(np.diag(random.uniform(-0.15, 0.15, 2)))
    middle = np.full(2, (side - 1) / 2)
    shift = np.rint(random.uniform(-0.06, 0.06, 2) * side) if "crop" in changes else 0
    warp = np.column_stack([matrix, middle - matrix @ middle + shift])
    return cv2.warpAffine(patch, warp, (side, side), borderMode=cv2.BORDER_REFLECT)
