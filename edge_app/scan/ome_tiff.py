"""A scan as a pyramidal OME-TIFF. Its tiles are copied as they are, so nothing more is lost."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import tifffile

from edge_app.atomic import replacing
from edge_app.capture.scanners import SYNTHETIC
from edge_app.scan.tiles import TILE_PX, Scan, bare_glass


def write_ome_tiff(scan: Scan, path: Path, synthetic: bool = False) -> None:
    manifest = scan.manifest
    scale = {f"PhysicalSize{axis}": manifest.um_per_px for axis in "XY"}
    described = {"Description": SYNTHETIC} if synthetic else {}
    with replacing(path) as draft, tifffile.TiffWriter(draft, bigtiff=True, ome=True) as tiff:
        for level in range(manifest.levels):
            width, height = manifest.size_px(level)
            px_per_cm = 10_000 / manifest.um_per_px / 2**level
            tiff.write(
                _tiles(scan, level),
                shape=(height, width, 3),
                dtype=np.uint8,
                tile=(TILE_PX, TILE_PX),
                photometric="rgb",
                compression="jpeg",
                resolution=(px_per_cm, px_per_cm),
                resolutionunit="centimeter",
                subfiletype=1 if level else 0,
                subifds=None if level else manifest.levels - 1,
                metadata=None if level else {"axes": "YXS", **scale, **described},
                software="papscreen",
            )


def _tiles(scan: Scan, level: int) -> Iterator[bytes]:
    settings = [cv2.IMWRITE_JPEG_OPTIMIZE, 1]
    bare = cv2.imencode(".jpg", bare_glass(TILE_PX, TILE_PX), settings)[1].tobytes()
    columns, rows = (range(-(-side // TILE_PX)) for side in scan.manifest.size_px(level))
    for row, column in itertools.product(rows, columns):
        yield scan.jpeg(level, column, row) or bare
