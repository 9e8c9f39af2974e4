"""A procedurally drawn Pap slide, for the demo and for tests. It backs no accuracy figure."""

import itertools
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from calibration.arrays import Floats, Pixels
from edge_app.capture.sprites import Kind, draw_sprite

_TILE_PX = 512
_REACH_UM = 60.0  # no sprite extends further from its nucleus
_SPRITES_PER_KIND = 24
_GLASS = (244, 243, 246)


@dataclass(frozen=True)
class SyntheticSlide:
    """A round deposit in a square of bare glass. Only the parts asked for are ever drawn."""

    seed: int = 0
    diameter_mm: float = 4.0
    cells_per_mm2: float = 220.0
    abnormal_share: float = 0.0
    um_per_px: float = 0.62

    synthetic = True

    @property
    def size_px(self) -> tuple[int, int]:
        side = round(self.diameter_mm * 1000 / self.um_per_px)
        return side, side

    @property
    def deposit_mm2(self) -> float:
        return np.pi * self.diameter_mm**2 / 4

    def crop(self, left: int, top: int, width: int, height: int) -> Pixels:
        picture = np.empty((height, width, 3), np.uint8)
        for column, row in _tiles(left, top, width, height):
            x, y = column * _TILE_PX - left, row * _TILE_PX - top
            tile = _draw_tile(self, column, row)[max(-y, 0) : height - y, max(-x, 0) : width - x]
            picture[max(y, 0) : y + _TILE_PX, max(x, 0) : x + _TILE_PX] = tile
        return picture

    def magnified(self, left: int, top: int, width: int, height: int, zoom: int) -> Pixels:
        """A crop with `zoom` times the pixels each way."""
        return _draw(self, left, top, width, height, zoom)

    def nuclei(self, left: int, top: int, width: int, height: int) -> Floats:
        """The truth about a crop, a row for each nucleus: x and y in the crop, and its `Kind`."""
        rows = np.concatenate([_scatter(self, *tile) for tile in _tiles(left, top, width, height)])
        rows = rows[:, :3] - (left, top, 0)
        return np.asarray(rows[((rows[:, :2] >= 0) & (rows[:, :2] < (width, height))).all(axis=1)])


def synthetic_field(seed: int = 0, abnormal_share: float = 0.0, um_per_px: float = 0.5) -> Pixels:
    """One field of 400 × 300 µm, with about 50 squamous cells."""
    slide = SyntheticSlide(seed, 4.0, 420.0, abnormal_share, um_per_px)
    middle = slide.size_px[0] // 2
    return slide.crop(middle, middle, round(400 / um_per_px), round(300 / um_per_px))


def _tiles(left: int, top: int, width: int, height: int) -> list[tuple[int, int]]:
    columns = range(left // _TILE_PX, (left + width - 1) // _TILE_PX + 1)
    rows = range(top // _TILE_PX, (top + height - 1) // _TILE_PX + 1)
    return list(itertools.product(columns, rows))


@lru_cache(maxsize=256)
def _scatter(slide: SyntheticSlide, column: int, row: int) -> Floats:
    """The cells of one tile, a row each: x, y, kind, sprite, angle and size."""
    random = np.random.default_rng([slide.seed, column % 2**32, row % 2**32])
    count = random.poisson(1.4 * slide.cells_per_mm2 * (_TILE_PX * slide.um_per_px / 1000) ** 2)
    points = (random.random((count, 2)) + np.array([column, row])) * _TILE_PX
    abnormal = slide.abnormal_share / 2
    shares = {
        Kind.SUPERFICIAL: 0.45 * (1 - 2 * abnormal),
        Kind.INTERMEDIATE: 0.55 * (1 - 2 * abnormal),
        Kind.LOW_GRADE: abnormal,
        Kind.HIGH_GRADE: abnormal,
        Kind.LEUCOCYTE: 0.4,
    }
    kinds = random.choice(list(shares), count, p=np.array(list(shares.values())) / 1.4)
    sprites = random.integers(_SPRITES_PER_KIND, size=count)
    poses = random.uniform((0, 0.88), (360, 1.12), (count, 2))
    radius = slide.size_px[0] / 2
    inside = np.hypot(*(points - radius).T) < radius
    return np.asarray(np.column_stack([points, kinds, sprites, poses])[inside])


@lru_cache(maxsize=2 * len(Kind) * _SPRITES_PER_KIND)  # for two objectives
def _sprite(kind: int, number: int, um_per_px: float) -> Pixels:
    return draw_sprite(Kind(kind), np.random.default_rng([kind, number]), um_per_px)


@lru_cache(maxsize=40)  # a reference view and its surroundings
def _draw_tile(slide: SyntheticSlide, column: int, row: int) -> Pixels:
    return _draw(slide, column * _TILE_PX, row * _TILE_PX, _TILE_PX, _TILE_PX, 1)


def _draw(slide: SyntheticSlide, left: int, top: int, width: int, height: int, zoom: int) -> Pixels:
    reach = round(_REACH_UM / slide.um_per_px)
    around = _tiles(left - reach, top - reach, width + 2 * reach, height + 2 * reach)
    cells = np.concatenate([_scatter(slide, *tile) for tile in around])
    cells[:, :2] = (cells[:, :2] - (left, top)) * zoom + (zoom - 1) / 2
    width, height = width * zoom, height * zoom
    picture = np.tile(np.array(_GLASS * width, np.uint8).reshape(1, -1, 3), (height, 1, 1))
    for x, y, kind, number, angle, size in cells.tolist():
        sprite = _sprite(int(kind), int(number), slide.um_per_px / zoom)
        middle = (len(sprite) - 1) / 2
        x0, y0 = (max(round(value - middle * size), 0) for value in (x, y))
        x1, y1 = min(round(x + middle * size), width), min(round(y + middle * size), height)
        if x0 < x1 and y0 < y1:
            matrix = cv2.getRotationMatrix2D((middle, middle), angle, size)
            matrix[:, 2] += (x - x0 - middle, y - y0 - middle)
            cell = cv2.warpAffine(sprite, matrix, (x1 - x0, y1 - y0), borderValue=(255, 255, 255))
            picture[y0:y1, x0:x1] = cv2.multiply(picture[y0:y1, x0:x1], cell, scale=1 / 255)
    return picture
