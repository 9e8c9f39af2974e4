"""Makes crowded groups out of single cells, since the training sets have few that are benign.

Abnormal cells are crowded in the same way, so that being made tells no class.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from edge_app.vision.working import GLASS
from model_export.screening.scenes import STORED_UM_PER_PX, Scene

_SIDE_PX = 220
_PIXELS = np.arange(_SIDE_PX)
_REACH_PX = 8.0
_LATTICE = np.indices((7, 7)).T.reshape(-1, 2) - 3
_HONEYCOMB = _LATTICE @ np.array([[1, 0], [0.5, 0.87]])


def sheets(cells: Sequence[Scene], count: int, rng: np.random.Generator) -> list[Scene]:
    """Each is made of a few cells of one class, turned in different ways."""
    made = []
    for first in rng.permutation(len(cells))[:count]:
        label = cells[first].labels[0]
        alike = [cell for cell in cells[max(first - 6, 0) : first + 6] if cell.labels[0] == label]
        made.append(_sheet(alike, rng))
    return made


def _sheet(cells: Sequence[Scene], rng: np.random.Generator) -> Scene:
    places = _HONEYCOMB + rng.normal(0, rng.uniform(0.05, 0.2), _HONEYCOMB.shape)
    remoteness = np.hypot(*(places * (1, rng.uniform(1, 2))).T) + rng.random(len(places))
    places = places[np.argsort(remoteness)[: rng.integers(4, 20)]].clip(-3, 3)
    points = _SIDE_PX / 2 + places * rng.uniform(10, 15) / STORED_UM_PER_PX
    density = np.zeros((_SIDE_PX, _SIDE_PX, 3), np.float32)
    claims = np.full((_SIDE_PX, _SIDE_PX, 1), 1e-6, np.float32)
    for point in points:
        cell = cells[int(rng.integers(len(cells)))]
        placement = cv2.getRotationMatrix2D(cell.points[0].tolist(), rng.uniform(0, 360), 1)
        placement[:, 2] += point - cell.points[0]
        own = (
            -np.log(np.clip(cell.image / np.float32(GLASS), 0.01, 1))
            * np.asarray(cell.cell)[..., None]
        )
        # Cells of a sheet lie side by side: each place shows the one whose nucleus is nearest.
        x, y = np.exp(-np.square((_PIXELS - point[:, None]) / _REACH_PX)).astype(np.float32)
        claim = (np.outer(y, x) + np.float32(1e-3) * np.outer(y, x) ** 0.2)[..., None]
        density += claim * cv2.warpAffine(own, placement, (_SIDE_PX, _SIDE_PX))
        claims += claim
    image = (GLASS * np.exp(-rng.uniform(0.8, 1.4) * density / claims)).astype(np.uint8)
    labels = np.full(len(points), cells[0].labels[0])
    return Scene(cells[0].samples, image, points, labels, cells[0].fold, is_field=True)
