"""Measures the scan on real material at 10×: python -m benchmarks.scan STEP ...

sweeps DATA          size, seams and the share of the loop, with the simulated hand
hand DATA            seams between real hand-moved frames
strip DATA FOLDER    memory while a seventh of a smear is taken in; it leaves the views in FOLDER.
                     A third argument is its height: 25 mm make a whole smear.
smear FOLDER         repeats that strip to 1,000 mm², in FOLDER/smear
writing FOLDER       memory while the result of that smear is written
painting FOLDER      memory while its scan is built
opening FOLDER       how long that scan takes to open from a file, in Chromium
"""

import itertools
import resource
import shutil
import sys
import time
import tracemalloc
from collections import Counter
from functools import wraps
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from calibration.profile import Profile
from edge_app import Screener
from edge_app.capture.images import find_images, read_image
from edge_app.capture.simulator import REFERENCE_VIEW_PX, Hand, Microscope, Picture
from edge_app.capture.source import Frame, Origin, frames_of
from edge_app.cli.memory import share_one_heap
from edge_app.reports.results import STORED, write_results
from edge_app.scan import building
from edge_app.scan.building import build_scan
from edge_app.scan.layout import Piece
from edge_app.scan.recording import VIEWS, Recorder
from edge_app.scan.stitching import Stitcher
from edge_app.scan.tiles import SCAN, TILE_PX, Shown
from edge_app.slide.cell_count import UNCOUNTED
from edge_app.slide.result import SlideResult
from edge_app.sweep.sweep import Sweep
from edge_app.vision.working import prepare
from tests.real import cric_fields, mosaic
from tests.scans import seam_errors_um, seams
from tests.spots import SpotScreener

UM_PER_PX = 0.62
HANDS = [Hand(), Hand(0.5, views_per_s=1.5, turn_deg=9), Hand(0.2, views_per_s=5, passes=2)]
STRIPS = 7
spent = Counter()


def timed(name, function):
    """Adds up the processor time that the calling thread spends in it."""

    @wraps(function)
    def wrapper(*arguments):
        began = time.thread_time()
        try:
            return function(*arguments)
        finally:
            spent[name] += time.thread_time() - began

    return wrapper


def peak_mb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 // 10**6


def stored(folder):
    return SlideResult.from_bytes((folder / STORED).read_bytes())


def size(folder, layout, ground):
    """The bare glass that the sweep saw round the ground counts as bytes, but not as area."""
    mm2 = ground[..., 0].size * (UM_PER_PX / 1000) ** 2
    files = [path for path in (folder / SCAN).rglob("*") if path.is_file()]
    mb = sum(path.stat().st_size for path in files) / 10**6
    return f"{mm2:,.1f} mm² in {len(layout.pieces)} pieces, {mb / mm2:.2f} MB per mm²"


def sweeps(data):
    cv2.setNumThreads(1)
    Stitcher.add, Stitcher.layout = (timed("scan", f) for f in (Stitcher.add, Stitcher.layout))
    Recorder._write = timed("scan", Recorder._write)
    Microscope.read = timed("drawing", Microscope.read)
    oral = [prepare(read_image(path), 0.23).image for path in find_images(data / "oral")]
    width = min(field.shape[1] for field in oral)
    grounds = {
        "CRIC": mosaic(cric_fields(data), 9, 9),
        "oral": np.vstack([field[:, :width] for field in oral]),
    }
    screener = Screener.load()
    for name, hand in [*(("CRIC", hand) for hand in HANDS), ("oral", HANDS[0])]:
        microscope = Microscope(Picture(grounds[name], UM_PER_PX), hand=hand)
        with TemporaryDirectory() as scratch:
            folder = Path(scratch)
            sweep = Sweep(screener, microscope.profile(), "liquid", recorder=Recorder(folder))
            spent.clear()
            began = time.process_time()
            for frame in frames_of(microscope):
                sweep.feed(frame)
            result = sweep.finish()
            loop_s = time.process_time() - began - spent["drawing"]
            frames = [int(field.source.split()[-1]) - 1 for field in result.fields]
            errors = seam_errors_um(folder, result.layout, list(map(microscope.placement, frames)))
            timed("building", build_scan)(folder, result.layout)
            print(
                f"{name}, {hand}\n"
                f"  {size(folder, result.layout, grounds[name])}; seams: median "
                f"{np.median(errors):.2f} µm, 99% {np.percentile(errors, 99):.2f}, worst "
                f"{errors.max():.2f}; {spent['scan'] / loop_s:.1%} of the loop's {loop_s:.1f} s; "
                f"built in {spent['building']:.1f} s",
                flush=True,
            )


def hand(data):
    """Nothing gives these frames' true places, so the two sides of each seam are correlated."""
    frames = [read_image(path) for path in find_images(data / "hand_sweep")]
    with TemporaryDirectory() as scratch:
        folder, profile = Path(scratch), Profile(um_per_px=UM_PER_PX)
        sweep = Sweep(Screener.load(), profile, "liquid", recorder=Recorder(folder))
        for number, rgb in enumerate(frames):
            sweep.feed(Frame(rgb, Origin.VIDEO, str(number)))
        result = sweep.finish()
        layout, misses = result.layout, []

        def around(at, field, side=48):
            matrix = layout.matrices[field] - np.column_stack([np.zeros((2, 2)), at - side / 2])
            green = frames[int(result.fields[field].source)][..., 1].astype(np.float32)
            return cv2.warpAffine(green, matrix, (side, side), borderValue=np.nan)

        for at, *fields in itertools.islice(seams(folder, layout), 0, None, 3):
            pair = [around(at, field) for field in fields]
            if all(patch.std() > 8 for patch in pair):  # false too where a frame's edge cuts it
                window = cv2.createHanningWindow(pair[0].shape, cv2.CV_32F)
                misses.append(np.hypot(*cv2.phaseCorrelate(*pair, window)[0]))
    print(
        f"{len(frames)} frames, {len(layout.fields)} kept, {len(layout.pieces)} pieces; at "
        f"{len(misses)} places on seams: median {np.median(misses):.2f} px, "
        f"99% {np.percentile(misses, 99):.2f}, worst {max(misses):.2f}"
    )


class Patchwork:
    """Endless ground of real fields, each turned and stretched so that no place is like another."""

    SIDE = 380

    def __init__(self, data):
        self._fields = [field.rgb for field in cric_fields(data)[::10]]

    def _patch(self, column, row):
        random = np.random.default_rng([column, row])
        matrix = cv2.getRotationMatrix2D((270, 200), random.uniform(0, 360), 1)
        matrix[:, :2] += random.uniform(-0.15, 0.15, (2, 2))
        field = self._fields[random.integers(len(self._fields))]
        return cv2.warpAffine(field, matrix, (self.SIDE,) * 2, borderMode=cv2.BORDER_REFLECT)

    def crop(self, left, top, width, height):
        columns, rows = (
            range(first // self.SIDE, (first + length) // self.SIDE + 1)
            for first, length in ((left, width), (top, height))
        )
        ground = cv2.vconcat([cv2.hconcat([self._patch(x, y) for x in columns]) for y in rows])
        return ground[top % self.SIDE :, left % self.SIDE :][:height, :width].copy()


class Sampling(SpotScreener):
    """The real model reads a view now and then, so that it holds its memory but takes no time."""

    def __init__(self):
        self._real, self._count = Screener.load(), itertools.count()
        super().__init__(self._real.screening)

    def analyse(self, *arguments, **options):
        reader = super() if next(self._count) % 100 else self._real
        return reader.analyse(*arguments, **options)


def strip(data, folder, height_mm="3.6"):
    cv2.setNumThreads(1)
    ground, (width, height) = Patchwork(data), REFERENCE_VIEW_PX
    lefts, tops = (
        range(0, round(1000 * mm / UM_PER_PX - side / 2), side * 3 // 4)
        for mm, side in zip((40, float(str(height_mm))), REFERENCE_VIEW_PX, strict=True)
    )
    folder.mkdir(parents=True, exist_ok=True)
    recorder = Recorder(folder, fresh=True)
    sweep = Sweep(Sampling(), Profile(um_per_px=UM_PER_PX), "conventional", recorder=recorder)
    print(f"before the first view: {peak_mb()} MB")
    for row, top in enumerate(tops):
        for left in lefts[:: -1 if row % 2 else 1]:
            sweep.feed(Frame(ground.crop(left, top, width, height), Origin.PHOTO, f"{left} {top}"))
        print(f"row {row + 1} of {len(tops)}: {peak_mb()} MB", flush=True)
    result = sweep.finish()
    (folder / STORED).write_bytes(result.to_bytes())
    print(f"{result.area_mm2:,.0f} mm², {result.squamous_cells:,} cells: {peak_mb()} MB at most")


def smear(folder):
    """The copies lie one under the other, and their views are links to the strip's."""
    one, whole = stored(folder), folder / "smear"
    layout, (width, height), fields = one.layout, one.layout.size_px, []
    shutil.rmtree(whole, ignore_errors=True)
    (whole / VIEWS).mkdir(parents=True)
    for copy, (number, field) in itertools.product(range(STRIPS), enumerate(one.fields)):
        cells = field.cells.copy()
        cells["id"][cells["id"] != UNCOUNTED] += copy * one.squamous_cells
        (whole / VIEWS / f"{len(fields)}.view").hardlink_to(folder / VIEWS / f"{number}.view")
        fields.append(field.model_copy(update={"cells": cells}))

    def repeated(record, *names):
        return {name: np.concatenate([getattr(record, name)] * STRIPS) for name in names}

    arrays = repeated(layout, "numbers", "matrices", "sizes_px", "matched")
    arrays["matrices"][:, 1, 2] += height * np.arange(STRIPS).repeat(len(one.fields))
    piece = Piece(left=0, top=0, width=width, height=STRIPS * height, views=len(fields))
    changes = {name: STRIPS * getattr(one, name) for name in ("squamous_cells", "flagged_cells")}
    changes |= repeated(one, "scores", "high_scores") | {"area_mm2": STRIPS * one.area_mm2}
    changes["rows"] = tuple(
        row.model_copy(update={"total": STRIPS * row.total}) for row in one.rows
    )
    changes["layout"] = layout.model_copy(update=arrays | {"pieces": (piece,)})
    result = one.model_copy(update=changes | {"fields": tuple(fields)})
    (whole / STORED).write_bytes(result.to_bytes())
    print(f"{result.area_mm2:,.0f} mm², {len(fields):,} views, {result.flagged_cells:,} flagged")


def writing(folder):
    result = stored(folder / "smear")
    tracemalloc.start()
    result.to_bytes()
    print(f"packing the result adds {tracemalloc.get_traced_memory()[1] // 10**6} MB in Python")
    tracemalloc.stop()
    timed("writing", write_results)(result, "A smear", folder / "smear")
    print(f"{peak_mb()} MB at most, {spent['writing']:.0f} s")


def painting(folder, blocks=8):
    """Memory does not grow with the tiles, so only the first blocks of 4 × 4 are painted, and they
    stand in for the rest at the smaller levels."""
    cv2.setNumThreads(1)
    paint, painted = building._Pyramid._tile, []

    def tile(pyramid, level, column, row):
        if level != 2:
            pyramid._ground[:] = Shown.EXAMINED
            return paint(pyramid, level, column, row)
        if len(painted) < blocks:
            painted.append(timed("painting", paint)(pyramid, level, column, row))
        return painted[(column + row) % len(painted)]

    building._Pyramid._tile = tile
    result = stored(folder / "smear")
    build_scan(folder / "smear", result.layout)
    mm2 = blocks * (4 * TILE_PX * UM_PER_PX / 1000) ** 2
    print(f"{peak_mb()} MB at most, {spent['painting'] / mm2:.2f} s per mm²")


def opening(folder):
    """From the request for the page until the scan's tiles are decoded and its rings drawn."""
    from playwright.sync_api import sync_playwright

    from tests.clinic import Clinic

    folder /= "smear"
    shown = """() => {
        const tiles = [...document.querySelectorAll("img.leaflet-tile")];
        return tiles.length && tiles.every((tile) => tile.complete) && performance.now();
    }"""
    with TemporaryDirectory() as scratch, sync_playwright() as playwright:
        clinic, stick = Clinic(Path(scratch)), Path(scratch) / "stick"
        slide = clinic.screen("K-1", **dict(stored(folder)))
        clinic.visit(stick)
        (stick / f"papscreen/slides/{slide.uuid}" / SCAN).symlink_to((folder / SCAN).resolve())
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        system = browser.new_browser_cdp_session()

        def processor_s():
            return sum(
                p["cpuTime"] for p in system.send("SystemInfo.getProcessInfo")["processInfo"]
            )

        for file in (stick / "papscreen/index.html", folder.resolve() / "report.html"):
            page, times = browser.new_page(viewport={"width": 1440, "height": 900}), []
            for _ in range(4):
                page.goto((stick / "papscreen/reviews").as_uri())
                began = processor_s()
                page.goto(file.as_uri(), wait_until="commit")
                clock_ms = page.wait_for_function(shown, polling=50).json_value()
                times.append(f"{processor_s() - began:.2f} ({clock_ms / 1000:.2f})")
            page.close()
            print(f"{file.name}, seconds of all Chromium's processes (and of the clock):", *times)


if __name__ == "__main__":
    steps = {
        step.__name__: step for step in (sweeps, hand, strip, smear, writing, painting, opening)
    }
    share_one_heap()
    steps[sys.argv[1]](*map(Path, sys.argv[2:]))
