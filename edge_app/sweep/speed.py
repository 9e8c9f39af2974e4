"""How fast this board can sweep, measured on a synthetic slide through the reference optics."""

import os
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from calibration.profile import Profile
from edge_app.capture.simulator import REFERENCE_VIEW_PX
from edge_app.capture.source import Frame, Origin
from edge_app.capture.synthetic import SyntheticSlide
from edge_app.screener import Screener
from edge_app.slide.result import Preparation
from edge_app.sweep.picker import MIN_OVERLAP
from edge_app.sweep.queue import Job
from edge_app.sweep.sweep import Sweep

ANALYSIS_THREADS = min(max((os.cpu_count() or 1) - 1, 1), 3)  # one core is left for tracking
_STEP = 1 - MIN_OVERLAP  # of a view, from one that is analysed to the next
_ROW_STEP = 0.7  # as operators are told to
_ROUNDS = 2


@dataclass(frozen=True)
class Speed:
    mm2_per_s: float
    """Of views that are analysed, each counted whole although they overlap."""

    @property
    def deposit_minutes(self) -> float:
        """For a liquid-based deposit of 20 mm."""
        return Preparation.LIQUID.deposit_mm2 / (self.mm2_per_s * _STEP * _ROW_STEP) / 60

    def seconds_across(self, view_mm2: float) -> float:
        """The least time in which a cell may cross the picture."""
        return view_mm2 / self.mm2_per_s / _STEP


def measure_speed(screeners: Sequence[Screener]) -> Speed:
    """Both readings on a thread for each screener, while this one puts the views on a slide."""
    slide, (width, height), threads = (
        SyntheticSlide(diameter_mm=20),
        REFERENCE_VIEW_PX,
        len(screeners),
    )
    lefts = [round((3 + _STEP * number) * width) for number in range((1 + _ROUNDS) * threads)]
    views = [slide.crop(left, slide.size_px[1] // 2, width, height) for left in lefts]
    profile = Profile(um_per_px=slide.um_per_px)
    sweep = Sweep(screeners[0], profile, Preparation.LIQUID, more_screeners=screeners[1:])
    with closing(sweep):
        for batch in (views[:threads], views[threads:]):  # the first only warms the networks up
            began = time.perf_counter()
            for rgb in batch:
                sweep.enqueue(Job("view", partial(Frame, rgb, Origin.PHOTO)))
            sweep.cut()
        seconds = time.perf_counter() - began
    return Speed(len(batch) * width * height * (slide.um_per_px / 1000) ** 2 / seconds)
