"""Reads a tiled OME-TIFF, as `papscreen convert` writes it, a field at a time and at any size."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import tifffile

from calibration.arrays import Mask, Pixels
from edge_app.capture.source import Frame, Origin, Position
from edge_app.errors import ImageError

SYNTHETIC = "A synthetic slide."
"""The description of a picture that a program drew."""

FIELD_PX = 2048
_OVERLAP_UM = 80.0  # so that every cell is whole in one field
_UM_PER_UNIT = {"nm": 1e-3, "µm": 1.0, "mm": 1e3}
_MAX_TILE_PX = 4096
_FILL_PX = 32


@dataclass(frozen=True)
class TiledPicture:
    path: Path
    width: int
    height: int
    um_per_px: float | None
    """As the file states it."""
    synthetic: bool

    @classmethod
    def of(cls, path: Path) -> Self | None:
        """`None` for any other file, and for one that is damaged."""
        if path.suffix.lower() not in (".tif", ".tiff"):
            return None
        try:
            with tifffile.TiffFile(path) as tiff:
                page, description = tiff.pages.first, tiff.ome_metadata
                is_one = description and [series.axes for series in tiff.series] == ["YXS"]
                is_rgb = page.dtype == np.uint8 and page.samplesperpixel == 3
                if not (description and is_one and is_rgb and page.tile):
                    return None
                if max(page.tile) > _MAX_TILE_PX:
                    return None
                image = tifffile.xml2dict(description)["OME"]["Image"]
                unit = _UM_PER_UNIT.get(image["Pixels"].get("PhysicalSizeXUnit", "µm"), 0)
                scale = unit * float(image["Pixels"].get("PhysicalSizeX", 0))
                synthetic = image.get("Description") == SYNTHETIC
                return cls(path, page.imagewidth, page.imagelength, scale or None, synthetic)
        except Exception:  # noqa: BLE001 - the reader of plain pictures then says what is wrong
            return None

    def corners(self) -> list[tuple[int, int]]:
        """The top left pixel of each field. The last of a row or column takes what is left over."""
        lefts, tops = (range(0, max(n - FIELD_PX // 4, 1), FIELD_PX) for n in self._size)
        return [(left, top) for top in tops for left in lefts]

    def frame(self, corner: tuple[int, int], um_per_px: float, name: str) -> Frame:
        overlap = min(round(_OVERLAP_UM / um_per_px), FIELD_PX // 4)
        width, height = (
            side - at if side - at <= 1.25 * FIELD_PX else FIELD_PX + overlap
            for side, at in zip(self._size, corner, strict=True)
        )
        rgb = np.empty((height, width, 3), np.uint8)
        try:
            for x, y, tile in self._tiles(*corner, width, height):
                part = tile[max(-y, 0) : height - y, max(-x, 0) : width - x]
                rgb[max(y, 0) :, max(x, 0) :][: len(part), : part.shape[1]] = part
        except Exception as error:  # decoders raise almost anything on damaged bytes
            raise ImageError(f"{name}: it cannot be read whole ({error}); copy it again") from error
        position = Position(str(self.path), corner[0] * um_per_px, corner[1] * um_per_px)
        return Frame(
            rgb,
            Origin.PHOTO,
            name,
            synthetic=self.synthetic,
            position=position,
            visible=_photographed(rgb),
        )

    @property
    def _size(self) -> tuple[int, int]:
        return self.width, self.height

    def _tiles(
        self, left: int, top: int, width: int, height: int
    ) -> Iterator[tuple[int, int, Pixels]]:
        with tifffile.TiffFile(self.path) as tiff:
            page = tiff.pages.first
            down, across = page.tilelength, page.tilewidth
            rows = range(top // down, (top + height - 1) // down + 1)
            columns = range(left // across, (left + width - 1) // across + 1)
            for row, column in itertools.product(rows, columns):
                index = row * -(-self.width // across) + column
                tiff.filehandle.seek(page.dataoffsets[index])
                data = tiff.filehandle.read(page.databytecounts[index])
                if len(data) < page.databytecounts[index]:
                    raise ValueError("its end is missing")
                tile = page.decode(data or None, index, jpegtables=page.jpegtables)[0]
                pixels = np.full((down, across, 3), 255, np.uint8) if tile is None else tile[0]
                yield column * across - left, row * down - top, pixels


def _photographed(rgb: Pixels) -> Mask:
    """Blocks of one plain grey stand in for ground that was never seen: they are no bare glass."""
    rows, columns = (max(side // _FILL_PX, 1) for side in rgb.shape[:2])
    samples = rgb[: rows * _FILL_PX : 2, : columns * _FILL_PX : 2]
    blocks = samples.reshape(rows, len(samples) // rows, columns, -1)
    return np.asarray(blocks.min(axis=1).min(axis=2) != blocks.max(axis=1).max(axis=2))
