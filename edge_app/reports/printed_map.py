"""The printable map: the swept ground in millimetres, to find a cell on the glass."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from edge_app.reports.findings import Spot
from edge_app.scan.layout import Layout

_RASTER = 800
_TICKS_MM = (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50)
_MAX_TICKS = 12
_NAME_SIZE = np.array([0.042, 0.024])  # of the map's longer side
_STEPS = np.array(list(itertools.product(range(-4, 5), repeat=2)))
_AROUND = _STEPS[np.argsort(np.hypot(*(_STEPS * _NAME_SIZE).T), kind="stable")]


@dataclass(frozen=True)
class PrintedMap:
    width_mm: float
    height_mm: float
    ground: str
    """An SVG path."""
    tick_mm: float
    start_mm: tuple[float, float]
    """Where the sweep of the first piece began."""

    def names(self, pinned: Sequence[Spot]) -> list[tuple[Spot, list[float]]]:
        """Where to print each name: as near its finding as the other names and findings allow."""
        room = _NAME_SIZE * max(self.width_mm, self.height_mm)
        places = [np.array([spot.place.x_mm, spot.place.y_mm]) for spot in pinned if spot.place]
        taken = list(places)
        for place in places:
            tries = place + _AROUND * room
            is_free = (
                (np.abs(tries[:, None] - np.array(taken)) >= 0.99 * room).any(axis=2).all(axis=1)
            )
            taken.append(tries[is_free.argmax()])
        return [(spot, at.tolist()) for spot, at in zip(pinned, taken[len(places) :], strict=True)]


def printed_map(layout: Layout | None) -> PrintedMap | None:
    """`None` if most views are separate photographs, which have no known place on the glass."""
    joined = [piece for piece in layout.pieces if piece.views > 1] if layout else []
    if not (layout and joined) or 2 * sum(piece.views for piece in joined) < len(layout.fields):
        return None
    mm = layout.um_per_px / 1000
    size = np.max(
        [(piece.left + piece.width, piece.top + piece.height) for piece in joined], axis=0
    )
    scale = _RASTER / size.max()
    ground = np.zeros(np.ceil(size[::-1] * scale).astype(int), np.uint8)
    for field in layout.fields:
        if layout.piece_of(field) <= len(joined):
            cv2.fillConvexPoly(
                ground, np.rint(layout.outline(field) * scale).astype(np.int32), (1,)
            )
    outlines = cv2.findContours(ground, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    rings = (cv2.approxPolyDP(outline, 1, True)[:, 0] * mm / scale for outline in outlines)
    path = "".join(f"M{' '.join(f'{x:.3f},{y:.3f}' for x, y in ring)}z" for ring in rings)
    first = next(field for field in layout.fields if layout.piece_of(field) == 1)
    x, y = layout.place(first, layout.sizes_px[first] / 2)[0].tolist()
    width, height = (size * mm).tolist()
    tick = min(_TICKS_MM, key=lambda tick: (max(width, height) / tick > _MAX_TICKS, tick))
    return PrintedMap(width, height, path, tick, (x, y))
