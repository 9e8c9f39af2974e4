"""What one view adds to the map: its ground in squares of 20 µm."""

from enum import IntEnum

import cv2
import numpy as np

from calibration.arrays import Floats, Integers, Mask, Pixels
from edge_app.field import Ground

SQUARE_UM = 20.0
SQUARE_MM2 = (SQUARE_UM / 1000) ** 2
STAINED = 30
"""The darkness, out of 255, from which a square holds material."""

_DEPOSIT_REACH_UM = 50.0  # glass further than this outside a view's nuclei is not deposit
_UNNOTICED_OVERLAP = 0.05  # of a side: too few landmarks lie in it to align on
_MAX_STAINED = 0.1  # of a view of bare glass, which has its specks
_MIN_CYTOPLASM = 12  # the darkness of the 60 µm around a nucleus; a speck of 10 µm gives half of it
_SAMPLES = 4  # along the side of a square
_MIN_LIGHT = 12  # grey levels: in less, nothing can be made out
_GLASS_REACH = 15  # squares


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
    """Any grid over a view, as squares."""
    return cv2.resize(grid.astype(np.uint8), _across(size_um), None, 0, 0, cv2.INTER_NEAREST_EXACT)


def darkness_of(rgb: Pixels, size_um: tuple[float, float]) -> Pixels:
    """The share of the light that each square takes away, out of 255, in its darkest colour."""
    columns, rows = _across(size_um)
    samples = cv2.resize(rgb, (_SAMPLES * columns, _SAMPLES * rows))
    light = cv2.resize(samples, (columns, rows), interpolation=cv2.INTER_AREA)
    white = np.percentile(samples[::2, ::2], 98, axis=(0, 1))
    if white.max() < _MIN_LIGHT:
        return np.zeros((rows, columns), np.uint8)
    # Uncorrected light falls off towards the corners, so the glass nearby counts for more.
    nearby = cv2.dilate(light, np.ones((_GLASS_REACH, _GLASS_REACH), np.uint8))
    glass = np.clip(nearby, 0.75 * white, white).clip(1)
    return np.asarray(255 * (1 - (light / glass).min(axis=2)).clip(0), np.uint8)


def squares_of(
    ground: Pixels,
    nuclei_um: Floats,
    specks_um: Floats,
    darkness: Pixels,
    size_um: tuple[float, float],
) -> Pixels:
    """From the screener's `Ground`, which does not know glass among cells from glass outside."""
    table = np.array([_FROM_GROUND[kind] for kind in Ground], np.uint8)
    squares = table[stretch(ground, size_um)]
    # A dark spot on clean glass may be a nucleus, but it is no sign of deposit around it.
    has_cytoplasm = cv2.blur(darkness, (3, 3), borderType=cv2.BORDER_REPLICATE) >= _MIN_CYTOPLASM
    places = (nuclei_um // SQUARE_UM).astype(np.int32).clip(0, np.array(squares.shape[::-1]) - 1)
    if len(places := places[has_cytoplasm[places[:, 1], places[:, 0]]]):
        is_speck = _near(specks_um, squares.shape) & ~has_cytoplasm
        squares[(squares == Square.COVERED) & is_speck] = Square.BARE
        squares[(squares == Square.BARE) & _among(places, squares.shape)] = Square.COVERED
    elif (darkness >= STAINED).mean() <= _MAX_STAINED:
        squares[squares == Square.COVERED] = Square.BARE
    else:
        # Ink, blood or cells far out of focus: nothing was analysed, and the deposit may go on.
        squares[squares != Square.OBSCURED] = Square.UNUSABLE
    return np.asarray(squares)


def without_rim(squares: Pixels) -> Pixels:
    """Less the strips that a photograph may share with its neighbours unnoticed."""
    rows, columns = (side - round(_UNNOTICED_OVERLAP * side) for side in squares.shape)
    trimmed = np.zeros_like(squares)
    trimmed[:rows, :columns] = squares[:rows, :columns]
    return trimmed


def _across(size_um: tuple[float, float]) -> list[int]:
    """Columns and rows. Rounds rather down, so as not to gain area."""
    return [max(int(side / SQUARE_UM + 0.25), 1) for side in size_um]


def _near(points_um: Floats, shape: tuple[int, ...]) -> Mask:
    near = np.zeros(shape, np.uint8)
    for column, row in (points_um // SQUARE_UM).astype(int).tolist():
        cv2.rectangle(near, (column - 1, row - 1), (column + 1, row + 1), (1,), cv2.FILLED)
    return near > 0


def _among(places: Integers, shape: tuple[int, ...]) -> Mask:
    hull = cv2.convexHull(places)
    deposit = cv2.fillConvexPoly(np.zeros(shape, np.uint8), hull, (1,))
    cv2.polylines(deposit, [hull], True, (1,), int(2 * _DEPOSIT_REACH_UM / SQUARE_UM) - 1)
    return np.asarray(deposit > 0)
