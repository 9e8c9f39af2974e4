"""Where each view lies in the scan. A result keeps this, so its coordinates outlive the pixels."""

import hashlib
from collections.abc import Sequence
from enum import StrEnum

import numpy as np

from calibration.arrays import Floats, Integers, Mask
from calibration.stored import Array, Part
from edge_app.tracking.alignment import transform

_BLOCK_PX = 16  # a photograph that starts on one of JPEG's blocks loses least
_GAP_SHARE = 0.12  # of the usual piece's height, which leaves room for its name


class Side(StrEnum):
    """Of the camera's picture."""

    LEFT = "left"
    RIGHT = "right"
    TOP = "top"
    BOTTOM = "bottom"


class Piece(Part):
    """Views that are joined to each other. Where it lies beside other pieces means nothing."""

    left: int
    top: int
    width: int
    height: int
    views: int


class Layout(Part):
    """The arrays have a row for each of the result's fields, up to the last one that is placed."""

    um_per_px: float
    pieces: tuple[Piece, ...]
    """The one with most views first."""
    numbers: Array
    """Each field's piece, counted from 1; 0 if it has no place."""
    matrices: Array
    """2 × 3, from a field's pixels to the scan's."""
    sizes_px: Array
    matched: Array
    """Whether landmarks gave a field its place. Tracking alone can be some tens of µm off."""
    label_side: Side | None = None

    @property
    def size_px(self) -> tuple[int, int]:
        return (
            max((piece.left + piece.width for piece in self.pieces), default=0),
            max((piece.top + piece.height for piece in self.pieces), default=0),
        )

    @property
    def fields(self) -> list[int]:
        """Those that have a place."""
        return [int(field) for field in np.flatnonzero(self.numbers)]

    @property
    def identity(self) -> str:
        """Tells a scan that was built from this layout from any other."""
        return hashlib.sha256(self.matrices.tobytes() + self.sizes_px.tobytes()).hexdigest()[:16]

    def piece_of(self, field: int) -> int:
        return int(self.numbers[field]) if field < len(self.numbers) else 0

    def place(self, field: int, points_px: Floats) -> Floats:
        """Points of a field in millimetres from the scan's top left corner; NaN without a place."""
        points = np.asarray(points_px, float).reshape(-1, 2)
        if not self.piece_of(field):
            return np.full(points.shape, np.nan)
        return (transform(points, self.matrices[field]) + 0.5) * self.um_per_px / 1000

    def outline(self, field: int) -> Floats:
        """A field's four corner pixels, in the scan's pixels."""
        return corners(self.matrices[field], self.sizes_px[field])


def corners(matrix: Floats, size_px: Integers) -> Floats:
    return transform(np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * (size_px - 1), matrix)


def lay_out(
    um_per_px: float,
    groups: Sequence[Sequence[int]],
    matrices: Floats,
    sizes_px: Integers,
    matched: Mask,
    label_side: Side | None,
) -> Layout:
    """Sets groups of fields side by side, in rows. `matrices` place each field within its group."""
    groups = sorted(groups, key=lambda fields: (-len(fields), min(fields)))
    spans = [np.vstack([corners(matrices[f], sizes_px[f]) for f in fields]) for fields in groups]
    firsts = [np.floor(span.min(axis=0) + 1e-6) for span in spans]
    sizes = [
        np.ceil(span.max(axis=0) - 1e-6) - a + 1 for span, a in zip(spans, firsts, strict=True)
    ]
    places = _in_rows(np.array(sizes, np.int64).reshape(-1, 2))
    numbers, matrices = np.zeros(len(matrices), np.int32), matrices.copy()
    pieces = []
    for fields, first, (width, height), (left, top) in zip(
        groups, firsts, sizes, places, strict=True
    ):
        pieces.append(Piece(left=left, top=top, width=width, height=height, views=len(fields)))
        numbers[list(fields)] = len(pieces)
        matrices[list(fields), :, 2] += (left, top) - first
    return Layout(
        um_per_px=um_per_px,
        pieces=tuple(pieces),
        numbers=numbers,
        matrices=matrices,
        sizes_px=sizes_px,
        matched=matched,
        label_side=label_side,
    )


def _in_rows(sizes: Integers) -> list[tuple[int, int]]:
    """The top left corner of each box, in rows that make a roughly screen-shaped whole."""
    if not len(sizes):
        return []
    gap = _GAP_SHARE * np.median(sizes[:, 1]) + 3 * _BLOCK_PX
    padded = (np.ceil((sizes + gap) / _BLOCK_PX) * _BLOCK_PX).astype(np.int64)
    row_width = max(padded[:, 0].max(), np.sqrt(1.8 * padded.prod(axis=1).sum()))
    places, left, top, bottom = [], 0, 0, 0
    for width, height in padded.tolist():
        if left + width > row_width:
            left, top = 0, bottom
        places.append((left, top))
        left, bottom = left + width, max(bottom, top + height)
    return places
