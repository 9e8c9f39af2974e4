"""The map of what was analysed, in squares of 20 µm."""

from enum import IntEnum

import cv2
import numpy as np

from calibration.arrays import Floats, Integers, Mask, Pixels
from edge_app.field import Field, Ground

SQUARE_UM = 20.0
SQUARE_MM2 = (SQUARE_UM / 1000) ** 2
_DEPOSIT_REACH_UM = 150.0  # glass further than this outside a view's cells is not deposit
_BARE_MARGIN_UM = 240.0  # this much bare glass ends a deposit
_MAX_OPEN_EDGE = 0.005
_PICTURE_PX = 320


class Square(IntEnum):
    """Where views overlap, the greater value stands."""

    UNSEEN = 0
    UNUSABLE = 1
    BARE = 2
    """Glass outside the deposit. It never counts as covered."""
    OBSCURED = 3
    COVERED = 4


COLOURS = {
    Square.UNSEEN: (58, 63, 74),
    Square.UNUSABLE: (214, 69, 65),
    Square.BARE: (226, 229, 234),
    Square.OBSCURED: (240, 173, 46),
    Square.COVERED: (72, 170, 160),
}
_FROM_GROUND = {
    Ground.GLASS: Square.BARE,
    Ground.ANALYSED: Square.COVERED,
    Ground.OBSCURED: Square.OBSCURED,
    Ground.UNUSABLE: Square.UNUSABLE,
}


def stretch(grid: Pixels | Mask, size_um: tuple[float, float]) -> Pixels:
    """Any grid over a view, as squares."""
    size = [max(round(side / SQUARE_UM), 1) for side in size_um]
    return cv2.resize(grid.astype(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT)


def squares_of(field: Field, visible: Mask | None) -> Pixels:
    size_um = (field.width_px * field.um_per_px, field.height_px * field.um_per_px)
    table = np.array([_FROM_GROUND[ground] for ground in Ground], np.uint8)
    squares = table[stretch(field.ground, size_um)]
    deposit = np.zeros_like(squares)
    if field.cells:
        cells = np.array([(cell.x, cell.y) for cell in field.cells]) * field.um_per_px / SQUARE_UM
        hull = cv2.convexHull(cells.astype(np.int32))
        cv2.fillConvexPoly(deposit, hull, (1,))
        cv2.polylines(deposit, [hull], True, (1,), round(2 * _DEPOSIT_REACH_UM / SQUARE_UM))
    squares[(squares == Square.BARE) & (deposit > 0)] = Square.COVERED
    # Ink, a label or the edge of the cover slip may pass as analysed, but holds no cells.
    squares[(squares == Square.COVERED) & (not field.cells)] = Square.BARE
    if visible is not None:
        squares[stretch(visible, size_um) == 0] = Square.UNSEEN
    return np.asarray(squares)


class CoverageMap:
    """Grows in any direction. Positions are µm, of a view's top left corner."""

    def __init__(self) -> None:
        self._grid = np.zeros((0, 0), np.uint8)
        self._origin = np.zeros(2, np.int64)

    @property
    def corner_um(self) -> Floats:
        return self._origin * SQUARE_UM

    @property
    def squares(self) -> Pixels:
        return self._grid

    def paint(self, position_um: Floats, squares: Pixels) -> Integers:
        """Returns the change in the count of each kind of square."""
        window = self._window(position_um, squares.shape)
        changed = squares > window
        gain = _count(squares[changed]) - _count(window[changed])
        window[changed] = squares[changed]
        return gain

    def read(self, position_um: Floats, shape: tuple[int, ...]) -> Pixels:
        return self._window(position_um, shape).copy()

    def picture(self, view: tuple[Floats, tuple[float, float]] | None = None) -> Pixels:
        """The map in colour, with a view (position and size) outlined."""
        left, top, width, height = cv2.boundingRect(self._grid) if self._grid.size else (0,) * 4
        if not width:
            return np.full((_PICTURE_PX, _PICTURE_PX, 3), COLOURS[Square.UNSEEN], np.uint8)
        pad = max(width, height) // 12 + 1
        scale = _PICTURE_PX / (max(width, height) + 2 * pad)
        size = (round((width + 2 * pad) * scale), round((height + 2 * pad) * scale))
        matrix = scale * np.array([[1, 0, pad - left], [0, 1, pad - top]])
        small = cv2.warpAffine(self._grid, matrix, size, flags=cv2.INTER_NEAREST)
        picture = np.array(list(COLOURS.values()), np.uint8).take(small, axis=0)
        if view:
            corner = (view[0] - self.corner_um) / SQUARE_UM * scale + matrix[:, 2]
            box = np.rint([*corner, *np.multiply(view[1], scale / SQUARE_UM)]).astype(int)
            cv2.rectangle(picture, box.tolist(), (255, 255, 255), 2)
        return np.asarray(picture)

    def bounded_mm2(self) -> float | None:
        """The deposit with its unseen holes, if bare glass was seen all round it."""
        step = 4
        coarse = np.pad(self._grid[::step, ::step], 1)
        empty = (coarse == Square.UNSEEN) | (coarse == Square.BARE)
        regions = cv2.connectedComponents(empty.astype(np.uint8), connectivity=8)[1]
        outside = regions == regions[0, 0]
        edge = ~outside & _within(outside, 1)
        unknown = outside & (coarse == Square.UNSEEN)
        open_edge = edge & _within(unknown, round(_BARE_MARGIN_UM / SQUARE_UM / step))
        if not edge.any() or open_edge.sum() > _MAX_OPEN_EDGE * edge.sum():
            return None
        return float((~outside & (coarse != Square.BARE)).sum() * step**2 * SQUARE_MM2)

    def _window(self, position_um: Floats, shape: tuple[int, ...]) -> Pixels:
        corner = np.rint(position_um / SQUARE_UM).astype(np.int64)
        if not self._grid.size:
            self._origin = corner
        size = np.array(self._grid.shape[::-1])
        lacking = np.array([self._origin - corner, corner + shape[::-1] - self._origin - size])
        if (lacking > 0).any():
            growth = np.where(lacking > 0, lacking + size // 4, 0)  # so that copying stays rare
            self._grid = np.pad(self._grid, growth.T[::-1])
            self._origin = self._origin - growth[0]
        left, top = corner - self._origin
        return self._grid[top : top + shape[0], left : left + shape[1]]


def _count(squares: Pixels) -> Integers:
    return np.bincount(squares.ravel(), minlength=len(Square))


def _within(mask: Mask, squares: int) -> Mask:
    return cv2.dilate(mask.astype(np.uint8), np.ones((2 * squares + 1,) * 2, np.uint8)) > 0
