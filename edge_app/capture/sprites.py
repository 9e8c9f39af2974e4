"""Draws single Pap-stained cells for the synthetic slide, as the light that they let through."""

from enum import IntEnum

import cv2
import numpy as np

from calibration.arrays import Floats, Pixels

_UM_PER_PX = 0.4

# Optical densities in red, green and blue.
_PINK, _ORANGE = (0.07, 0.42, 0.36), (0.04, 0.36, 0.72)
_TEAL, _BLUE = (0.48, 0.24, 0.22), (0.46, 0.30, 0.14)
_HAEMATOXYLIN = (0.8, 1.05, 0.62)


class Kind(IntEnum):
    SUPERFICIAL = 0
    INTERMEDIATE = 1
    LOW_GRADE = 2
    HIGH_GRADE = 3
    LEUCOCYTE = 4


# Cell and nucleus diameters in µm, how dark and how coarse the chromatin is, and the stains.
_LOOKS = {
    Kind.SUPERFICIAL: (52, 6.4, 1.25, 0.08, (_PINK, _PINK, _ORANGE)),
    Kind.INTERMEDIATE: (50, 8.2, 0.85, 0.13, (_TEAL, _TEAL, _BLUE)),
    Kind.LOW_GRADE: (44, 15.5, 1.05, 0.22, (_TEAL, _PINK)),
    Kind.HIGH_GRADE: (20, 13.5, 1.3, 0.26, (_TEAL, _BLUE)),
    Kind.LEUCOCYTE: (10, 3.3, 1.5, 0.08, (_TEAL,)),
}


def draw_sprite(kind: Kind, random: np.random.Generator, um_per_px: float) -> Pixels:
    """A square with the nucleus at its centre, white where there is no cell."""
    cell_um, nucleus_um, darkness, coarseness, stains = _LOOKS[kind]
    side = round(1.7 * cell_um / _UM_PER_PX)
    stain = np.array(stains[random.integers(len(stains))]) * random.uniform(0.55, 1.05)
    if kind is Kind.LEUCOCYTE:
        angles = random.uniform(0, 7) + 1.7 * np.arange(random.integers(3, 5))
        lobes = 2.3 * np.column_stack([np.cos(angles), np.sin(angles)])
        nucleus = np.max([_blob(random, side, nucleus_um, 12, 0.1, at) for at in lobes], axis=0)
        cytoplasm = 0.6 * _blob(random, side, cell_um, 14, 0.05, np.zeros(2))
    else:
        roughness = 0.07 if kind >= Kind.LOW_GRADE else 0.02
        nucleus = _blob(random, side, nucleus_um, 16, roughness, np.zeros(2))
        cytoplasm = _cytoplasm(random, side, cell_um) * (1.8 if kind is Kind.HIGH_GRADE else 1)
    if kind is Kind.LOW_GRADE:  # a koilocyte's halo
        halo = _blob(random, side, 1.7 * nucleus_um, 12, 0.08, np.zeros(2))
        cytoplasm *= 1.4 - 1.05 * _blur(halo, 0.7)
    membrane = np.maximum(nucleus - _blur(nucleus, 0.6), 0)
    chromatin = nucleus * (1 + coarseness * _grain(random, side, 0.45)) + 0.9 * membrane
    density = cytoplasm[..., None] * stain + darkness * chromatin[..., None] * _HAEMATOXYLIN
    light = _blur(255 * np.exp(-np.maximum(density, 0)), 0.25).round().astype(np.uint8)
    size = max(round(side * _UM_PER_PX / um_per_px), 2)
    shrinking = cv2.INTER_AREA if size < side else cv2.INTER_CUBIC
    return cv2.resize(light, (size, size), interpolation=shrinking)


def _cytoplasm(random: np.random.Generator, side: int, diameter_um: float) -> Floats:
    """A thin polygonal plate with a darker rim, creases and a folded edge."""
    centre = random.uniform(-0.07, 0.07, 2) * diameter_um
    plate = _blob(random, side, 1.08 * diameter_um, int(random.integers(7, 12)), 0.1, centre)
    plate = np.clip(4 * _blur(plate, 1.2) - 1.5, 0, 1)
    creases = np.exp(-((_grain(random, side, 5) / 0.07) ** 2)) * (_grain(random, side, 6) > 0.3)
    fold = _blob(random, side, diameter_um, 5, 0.1, random.choice([-0.55, 0.55], 2) * diameter_um)
    rim = np.maximum(plate - _blur(plate, 0.9), 0)
    texture = 0.13 * _grain(random, side, 4) + 0.06 * _grain(random, side, 0.5)
    return np.asarray(plate * (1 + texture + 0.35 * creases + 0.6 * fold) + 1.2 * rim)


def _blob(
    random: np.random.Generator,
    side: int,
    diameter_um: float,
    corners: int,
    roughness: float,
    centre_um: Floats,
) -> Floats:
    angles = (np.arange(corners) + random.uniform(-0.3, 0.3, corners)) * 2 * np.pi / corners
    radii = diameter_um / 2 * (1 + roughness * random.uniform(-1.7, 1.7, corners))
    stretch = random.uniform(1, 1.15)
    points = np.column_stack([np.cos(angles) * radii * stretch, np.sin(angles) * radii / stretch])
    sixteenths = np.rint(16 * ((points + centre_um) / _UM_PER_PX + (side - 1) / 2))
    canvas = np.zeros((side, side), np.uint8)
    cv2.fillPoly(canvas, [sixteenths.astype(np.int32)], (255,), cv2.LINE_AA, shift=4)
    return canvas / np.float32(255)


def _grain(random: np.random.Generator, side: int, size_um: float) -> Floats:
    noise = _blur(random.standard_normal((side, side), np.float32), size_um)
    return np.asarray((noise - noise.mean()) / noise.std())


def _blur(image: Floats, sigma_um: float) -> Floats:
    return cv2.GaussianBlur(image, (0, 0), sigma_um / _UM_PER_PX)
