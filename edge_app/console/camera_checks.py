"""Judges a few seconds of a camera's frames: with the stage at rest, and while it moves."""

import itertools
from collections.abc import Iterable

import numpy as np

from calibration.profile import MAX_SMEAR_UM, Profile
from edge_app.capture.source import Frame
from edge_app.console.doctor import Verdict
from edge_app.messages import _
from edge_app.sweep.focus import SHARP, focus_of
from edge_app.tracking.dust import Dust
from edge_app.tracking.landmarks import find_landmarks
from edge_app.tracking.tracker import Tracker

# None of these limits was tried on a real camera.
_FEWEST_PER_S = 10  # at a view a second, frames then overlap by nine tenths
_MAX_FLICKER = 0.06
_MAX_COLOUR_DRIFT = 0.02
_MOVING_MM_S = 0.1
_FEWEST_MOVING = 5
_MIN_GOOD_SHARE = 0.8
_NO_FRAMES: Verdict = "fault", _("no picture has arrived yet")


def at_rest(frames: Iterable[Frame]) -> Verdict:
    """The frame rate, and whether exposure and colour stay put in what is reported and shown."""
    seen = [(f.time_s, f.exposure, f.rgb[::16, ::16].mean(axis=(0, 1)) + 1) for f in frames]
    if len(seen) < 2 or seen[-1][0] <= seen[0][0]:
        return _NO_FRAMES
    times, exposures, colours = zip(*seen, strict=True)
    brightness = np.mean(colours, axis=1)
    flicker = np.ptp(brightness) / brightness.mean()
    drift = np.ptp(np.array(colours) / brightness[:, None], axis=0).max()
    rate = (len(times) - 1) / (times[-1] - times[0])
    figures = _(
        "%(rate).0f frames a second; brightness varies by %(flicker).0f%%, colour by %(drift).0f%%",
        rate=rate,
        flicker=100 * flicker,
        drift=100 * drift,
    )
    if any(exposure != exposures[0] for exposure in exposures):
        return "fault", _joined(figures, _("the camera changes its exposure by itself"))
    if drift > _MAX_COLOUR_DRIFT:
        return "fault", _joined(figures, _("the colours are not steady"))
    if flicker > _MAX_FLICKER:
        return "warning", _joined(figures, _("the lamp flickers, or the stage moved"))
    if rate < _FEWEST_PER_S:
        return "warning", _joined(figures, _("that is too few to follow a hand well"))
    return "ok", figures


def in_motion(frames: Iterable[Frame], profile: Profile) -> Verdict:
    """How many frames of a moving slide are followed and sharp, as a sweep would judge them."""
    tracker, um_per_px = Tracker(Dust()), profile.um_per_px
    seen = []
    for frame in frames:
        tracked = tracker.follow(find_landmarks(frame.rgb, um_per_px))
        focus = focus_of(frame.rgb, tracked.landmarks, um_per_px)
        seen.append((frame.time_s, frame.exposure, tracked, (focus or 0) >= SHARP))
    if not seen:
        return _NO_FRAMES
    if any(exposure != seen[0][1] for _time, exposure, *_rest in seen):
        return "fault", _("the camera changes its exposure by itself")
    speeds_mm_s, good = [], []
    for (then_s, _before, last, _was), (now_s, exposure, tracked, sharp) in itertools.pairwise(
        seen
    ):
        mm_s = tracked.distance_um(last) / 1000 / max(now_s - then_s, 1e-3)
        if not np.isfinite(mm_s):
            good.append(False)
        elif mm_s >= _MOVING_MM_S:
            speeds_mm_s.append(mm_s)
            good.append(sharp and not (exposure and mm_s * 1000 * exposure.time_s > MAX_SMEAR_UM))
    if len(speeds_mm_s) < _FEWEST_MOVING:
        return "warning", _("no moving cells could be followed; focus on cells, and move slowly")
    figures = _(
        "at %(speed).0f µm a second, %(share).0f%% of the frames were followed and sharp",
        speed=1000 * np.median(speeds_mm_s),
        share=100 * np.mean(good),
    )
    if np.mean(good) < _MIN_GOOD_SHARE:
        advice = _("focus, move more slowly, or turn the lamp up and calibrate again")
        return "warning", _joined(figures, advice)
    return "ok", figures


def _joined(figures: str, remark: str) -> str:
    return _("%(first)s; %(second)s", first=figures, second=remark)
