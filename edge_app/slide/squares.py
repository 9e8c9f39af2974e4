"""What one view adds to the map: its ground in squares of 20 µm."""

from enum import IntEnum

import cv2
import numpy as np

from calibration.arrays import Mask, Pixels
from edge_app.field import Field, Ground

SQUARE_UM = 20.0
SQUARE_MM2 = (SQUARE_UM / 1000) ** 2
_DEPOSIT_REACH_UM = 50.0  # glass further than this outside a view's nuclei is not deposit
_UNNOTICED_OVERLAP = 0.05  # of a side: too few landmarks lie in it to align on
_STAINED_BELOW = 0.85  # of the brightest glass
_MAX_STAINED = 0.1  # of a view of bare glass, which has its specks


class Square(IntEnum):
    """Where views overlap, the greater value stands."""

    UNSEEN = 0
    UNUSABLE = 1
    BARE = 2
    """Glass outside the deposit. It never counts as covered."""
    OBSCURED = 3
    COVERED = 4


_FROM_GROUND = {
    Ground.GLASS: Square.BARE,
    Ground.ANALYSED: Square.COVERED,
    Ground.OBSCURED: Square.OBSCURED,
    Ground.UNUSABLE: Square.UNUSABLE,
}


def stretch(grid: Pixels | Mask, size_um: tuple[float, float]) -> Pixels:
    """Any grid over a view, as squares. Rounds rather down, so as not to gain area."""
    size = [max(int(side / SQUARE_UM + 0.25), 1) for side in size_um]
    return cv2.resize(grid.astype(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT)


def squares_of(field: Field, rgb: Pixels, visible: Mask | None) -> Pixels:
    size_um = (field.width_px * field.um_per_px, field.height_px * field.um_per_px)
    table = np.array([_FROM_GROUND[ground] for ground in Ground], np.uint8)
    squares = table[stretch(field.ground, size_um)]
    if field.cells:
        squares[(squares == Square.BARE) & _among_cells(field, squares.shape)] = Square.COVERED
    elif _is_glass(rgb):
        squares[squares == Square.COVERED] = Square.BARE
    else:
        # Ink, blood or cells far out of focus: nothing was analysed, and the deposit may go on.
        squares[squares != Square.OBSCURED] = Square.UNUSABLE
    if visible is not None:
        squares[stretch(visible, size_um) == 0] = Square.UNSEEN
    return np.asarray(squares)


def trim_rim(squares: Pixels) -> None:
    """Takes off the strips that a photograph may share with its neighbours unnoticed."""
    rows, columns = (round(_UNNOTICED_OVERLAP * side) for side in squares.shape)
    squares[len(squares) - rows :] = squares[:, squares.shape[1] - columns :] = Square.UNSEEN


def _among_cells(field: Field, shape: tuple[int, ...]) -> Mask:
    cells = np.array([(cell.x, cell.y) for cell in field.cells]) * field.um_per_px / SQUARE_UM
    hull, deposit = cv2.convexHull(cells.astype(np.int32)), np.zeros(shape, np.uint8)
    cv2.fillConvexPoly(deposit, hull, (1,))
    cv2.polylines(deposit, [hull], True, (1,), int(2 * _DEPOSIT_REACH_UM / SQUARE_UM) - 1)
    return deposit > 0


def _is_glass(rgb: Pixels) -> bool:
    step = max(max(rgb.shape) // 128, 1)
    green = cv2.blur(rgb[::step, ::step, 1].copy(), (3, 3))
    return bool((green < _STAINED_BELOW * np.percentile(green, 98)).mean() <= _MAX_STAINED)
