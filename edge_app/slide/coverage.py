"""The map of what was analysed, and what it shows of the deposit's extent."""

from typing import NamedTuple

import cv2
import numpy as np

from calibration.arrays import Floats, Integers, Mask, Pixels
from edge_app.slide.squares import SQUARE_MM2, SQUARE_UM, Square
from edge_app.tracking.alignment import bounds, compose, invert, transform, translation

COLOURS = {
    Square.UNSEEN: (58, 63, 74),
    Square.UNUSABLE: (214, 69, 65),
    Square.BARE: (226, 229, 234),
    Square.OBSCURED: (240, 173, 46),
    Square.COVERED: (72, 170, 160),
}
_PICTURE_PX = 320
_STEP = 4  # the extent is judged on every fourth square
_BARE_MARGIN_STEPS = 3  # 240 µm of bare glass end a deposit
_MAX_OPEN_EDGE = 0.005


class Extent(NamedTuple):
    spanned_mm2: float
    """Between the outermost parts of the deposit, less the bare glass: the least it can be."""
    bounded_mm2: float | None
    """The deposit with its unseen holes, if bare glass was seen all round it."""


class CoverageMap:
    """Grows in any direction. A pose takes µm in a view to µm on this map."""

    def __init__(self) -> None:
        self.counts = np.zeros(len(Square), np.int64)
        """Of each kind of square."""
        self._grid = np.zeros((0, 0), np.uint8)
        self._origin = np.zeros(2, np.int64)
        # Both are asked for at every frame, and change only with an analysed one.
        self._drawn: tuple[Pixels, Floats] | None = None
        self._extent: Extent | None = None

    def paint(self, pose: Floats, squares: Pixels) -> Integers:
        """Returns the change in `counts`."""
        matrix = _in_squares(pose)
        first, last = np.rint(bounds((squares.shape[1], len(squares)), matrix)).astype(np.int64)
        laid = _sampled(squares, compose(invert(matrix), translation(first)), last - first)
        window = self._window(first, laid.shape)
        changed = laid > window
        gain = _count(laid[changed]) - _count(window[changed])
        window[changed] = laid[changed]
        self.counts += gain
        self._drawn = self._extent = None
        return gain

    def read(self, pose: Floats, shape: tuple[int, ...]) -> Pixels:
        """The squares under a view, as it sees them."""
        if not self._grid.size:
            return np.zeros(shape, np.uint8)
        matrix = compose(translation(-self._origin), _in_squares(pose))
        return _sampled(self._grid, matrix, np.array(shape[::-1]))

    def picture(self, view: tuple[Floats, tuple[float, float]] | None = None) -> Pixels:
        """The map in colour, with a view (pose and size) outlined."""
        self._drawn = self._drawn or self._draw()
        picture, matrix = self._drawn[0].copy(), self._drawn[1]
        if view:
            box = transform(bounds(view[1], view[0]) / SQUARE_UM - self._origin, matrix)
            first, last = np.rint(box).astype(int).tolist()
            cv2.rectangle(picture, first, last, (255, 255, 255), 2)
        return picture

    def extent(self) -> Extent:
        self._extent = self._extent or _extent(np.pad(self._grid[::_STEP, ::_STEP], 1))
        return self._extent

    def _draw(self) -> tuple[Pixels, Floats]:
        left, top, width, height = cv2.boundingRect(self._grid) if self._grid.size else (0,) * 4
        palette = np.array([COLOURS[square] for square in Square], np.uint8)
        if not width:
            return palette[np.zeros((_PICTURE_PX, _PICTURE_PX), np.uint8)], np.zeros((2, 3))
        pad = max(width, height) // 12 + 1
        scale = _PICTURE_PX / (max(width, height) + 2 * pad)
        size = (round((width + 2 * pad) * scale), round((height + 2 * pad) * scale))
        matrix = scale * np.array([[1, 0, pad - left], [0, 1, pad - top]])
        small = cv2.warpAffine(self._grid, matrix, size, flags=cv2.INTER_NEAREST)
        return palette.take(small.view(np.uint8), axis=0), matrix

    def _window(self, corner: Integers, shape: tuple[int, ...]) -> Pixels:
        if not self._grid.size:
            self._grid, self._origin = np.zeros(shape, np.uint8), corner
        size = np.array(self._grid.shape[::-1])
        lacking = np.array([self._origin - corner, corner + shape[::-1] - self._origin - size])
        if (lacking > 0).any():
            growth = np.where(lacking > 0, lacking + size // 4, 0)  # so that copying stays rare
            self._grid = np.pad(self._grid, growth.T[::-1])
            self._origin = self._origin - growth[0]
        left, top = corner - self._origin
        return self._grid[top : top + shape[0], left : left + shape[1]]


def _extent(coarse: Pixels) -> Extent:
    step_mm2 = _STEP**2 * SQUARE_MM2
    not_bare = coarse != Square.BARE
    material = (not_bare & (coarse != Square.UNSEEN)).astype(np.uint8)
    deposit = cv2.morphologyEx(material, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))  # no specks
    contours = cv2.findContours(deposit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    if not contours:
        return Extent(0.0, None)
    hull = cv2.fillConvexPoly(np.zeros_like(deposit), cv2.convexHull(np.vstack(contours)), (1,))
    spanned_mm2 = np.count_nonzero(hull & not_bare) * step_mm2

    within = cv2.drawContours(np.zeros_like(deposit), contours, -1, (1,), cv2.FILLED) > 0
    edge = within & _near(~within, 1)
    open_edge = edge & _near(~within & (coarse == Square.UNSEEN), _BARE_MARGIN_STEPS)
    if np.count_nonzero(open_edge) > _MAX_OPEN_EDGE * np.count_nonzero(edge):
        return Extent(spanned_mm2, None)
    return Extent(spanned_mm2, np.count_nonzero(within & not_bare) * step_mm2)


def _in_squares(pose: Floats) -> Floats:
    """Moved by whole squares, so that an upright view keeps every one of its own."""
    return np.column_stack([pose[:, :2], np.rint(pose[:, 2] / SQUARE_UM)])


def _sampled(grid: Pixels, matrix: Floats, size: Integers) -> Pixels:
    """A grid of this width and height, whose squares `matrix` takes into the one given."""
    centred = compose(translation(np.full(2, -0.5)), compose(matrix, translation(np.full(2, 0.5))))
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(grid, centred, size.clip(1).tolist(), flags=flags)


def _count(squares: Pixels) -> Integers:
    return np.bincount(squares.ravel(), minlength=len(Square))


def _near(mask: Mask, steps: int) -> Mask:
    return cv2.dilate(mask.view(np.uint8), np.ones((2 * steps + 1,) * 2, np.uint8)) > 0
