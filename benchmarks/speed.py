"""Times the screener beside its peer: python -m benchmarks.speed DATA/cric/images PEER_FOLDER

The two take turns, so that both see the same machine. `benchmarks/peer.py` fills PEER_FOLDER.
"""

import sys
import time
from collections import Counter
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median
from unittest.mock import patch

import cv2
import numpy as np
import onnxruntime
from threadpoolctl import threadpool_limits

from edge_app import Screener
from edge_app.capture.images import find_images, read_image
from edge_app.screener import screener as pipeline

UM_PER_PX = 0.25
SIZES = [(640, 480, 0.25), (1376, 1020, 0.25), (2028, 1520, 0.62), (4056, 3040, 0.31)]
STAGES = {
    "correction": "prepare",
    "quality": "judge",
    "detection": "find",
    "patches": "observe",
    "classes": "score",
    "groups": "crowded_groups",
    "outlines": "outline",
    "clusters": "dense_clusters",
}


def ms(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return 1000 * (time.perf_counter() - start)


def peers(folder, threads):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    feed = {"images": np.random.default_rng(0).random((1, 3, 480, 640), np.float32)}
    return {
        path.stem: partial(onnxruntime.InferenceSession(path, options).run, None, feed)
        for path in sorted(Path(folder).glob("*.onnx"))
    }


def side_by_side(screener, fields, others):
    ours, theirs = [], {name: [] for name in others}
    for start in range(0, len(fields), 10):
        ours += [ms(screener.analyse, field, UM_PER_PX) for field in fields[start : start + 10]]
        for name, run in others.items():
            theirs[name] += [ms(run) for _ in range(3)]
    usual = {name: median(times) for name, times in theirs.items()}
    print(f"  ours: {median(ours):.1f} ms; nine in ten under {np.percentile(ours, 90):.1f}")
    print("  YOLO11n:", ", ".join(f"{name} {value:.1f} ms" for name, value in usual.items()))
    print(f"  {min(usual.values()) / median(ours):.2f} times as fast")


def stages(screener, fields):
    spent = Counter()

    def timed(name, function, *arguments):
        start = time.perf_counter()
        result = function(*arguments)
        spent[name] += 1000 * (time.perf_counter() - start)
        return result

    with ExitStack() as stack:
        for name, step in STAGES.items():
            timer = partial(timed, name, getattr(pipeline, step))
            stack.enter_context(patch.object(pipeline, step, timer))
        total = sum(ms(screener.analyse, field, UM_PER_PX) for field in fields)
    spent["the rest"] = total - spent.total()
    print("  mean ms:", ", ".join(f"{name} {t / len(fields):.2f}" for name, t in spent.items()))


def second_reading(screener, fields):
    first = sum(ms(screener.analyse, field, UM_PER_PX) for field in fields)
    both = sum(ms(screener.analyse, field, UM_PER_PX, True) for field in fields)
    cells = sum(screener.analyse(field, UM_PER_PX, True).second_readings for field in fields)
    each, limit = (both - first) / cells, screener.screening.second_reading_limit
    print(f"  second reading: {each:.1f} ms a cell, so {each * limit / 1000:.0f} s for {limit:,}")


def mosaic(fields, width, height, um_per_px):
    """Real fields side by side, at another scale."""
    zoom = UM_PER_PX / um_per_px
    fields = [field[:1000, :1360] for field in fields]  # they differ by a few pixels
    tiles = [cv2.resize(f, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA) for f in fields]
    rows, columns = -(-height // tiles[0].shape[0]), -(-width // tiles[0].shape[1])
    strips = [np.hstack(tiles[row * columns :][:columns]) for row in range(rows)]
    return np.vstack(strips)[:height, :width].copy()


def sizes(screener, kinds):
    for width, height, um_per_px in SIZES:
        for kind, fields in kinds.items():
            image = mosaic(fields, width, height, um_per_px)
            cells = len(screener.analyse(image, um_per_px).cells)
            usual = median(ms(screener.analyse, image, um_per_px) for _ in range(3))
            print(f"  {width}×{height} at {um_per_px}, {kind}, {cells} cells: {usual:.1f} ms")


def main(images, peer_folder):
    fields = [read_image(path) for path in find_images(Path(images))]
    screener = Screener.load()
    ranked = sorted(fields, key=lambda field: len(screener.analyse(field, UM_PER_PX).cells))
    for threads in (1, 2):
        print(f"threads: {threads}")
        cv2.setNumThreads(threads)
        screener = Screener.load(threads=threads)
        side_by_side(screener, fields, peers(peer_folder, threads))
        stages(screener, fields)
        second_reading(screener, fields[::5])
        sizes(screener, {"sparse": ranked[10:30], "crowded": ranked[-30:-10]})


if __name__ == "__main__":
    with threadpool_limits(1):
        main(*sys.argv[1:])
