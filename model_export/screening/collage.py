"""Lays single cells into whole fields, so that a crop's edge cannot give its class away."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from calibration.arrays import Floats, Pixels
from edge_app.vision.working import GLASS
from model_export.screening.scenes import Scene

_CELLS_PER_FIELD = 24
_TRIES = 60
_CLEARANCE_PX = 36  # 18 µm between a pasted nucleus and any other


def collages(
    fields: Sequence[Scene], cells: Sequence[Scene], rng: np.random.Generator
) -> list[Scene]:
    """Copies of fields with the cells pasted in by their masks."""
    order = rng.permutation(len(cells))
    return [
        _collage(
            fields[int(rng.integers(len(fields)))],
            [cells[i] for i in order[start : start + _CELLS_PER_FIELD]],
            rng,
        )
        for start in range(0, len(cells), _CELLS_PER_FIELD)
    ]


def _collage(field: Scene, cells: Sequence[Scene], rng: np.random.Generator) -> Scene:
    image, points = field.image.copy(), field.points
    labels = field.labels.tolist()
    brightness = cv2.blur(image[..., 1], (21, 21))
    for cell in (_shrunk(one, rng.uniform(0.7, 1.05)) for one in cells):
        room = np.array(image.shape[1::-1]) - cell.image.shape[1::-1]
        if room.min() <= 0:
            continue
        corners = rng.integers(0, room, (_TRIES, 2))
        nuclei = corners + cell.points[0]
        apart = np.linalg.norm(nuclei[:, None] - points, axis=2).min(axis=1, initial=np.inf)
        x, y = nuclei.astype(int).T
        free = (apart > _CLEARANCE_PX) & (brightness[y, x] > 0.75 * GLASS)
        if free.any():
            left, top = corners[free.argmax()]
            _paste(image[top:, left:], cell, density=rng.uniform(0.8, 1.5))
            points = np.vstack([points, nuclei[free.argmax()]])
            labels.append(int(cell.labels[0]))
    return replace(field, image=image, points=points, labels=np.array(labels, int), nuclei=None)


def _shrunk(cell: Scene, zoom: float) -> Scene:
    """Cells are smaller on a liquid-based slide than on a smear."""
    image, body = (
        cv2.resize(np.asarray(a), None, fx=zoom, fy=zoom) for a in (cell.image, cell.cell)
    )
    return replace(cell, image=image, cell=body, points=(cell.points + 0.5) * zoom - 0.5)


def _paste(corner: Pixels, cell: Scene, density: float) -> None:
    """Light passes through both layers, so their transmissions multiply."""
    height, width = cell.image.shape[:2]
    inside: Floats = cv2.GaussianBlur(np.asarray(cell.cell), (0, 0), 0.7)[..., None]
    transmission = np.minimum(cell.image / np.float32(GLASS), 0.97) ** (density * inside)
    corner[:height, :width] = corner[:height, :width] * transmission
