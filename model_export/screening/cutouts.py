"""Makes, from the cells of whole fields, kinds of object that the training sets hardly have.

Other laboratories' slides hold small benign cells, small dysplastic ones and lumps of debris. A
network that has seen none of them takes every small, dark thing on bare glass for a lesion.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from calibration.arrays import Floats, Mask
from edge_app.vision.working import GLASS
from model_export.screening.augment import view
from model_export.screening.debris import clump
from model_export.screening.scenes import (
    NORMAL_INDEX,
    NOT_A_CELL_INDEX,
    STORED_UM_PER_PX,
    Scene,
    is_abnormal,
    is_high_grade,
)

Range = tuple[float, float]
Stain = tuple[float, float, float]
"""Optical density in red, green and blue, with a mean of 1."""


@dataclass(frozen=True)
class Recipe:
    zoom: Range
    radius_um: Range
    """Of the part that is kept, before zooming."""
    raggedness: Range
    """The ranges overlap, so that the rim alone tells no class."""
    contrast: Range
    """A factor on the cutout's own or, if it is stained anew, the nucleus's optical density."""
    cytoplasm_density: Range
    stains: tuple[Stain, Stain] | None = None
    """The cytoplasm is stained anew, somewhere between these. Otherwise it keeps its own hue."""
    halo: bool = False
    """A clear zone with a sharp, dense rim around the nucleus."""


_HAEMATOXYLIN = np.array([1.0, 1.25, 0.75])
_GREEN, _LILAC = (1.7, 0.65, 0.65), (1.15, 1.2, 0.65)
_ORANGE, _RED = (0.2, 1.05, 1.75), (0.35, 1.45, 1.2)

# Like parabasal and metaplastic cells: a bland nucleus in little, dense, cyanophilic cytoplasm.
BENIGN = Recipe((1.0, 1.7), (7.5, 12.5), (0.01, 0.08), (0.2, 0.8), (0.2, 1.0), (_GREEN, _LILAC))
# Like dyskeratotic cells: a dark nucleus in a small, angular, keratinised cell.
KERATINISED = Recipe(
    (0.45, 0.9), (11.0, 17.0), (0.03, 0.15), (0.6, 1.7), (0.3, 1.0), (_ORANGE, _RED)
)
DYSPLASTIC = Recipe((0.65, 1.05), (9.0, 16.0), (0.01, 0.12), (0.9, 1.4), (0.0, 0.5))
# Like the high-grade cells of liquid-based slides: alone, shrunken, and nearly all nucleus.
LONE = Recipe((0.7, 1.15), (6.5, 10.0), (0.02, 0.14), (0.5, 1.2), (0.15, 0.7), (_GREEN, _LILAC))
# Like koilocytes, whose halo is as wide as a patch.
HOLLOW = Recipe((0.8, 1.15), (18.0, 26.0), (0.02, 0.08), (0.6, 1.2), (0.2, 0.7), halo=True)
DEBRIS = Recipe((0.7, 1.4), (5.0, 16.0), (0.05, 0.25), (0.5, 1.8), (0.2, 2.0))

_HARMONICS = np.arange(2, 14)
_ANGLES = np.linspace(0, 2 * np.pi, 60, endpoint=False)


def cutouts(fields: Sequence[Scene], rng: np.random.Generator) -> list[Scene]:
    """Per field, a few single cells of each recipe, and some debris. A cell keeps its label."""
    made = []
    for field in fields:
        alone = _clearance_um(field.points, field.points, rank=1) > 14
        for recipe, wanted, count in (
            (BENIGN, alone & (field.labels == NORMAL_INDEX), 10),
            (KERATINISED, is_abnormal(field.labels), 4),
            (DYSPLASTIC, is_abnormal(field.labels), 3),
            (LONE, is_high_grade(field.labels), 12),
            (HOLLOW, alone & is_abnormal(field.labels) & ~is_high_grade(field.labels), 3),
        ):
            for i in rng.permutation(np.flatnonzero(wanted))[:count]:
                made.append(_cutout(field, field.points[i], int(field.labels[i]), recipe, rng))
        if field.has_gaps:
            continue
        for point in _dark_unmarked_places(field, rng)[:7]:
            made.append(_cutout(field, point, NOT_A_CELL_INDEX, DEBRIS, rng))
        for density in (clump(rng) for _ in range(14)):
            made.append(_single(field, density, density.max(axis=2) > 0.01, NOT_A_CELL_INDEX))
    return made


def _clearance_um(places: Floats, points: Floats, rank: int = 0) -> Floats:
    apart = np.sort(np.linalg.norm(places[:, None] - points, axis=2), axis=1)
    return np.asarray(apart[:, rank:].min(axis=1, initial=np.inf) * STORED_UM_PER_PX)


def _dark_unmarked_places(field: Scene, rng: np.random.Generator) -> Floats:
    places = rng.integers(0, field.image.shape[1::-1], (300, 2))
    places = places[_clearance_um(places, field.points) > 16]
    darkest = np.argsort(field.image[places[:, 1], places[:, 0], 1])[:30]
    return rng.permutation(places[darkest]).astype(float)


def _cutout(
    field: Scene, point: Floats, label: int, recipe: Recipe, rng: np.random.Generator
) -> Scene:
    zoom = rng.uniform(*recipe.zoom)
    radius = zoom * rng.uniform(*recipe.radius_um) / STORED_UM_PER_PX
    rim = radius * _blob(rng.uniform(*recipe.raggedness), rng)
    side = 2 * int(np.abs(rim).max()) + 11
    middle = np.full(2, (side - 1) / 2)
    inside = _filled(rim, side)

    seen = view(field.image, np.column_stack([zoom * np.eye(2), middle - zoom * point]), side)
    density = np.maximum(-np.log((seen + np.float32(2)) / (GLASS + 2)), 0)
    hue = np.percentile(density[inside > 0], 35, axis=0) + 0.03
    if recipe.stains:
        detail = (density - hue).mean(axis=2, keepdims=True)
        density = detail / max(np.percentile(detail[inside > 0], 97), 0.15) * _HAEMATOXYLIN
        hue = rng.dirichlet((1, 1)) @ recipe.stains
    density = rng.uniform(*recipe.contrast) * density
    density += rng.uniform(*recipe.cytoplasm_density) * hue / hue.mean()
    if recipe.halo:
        density *= _halo(radius * rng.uniform(0.5, 0.75), side, rng)[..., None]
    edge = cv2.GaussianBlur(inside, (0, 0), rng.uniform(0.7, 2.2))
    covered = cv2.dilate(inside, np.ones((7, 7), np.uint8)) > 0
    return _single(field, density.clip(0) * edge[..., None], covered, label)


def _blob(raggedness: float, rng: np.random.Generator) -> Floats:
    """A closed outline, about 1 from the origin."""
    waves = np.cos(_HARMONICS * _ANGLES[:, None] + rng.uniform(0, 2 * np.pi, len(_HARMONICS)))
    heights = rng.normal(0, 2 * raggedness / _HARMONICS)
    heights[0] = rng.uniform(0, 0.2)  # the second harmonic makes it oval
    rim = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]) * np.exp(waves @ heights)[:, None]
    return np.asarray(rim + rng.normal(0, 0.08, 2))


def _filled(rim: Floats, side: int) -> Floats:
    inside = np.zeros((side, side), np.float32)
    cv2.fillPoly(inside, [np.rint(rim + (side - 1) / 2).astype(np.int32)], (1.0,))
    return inside


def _halo(radius: float, side: int, rng: np.random.Generator) -> Floats:
    """A factor on the optical density, which leaves the nucleus in the middle as it is."""
    clear = _filled(radius * _blob(0.06, rng), side)
    rim = (1 - clear) * cv2.GaussianBlur(clear, (0, 0), rng.uniform(3, 7))
    nucleus = _filled(_blob(0.02, rng) * rng.uniform(4.5, 6.5) / STORED_UM_PER_PX, side)
    factor = 1 + rng.uniform(0.5, 2) * rim - rng.uniform(0.4, 0.8) * clear * (1 - nucleus)
    return np.asarray(cv2.GaussianBlur(factor.astype(np.float32), (0, 0), 1.2))


def _single(field: Scene, density: Floats, covered: Mask, label: int) -> Scene:
    return replace(
        field,
        image=(GLASS * np.exp(-density)).astype(np.uint8),
        points=np.full((1, 2), (len(density) - 1) / 2),
        labels=np.array([label]),
        is_field=False,
        has_gaps=False,
        cell=covered.astype(np.float32),
    )
