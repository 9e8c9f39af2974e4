"""How fast this board is, on views of a synthetic slide through the reference optics."""

import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing

from edge_app.capture.simulator import REFERENCE_VIEW_PX, Hand, Microscope, Picture
from edge_app.capture.source import Frame
from edge_app.capture.synthetic import SyntheticSlide
from edge_app.screener import Screener
from edge_app.slide.result import Preparation
from edge_app.sweep.speed import ANALYSIS_THREADS, measure_speed
from edge_app.sweep.sweep import Sweep

_FRAMES = 6


def bench_lines(bundle: str | None, seconds: float) -> Iterator[str]:
    screener, slide = Screener.load(bundle), SyntheticSlide()
    width, height = REFERENCE_VIEW_PX
    view_mm2 = width * height * (slide.um_per_px / 1000) ** 2
    field = slide.crop(width, height, width, height)
    cells = len(screener.analyse(field, slide.um_per_px).cells)
    yield f"A synthetic field of {width}×{height} pixels, {view_mm2:.1f} mm², {cells} cells"

    fields_per_s = _rate(lambda rgb: screener.analyse(rgb, slide.um_per_px), [field], seconds)
    yield f"Analysis, on one thread: {fields_per_s:.1f} fields per second"

    microscope = Microscope(Picture(field, slide.um_per_px), hand=Hand(views_per_s=1))
    frames = [microscope.read() for _ in range(_FRAMES)]
    with closing(Sweep(screener, microscope.profile(), Preparation.LIQUID)) as sweep:
        frames_per_s = _tracking_rate(sweep, frames, seconds)
    yield f"Tracking, on another: {frames_per_s:.0f} frames per second"

    speed = measure_speed([screener, *(Screener.load(bundle) for _ in range(ANALYSIS_THREADS - 1))])
    yield f"A sweep with both readings, as the device runs it: {speed.mm2_per_s:.1f} mm² per second"
    yield f"A liquid-based deposit of 20 mm would take at least {speed.deposit_minutes:.1f} minutes"


def _tracking_rate(sweep: Sweep, frames: list[Frame], seconds: float) -> float:
    """To and fro over ground that is soon all analysed."""

    def follow(frame: Frame) -> None:
        sweep.feed(frame)
        sweep.progress()

    return _rate(follow, frames + frames[::-1], seconds / 2)


def _rate(work: Callable[..., object], inputs: Sequence[object], seconds: float) -> float:
    """From the median time, which a slow start does not move."""
    times: list[float] = []
    for given in itertools.cycle(inputs):
        began = time.perf_counter()
        work(given)
        times.append(time.perf_counter() - began)
        if sum(times) >= seconds and len(times) >= len(inputs):
            break
    return 1 / sorted(times)[len(times) // 2]
