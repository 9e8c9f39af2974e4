"""A stored scan: a pyramid of JPEG tiles, which a browser opens from a stick with no server.

Tiles are large, so that a smear is a few thousand files and FAT's clusters waste little.
"""

import itertools
from collections.abc import Iterator
from enum import IntEnum
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from pydantic import PositiveFloat, PositiveInt

from calibration.arrays import Pixels
from calibration.stored import Part
from edge_app.errors import InputError
from edge_app.scan.layout import Piece
from edge_app.vision.working import GLASS

SCAN = "scan"
MANIFEST = "scan.json"
SCRIPT = "scan.js"
UNSEEN = "unseen.png"
UNEXAMINED = "unexamined.png"
OVERVIEW = "overview.jpg"
SEAL = "SHA256SUMS"
FORMAT = 1
TILE_PX = 1024
GROUND_PX = 32


class Shown(IntEnum):
    """What a square of the scan shows. Where views overlap, the greater value stands."""

    UNSEEN = 0
    LOST = 1
    """It was seen, and its picture could not be kept."""
    UNEXAMINED = 2
    """Blurred, badly lit or too thick."""
    EXAMINED = 3


class Manifest(Part):
    format: int = FORMAT
    layout: str
    """The identity of the layout that it was built from."""
    um_per_px: PositiveFloat
    width: PositiveInt
    height: PositiveInt
    pieces: tuple[Piece, ...]
    tiles: tuple[tuple[int, int], ...]
    """The column and row of each tile at full resolution. The others are bare."""
    tile_px: Literal[1024] = 1024
    ground_px: Literal[32] = 32
    """The size of a pixel of the two masks."""
    lost_views: int = 0
    """With any, the scan is incomplete."""

    @property
    def levels(self) -> int:
        """Each is half the size of the one before, and the last is one tile."""
        return ((max(self.width, self.height) - 1) // TILE_PX).bit_length() + 1

    def size_px(self, level: int) -> tuple[int, int]:
        return -(-self.width >> level), -(-self.height >> level)

    def tiles_at(self, level: int) -> set[tuple[int, int]]:
        return {(column >> level, row >> level) for column, row in self.tiles}


def tile_name(level: int, column: int, row: int) -> str:
    return f"{level}/{column}_{row}.jpg"


def bare_glass(width: int, height: int) -> Pixels:
    """What stands in for ground that was not seen, so that the screener finds nothing there."""
    return np.full((height, width, 3), GLASS, np.uint8)


def has_scan(slide_folder: Path) -> bool:
    return (slide_folder / SCAN / SEAL).is_file()


class Scan:
    """Reads a stored scan as pixels. Raises `InputError` where it is missing or damaged."""

    def __init__(self, slide_folder: Path) -> None:
        self.folder = slide_folder / SCAN
        if not has_scan(slide_folder):
            raise InputError(f"{slide_folder} holds no finished scan")
        self.manifest = _manifest(self.folder / MANIFEST)
        self._tiles = [self.manifest.tiles_at(level) for level in range(self.manifest.levels)]

    def jpeg(self, level: int, column: int, row: int) -> bytes | None:
        """`None` for a bare tile."""
        if (column, row) not in self._tiles[level]:
            return None
        path = self.folder / tile_name(level, column, row)
        try:
            return path.read_bytes()
        except OSError as error:
            raise InputError(f"the scan's tile {path} is missing") from error

    def read(self, left: int, top: int, width: int, height: int, level: int = 0) -> Pixels:
        """Red, green and blue; bare glass where nothing was seen."""
        picture = bare_glass(width, height)
        columns = range(left // TILE_PX, (left + width - 1) // TILE_PX + 1)
        rows = range(top // TILE_PX, (top + height - 1) // TILE_PX + 1)
        for column, row in itertools.product(columns, rows):
            if (jpeg := self.jpeg(level, column, row)) is None:
                continue
            tile = cv2.imdecode(np.frombuffer(jpeg or b" ", np.uint8), cv2.IMREAD_COLOR_RGB)
            if tile is None or tile.shape[:2] != (TILE_PX, TILE_PX):
                name = self.folder / tile_name(level, column, row)
                raise InputError(f"the scan's tile {name} is damaged")
            x, y = column * TILE_PX - left, row * TILE_PX - top
            part = tile[max(-y, 0) : height - y, max(-x, 0) : width - x]
            picture[max(y, 0) : y + TILE_PX, max(x, 0) : x + TILE_PX] = part
        return picture

    def fields(self, overlap_um: float = 60) -> Iterator[tuple[tuple[int, int], Pixels]]:
        """All that was seen, to be screened again: the top left pixel of each field, and the field.

        Fields overlap, so that every cell is whole in one of them.
        """
        margin = round(overlap_um / self.manifest.um_per_px / 2)
        for column, row in sorted(self.manifest.tiles_at(1), key=lambda tile: tile[::-1]):
            left, top = (2 * TILE_PX * index - margin for index in (column, row))
            side = 2 * (TILE_PX + margin)
            yield (left, top), self.read(left, top, side, side)


class _Version(Part, extra="ignore", frozen=True):
    format: int


def _manifest(path: Path) -> Manifest:
    try:
        text = path.read_bytes()
        if (found := _Version.model_validate_json(text).format) != FORMAT:
            raise InputError(f"{path} is a scan of format {found}: it needs a newer papscreen")
        return Manifest.model_validate_json(text)
    except InputError:
        raise
    except (OSError, ValueError) as error:
        raise InputError(f"{path} is missing or damaged") from error
