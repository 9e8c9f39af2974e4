"""Builds the scan from the recorded views, a tile at a time, so that its size costs no memory.

The views are deleted only once the scan is sealed. After a power cut, building starts again.
"""

import hashlib
import io
import itertools
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from calibration.arrays import Pixels
from edge_app.atomic import write_whole
from edge_app.scan.layout import Layout
from edge_app.scan.painting import Painter
from edge_app.scan.recording import discard_views
from edge_app.scan.tiles import (
    GROUND_PX,
    MANIFEST,
    OVERVIEW,
    SCAN,
    SCRIPT,
    SEAL,
    TILE_PX,
    UNEXAMINED,
    UNSEEN,
    Manifest,
    Shown,
    bare_glass,
    tile_name,
)
from edge_app.vision.working import halve

_MASKS = {
    UNSEEN: {Shown.UNSEEN: (58, 63, 74), Shown.LOST: (132, 104, 190)},
    UNEXAMINED: {Shown.UNEXAMINED: (232, 130, 20)},
}
_QUALITY = 80  # the most that keeps crowded ground under 0.7 MB per mm²
_REDUCED_QUALITY = 50  # the smaller levels are for finding one's way, and never for judging a cell


def build_scan(
    slide_folder: Path,
    layout: Layout | None,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> None:
    """Replaces any scan that the folder holds. An error leaves the views, for another try."""
    discard_scan(slide_folder)
    if layout and layout.pieces:
        _Pyramid(slide_folder, layout, on_progress).build()
    discard_views(slide_folder)


def discard_scan(slide_folder: Path) -> None:
    """By name, since a user's folder for results may hold anything."""
    folder = slide_folder / SCAN
    if not (folder / MANIFEST).is_file():
        return
    for name in (SEAL, SCRIPT, OVERVIEW, *_MASKS):
        (folder / name).unlink(missing_ok=True)
    for tile in list(folder.glob("[0-9]*/[0-9]*_[0-9]*.jpg*")):
        tile.unlink()
    (folder / MANIFEST).unlink()
    for emptied in [*folder.glob("[0-9]*/"), folder]:
        if not any(emptied.iterdir()):
            emptied.rmdir()


class _Pyramid:
    def __init__(
        self, slide_folder: Path, layout: Layout, on_progress: Callable[[int, int], None]
    ) -> None:
        self._folder, self._on_progress = slide_folder / SCAN, on_progress
        self._painter = Painter(slide_folder, layout)
        width, height = layout.size_px
        self._manifest = Manifest(
            layout=layout.identity,
            um_per_px=layout.um_per_px,
            width=width,
            height=height,
            pieces=layout.pieces,
            tiles=tuple(sorted(self._painter.tiles())),
        )
        self._tiles = [self._manifest.tiles_at(level) for level in range(self._manifest.levels)]
        self._ground = np.zeros((-(-height // GROUND_PX), -(-width // GROUND_PX)), np.uint8)
        self._checksums: dict[str, str] = {}
        self._painted = 0
        self._writer = ThreadPoolExecutor(1, "tiles")
        self._written: Future[None] | None = None

    def build(self) -> None:
        self._write(MANIFEST, self._manifest.model_dump_json().encode())  # marks the folder as ours
        last = self._manifest.levels - 1
        with self._writer:
            whole, (width, height) = self._tile(last, 0, 0), self._manifest.size_px(last)
            self._await_writer()
        manifest = self._manifest.model_copy(update={"lost_views": len(self._painter.lost)})
        self._write(OVERVIEW, _jpeg(whole[:height, :width], _QUALITY))
        for name, colours in _MASKS.items():
            self._write(name, _mask_png(self._ground, colours))
        self._write(MANIFEST, manifest.model_dump_json().encode())
        # A page that is opened from a file may load scripts, but no data.
        self._write(SCRIPT, f"scanLoaded({manifest.model_dump_json()});\n".encode())
        listing = "".join(f"{digest}  {name}\n" for name, digest in self._checksums.items())
        write_whole(self._folder / SEAL, listing.encode())

    def _tile(self, level: int, column: int, row: int) -> Pixels:
        """Writes a tile after the four under it, so that one tile of each level is in memory."""
        if level:
            tile, half = bare_glass(TILE_PX, TILE_PX), TILE_PX // 2
            for x, y in itertools.product((0, 1), repeat=2):
                under = (2 * column + x, 2 * row + y)
                if under in self._tiles[level - 1]:
                    tile[y * half :, x * half :][:half, :half] = halve(
                        self._tile(level - 1, *under)
                    )
        else:
            tile, shown = self._painter.paint(column, row)
            window = self._ground[row * len(shown) :, column * len(shown) :]
            window[: len(shown), : len(shown)] = shown[: len(window), : window.shape[1]]
            self._painted += 1
            self._on_progress(self._painted, len(self._tiles[0]))
        name, quality = tile_name(level, column, row), _REDUCED_QUALITY if level else _QUALITY
        self._await_writer()
        self._written = self._writer.submit(lambda: self._write(name, _jpeg(tile, quality)))
        return tile

    def _await_writer(self) -> None:
        """One tile is compressed and written while the next is painted. Raises its error."""
        if self._written:
            self._written.result()

    def _write(self, name: str, content: bytes) -> None:
        write_whole(self._folder / name, content)
        self._checksums[name] = hashlib.sha256(content).hexdigest()


def _jpeg(bgr: Pixels, quality: int) -> bytes:
    settings = [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_OPTIMIZE, 1]
    return cv2.imencode(".jpg", bgr, settings)[1].tobytes()


def _mask_png(ground: Pixels, colours: dict[Shown, tuple[int, int, int]]) -> bytes:
    """Transparent where there is no colour."""
    palette = [(*colours[shown], 255) if shown in colours else (0,) * 4 for shown in Shown]
    picture, content = Image.fromarray(ground), io.BytesIO()
    picture.putpalette([value for entry in palette for value in entry], "RGBA")
    picture.save(content, "PNG")
    return content.getvalue()
