"""Material that was seen and could not be examined, until another view makes it good."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from calibration.arrays import Floats, Mask, Pixels
from edge_app.slide.slide_map import Island, SlideMap
from edge_app.slide.squares import SQUARE_UM, STAINED, Square
from edge_app.slide.view import Anchor
from edge_app.tracking.alignment import transform
from edge_app.tracking.landmarks import Landmarks

MIN_PATCH_SQUARES = 4
"""The floor: 1,600 µm² in one piece, which is less than one squamous cell."""

_DENSE = 70  # the darkness of a crowded group, even far out of focus
_TRACE = 6  # that of one faint nucleus
_SAME_PATCH_UM = 150.0
_FEW_GAPS = 32


def has_material(darkness: Pixels) -> bool:
    return bool(_over_floor(darkness >= STAINED).any())


def washed_out(darkness: Pixels) -> Pixels:
    """Too much light leaves only the nuclei, so each stands for the cell around it."""
    traces = cv2.dilate(darkness * (darkness >= _TRACE), np.ones((3, 3), np.uint8))
    return np.asarray(np.maximum(traces, STAINED) * (traces > 0), np.uint8)


def unjudged_material(squares: Pixels, darkness: Pixels, has_cells: bool) -> Pixels:
    """For `View.unjudged`. In a sharp view of cells, a pale smudge is mucus or a cell's flat rim,
    and only a dense one can be a group that stands out of the focal plane."""
    is_material = (squares == Square.UNUSABLE) & (darkness >= (_DENSE if has_cells else STAINED))
    return np.asarray(darkness * _over_floor(is_material))


@dataclass(frozen=True, slots=True)
class Gap:
    """A view with unjudged material."""

    field: int
    anchor: Anchor
    landmarks: Landmarks
    darkness: Pixels
    field_jpeg: bytes | None

    @property
    def square_um(self) -> Floats:
        return np.asarray(np.divide(self.landmarks.size_um, self.darkness.shape[::-1]))


class Patch(NamedTuple):
    """What is left of a gap."""

    gap: Gap
    point_um: Floats
    """Its darkest part, in the view."""
    area_um2: float
    darkness: float


def open_patches(gaps: Iterable[Gap], slide_map: SlideMap) -> list[Patch]:
    """What no analysed view shows, the darkest first. The order of the views plays no part."""
    patches = filter(None, (_left_of(gap, slide_map) for gap in gaps))
    distinct: list[Patch] = []
    taken: dict[Island, list[Floats]] = {}
    for patch in sorted(patches, key=lambda patch: -patch.darkness):
        island, pose = slide_map.place(patch.gap.anchor)
        here, others = transform(patch.point_um, pose), taken.setdefault(island, [])
        if not others or np.hypot(*(others - here).T).min() > _SAME_PATCH_UM:
            others.append(here)
            distinct.append(patch)
    return distinct


def forget_made_good(gaps: deque[Gap], slide_map: SlideMap) -> None:
    """For each new gap, checks the two that have waited longest. Each holds a picture, and a hasty
    sweep makes thousands."""
    for _ in range(2 if len(gaps) > _FEW_GAPS else 0):
        if _left_of(gap := gaps.popleft(), slide_map):
            gaps.append(gap)


def _left_of(gap: Gap, slide_map: SlideMap) -> Patch | None:
    rows, columns = np.nonzero(gap.darkness)
    points = (np.column_stack([columns, rows]) + 0.5) * gap.square_um
    is_open = np.ones(len(rows), bool)
    overlaps = slide_map.overlaps(gap.anchor, gap.landmarks, {}, lambda: points[is_open])
    for view, matrix in overlaps:
        # Blur spreads a cell onto the glass beside it, and past the edge of the other view.
        is_open[view.shows(transform(points, matrix), Square.BARE, -SQUARE_UM / 2)] = False
    left = np.zeros(gap.darkness.shape, np.bool_)
    left[rows[is_open], columns[is_open]] = True
    return patch_of(gap, left)


def patch_of(gap: Gap, left: Mask) -> Patch | None:
    """From the squares that are still open. `None` if they are under the floor."""
    if not (left := _over_floor(left)).any():
        return None
    weight = cv2.blur(gap.darkness * left, (3, 3), borderType=cv2.BORDER_CONSTANT) * left
    row, column = np.unravel_index(weight.argmax(), weight.shape)
    point_um = (np.array([column, row]) + 0.5) * gap.square_um
    return Patch(gap, point_um, float(left.sum()) * SQUARE_UM**2, float(weight.max()))


def _over_floor(material: Mask) -> Mask:
    _, labels, stats, _ = cv2.connectedComponentsWithStats(material.view(np.uint8))
    return np.asarray(
        material & (np.take(stats[:, cv2.CC_STAT_AREA], labels.astype(int)) >= MIN_PATCH_SQUARES)
    )
