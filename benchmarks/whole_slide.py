"""Times `papscreen screen` on a scanner's file of a liquid-based deposit.

python benchmarks/whole_slide.py DATA OUT [MM2] [svs|ome]

The deposit is a disc on a larger square of bare glass, at 0.5 µm per pixel, paved with LBC's normal
fields. The file is written once, and kept in OUT.
"""

import json
import math
import os
import subprocess
import sys
import time
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import tifffile

from edge_app.capture.images import find_images, read_image
from edge_app.vision.working import white_level, whiten

UM_PER_PX, PAVING_PX, TILE_PX, GLASS = 0.5, 512, 256, 240


def write_slide(data, path, deposit_mm2):
    fields = [read_image(file) for file in find_images(data / "lbc/NL")]
    fields = [np.minimum(whiten(rgb, white_level(rgb)), GLASS) for rgb in fields]
    fields.append(np.full_like(fields[0], GLASS))
    radius = math.sqrt(deposit_mm2 / math.pi) * 1000 / UM_PER_PX / PAVING_PX
    across = 8 * math.ceil(2.4 * radius / 8)
    chosen = np.random.default_rng(0).integers(len(fields) - 1, size=(across, across))
    chosen[np.hypot(*(np.indices(chosen.shape) - across / 2 + 0.5)) > radius] = len(fields) - 1

    def tiles(shrink):
        side, made = PAVING_PX // shrink, {}
        small = np.array(
            [cv2.resize(f, (side, side), interpolation=cv2.INTER_AREA) for f in fields]
        )
        for row, column in np.ndindex(across * side // TILE_PX, across * side // TILE_PX):
            (top, y), (left, x) = divmod(row * TILE_PX, side), divmod(column * TILE_PX, side)
            under = chosen[top:, left:][: max(TILE_PX // side, 1), : max(TILE_PX // side, 1)]
            if (key := (under.tobytes(), y, x)) not in made:
                rgb = np.hstack(np.hstack(small[under]))[y : y + TILE_PX, x : x + TILE_PX]
                made[key] = imagecodecs.jpeg8_encode(np.ascontiguousarray(rgb), 80)
            yield made[key]

    is_ome = path.suffix == ".tif"
    with tifffile.TiffWriter(path, bigtiff=True, ome=is_ome) as tiff:
        for shrink in (1, 4, 16):
            side = across * PAVING_PX // shrink
            ome = {"metadata": {"PhysicalSizeX": UM_PER_PX}, "subifds": 2}
            aperio = {"metadata": None, "description": f"Aperio Image\n{side}x{side}|MPP = 0.5"}
            layout = {"shape": (side, side, 3), "dtype": "u1", "tile": (TILE_PX, TILE_PX)}
            more = aperio if not is_ome else ome if shrink == 1 else {"subfiletype": 1}
            tiff.write(tiles(shrink), compression="jpeg", photometric="rgb", **layout, **more)
            if shrink == 1 and not is_ome:  # Aperio's second page is always a thumbnail
                tiff.write(fields[-1], compression="jpeg", metadata=None)


def main(data, out, deposit_mm2="300", kind="svs"):
    slide = Path(out, f"{deposit_mm2}.{'ome.tif' if kind == 'ome' else kind}")
    if not slide.exists():
        slide.parent.mkdir(parents=True, exist_ok=True)
        write_slide(Path(data), slide, float(deposit_mm2))
    program = [sys.executable, "-c", "from edge_app.cli import main; main()"]
    start = time.monotonic()
    child = subprocess.Popen([*program, "screen", slide, "--prep=liquid", "--out", f"{out}/result"])
    used = os.wait4(child.pid, 0)[2]
    result = json.loads(Path(out, "result/result.json").read_text())
    print(
        f"{len(result['fields'])} fields, deposit {result['deposit_mm2']:.0f} mm²: "
        f"{time.monotonic() - start:.0f} s, {used.ru_utime + used.ru_stime:.0f} s of processor, "
        f"{used.ru_maxrss / 1000:.0f} MB"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
