"""Long runs of the device's loop: python -m benchmarks.endurance [frames|views|slides|records]...

frames   20,000 frames of the reference camera, through the real model
views    10,000 views on one slide
slides   200 slides in a row
records  a slide screened and exported, beside 1,000 and 10,000 earlier ones
"""

import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

import numpy as np

from edge_app import Screener
from edge_app.capture.simulator import REFERENCE_VIEW_PX
from edge_app.capture.source import Frame, Origin
from edge_app.capture.synthetic import SyntheticSlide
from edge_app.stick import layout as stick
from edge_app.store import slides
from tests.device import Device, sweep_frames


def memory_mb():
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmRSS")) / 1000


def sweep(slide, view_px, step_px):
    """Row by row over a square inside the deposit."""
    (width, height), side = view_px, int(0.7 * slide.size_px[0])
    margin, lefts = (slide.size_px[0] - side) // 2, range(0, side - width, step_px)
    rise = int(0.8 * height)
    for row, top in enumerate(range(0, side - height, rise)):
        way = lefts[:: -1 if row % 2 else 1]
        turn = [(way[-1], y) for y in range(top + step_px, top + rise, step_px)]
        for x, y in [(x, top) for x in way] + turn:
            yield Frame(slide.crop(margin + x, margin + y, width, height), Origin.VIDEO)


def long_slide(device, frames, count, done):
    """Times the loop alone, in five parts. `done` tells how far it has got."""
    device.loop.start("K-1")
    before = (0, 0.0)
    for part in range(1, 6):
        spent, fed = 0.0, 0
        while done(before[0] + fed) < count * part / 5:
            device.camera.frames.append(next(frames))
            start = time.perf_counter()
            device.wait(1 / 30)
            spent, fed = spent + time.perf_counter() - start, fed + 1
        progress = device.status.progress
        area = progress.tally.area_mm2
        print(
            f"  to frame {before[0] + fed:,}, view {progress.views:,}: "
            f"{fed / spent:.0f} frames and {(area - before[1]) / spent:.1f} mm² a second, "
            f"{memory_mb():.0f} MB",
            flush=True,
        )
        before = (before[0] + fed, area)
    start, record = time.perf_counter(), device.loop.finish()
    size = (device.store.slide_folder(record.uuid) / slides.RESULT).stat().st_size / 1e6
    print(
        f"  {record.squamous_cells:,} cells in {record.area_mm2:.0f} mm²: {size:.1f} MB, ", end=""
    )
    print(f"stored in {time.perf_counter() - start:.1f} s")


def run_frames(folder):
    frames = sweep(SyntheticSlide(diameter_mm=56, cells_per_mm2=100), REFERENCE_VIEW_PX, 140)
    long_slide(Device(folder, Screener.load), frames, 20_000, lambda fed: fed)


def run_views(folder):
    device = Device(folder)
    frames = sweep(SyntheticSlide(diameter_mm=40, cells_per_mm2=420), (480, 360), 140)
    long_slide(device, frames, 10_000, lambda _: device.status.progress.views)


def one_slide(device, number):
    start = time.perf_counter()
    device.loop.start(f"K-{number}")
    device.show(replace(frame, origin=Origin.VIDEO) for frame in sweep_frames()[:16])
    record = device.loop.finish()
    stick.write_receipt(device.plug_in(f"sd{number}"), [record])
    device.sticks.visit_again()
    device.sticks.poll()
    (device.settings.sticks / f"sd{number}").rename(device.store.folder.parent / f"out{number}")
    return time.perf_counter() - start


def run_slides(folder):
    device = Device(folder, Screener.load)
    for part in range(5):
        usual = np.median([one_slide(device, 40 * part + number) for number in range(40)])
        print(f"  to slide {40 * part + 40}: {usual:.2f} s each, {memory_mb():.0f} MB", flush=True)


def run_records(folder):
    device = Device(folder)
    one_slide(device, 0)
    (model,) = slides.select(device.store, "")
    for count in (1000, 10_000):
        last = slides.select(device.store, "ORDER BY seq DESC LIMIT 1")[0].seq
        with device.store.transaction():
            for seq in range(last + 1, count):
                changes = {"seq": seq, "uuid": str(uuid4()), "code": f"E-{seq}"}
                slides.adopt(device.store, model.model_copy(update=changes))
                slides.acknowledge(device.store, changes["uuid"])
        usual = np.median([one_slide(device, count + number) for number in range(7)])
        print(f"  beside {count:,} slides: {usual:.2f} s")


if __name__ == "__main__":
    for name in sys.argv[1:] or ["frames", "views", "slides", "records"]:
        print(name)
        with TemporaryDirectory() as scratch:
            globals()[f"run_{name}"](Path(scratch))
