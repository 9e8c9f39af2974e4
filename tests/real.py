"""CRIC's fields at 10×, and the faults that the tests make of them."""

import csv
from collections import defaultdict
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import cv2
import numpy as np

from edge_app.capture.images import read_image
from edge_app.field import HIGH_GRADE
from edge_app.vision.working import GLASS, UM_PER_PX, prepare

_CRIC_UM = 0.25


@dataclass
class RealField:
    path: Path
    marks: list

    @cached_property
    def rgb(self):
        return prepare(read_image(self.path), _CRIC_UM).image

    @property
    def is_normal(self):
        return all(grade.startswith("Neg") for grade, _ in self.marks)

    @property
    def high_grade(self):
        points = [point for grade, point in self.marks if grade in HIGH_GRADE]
        return np.array(points) * _CRIC_UM / UM_PER_PX


@cache
def cric_fields(data):
    marks = defaultdict(list)
    with (data / "cric/classifications.csv").open() as table:
        for row in csv.DictReader(table):
            point = int(row["nucleus_x"]), int(row["nucleus_y"])
            marks[row["image_filename"]].append((row["bethesda_system"], point))
    return [RealField(data / "cric/images" / name, found) for name, found in marks.items()]


def mosaic(fields, columns, rows):
    """Side by side, cut to the size that they all have."""
    tiles = [field.rgb[:400, :548] for field in fields[: columns * rows]]
    return np.vstack([np.hstack(tiles[row * columns :][:columns]) for row in range(rows)])


def blurred(rgb, sigma_um):
    return cv2.GaussianBlur(rgb, (0, 0), sigma_um / UM_PER_PX)


def dusty(rgb, specks):
    """The specks lie at the same places in every picture."""
    dust = np.ones(rgb.shape[:2], np.float32)
    for x, y in np.random.default_rng(0).integers(20, 380, (specks, 2)).tolist():
        cv2.circle(dust, (int(1.3 * x), y), 6, 0.35, cv2.FILLED)
    return (rgb * cv2.GaussianBlur(dust, (0, 0), 1.2)[..., None]).astype(np.uint8)


def turned(rgb, degrees, zoom=1.0):
    size = rgb.shape[1::-1]
    matrix = cv2.getRotationMatrix2D(np.divide(size, 2), degrees, zoom)
    return cv2.warpAffine(rgb, matrix, size, flags=cv2.INTER_CUBIC, borderValue=(GLASS,) * 3)


def raised_group(field, plain, sigma_um):
    """A lesion's group that stands out of the focal plane of a sharp picture."""
    group = blurred(thick_group(field.rgb, field.high_grade, layers=1), sigma_um)
    return np.hstack([plain.rgb[: len(group)], group])


def thick_group(rgb, points, layers=3):
    """A disc of 100 µm around the most crowded of these cells, some layers deep, on glass."""
    crowding = (np.linalg.norm(points[:, None] - points, axis=2) < 60).sum(axis=1)
    x, y = points[crowding.argmax()].astype(int)
    padded = np.pad(rgb.clip(0, GLASS) / GLASS, [(80,), (80,), (0,)], constant_values=1)
    inside = np.clip((80 - np.hypot(*np.mgrid[-80:80, -80:80])) / 10, 0, 1)[..., None]
    layer = 1 - inside * (1 - padded[y : y + 160, x : x + 160])
    below = [blurred(np.rot90(layer, turns).copy(), 1) for turns in range(1, layers)]
    group = np.pad(np.prod([layer, *below], axis=0), [(120,), (120,), (0,)], constant_values=1)
    return (GLASS * group).astype(np.uint8)
