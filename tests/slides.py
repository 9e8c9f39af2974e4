"""Slides for tests that must not lean on a trained model's scores."""

from functools import cache

import cv2
import numpy as np

from calibration.profile import Profile
from edge_app.capture.source import Frame, Origin
from edge_app.capture.synthetic import synthetic_field
from edge_app.slide.result import Outcome, Preparation, Reason
from edge_app.sweep.sweep import Sweep
from tests.spots import SpotScreener


def micrometer(um_per_px, degrees, pitch_um=10.0, line_um=2.0, tick_um=60.0):
    """A millimetre in hundredths, with longer fifths and tenths, under uneven light and noise."""
    y, x = (np.mgrid[-300:300, -400:400] * um_per_px).astype(np.float32)
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    along, across = x * cos + y * sin + 3, y * cos - x * sin + tick_um / 2
    number = np.rint(along / pitch_um)
    length = tick_um * (1 + 0.4 * (number % 5 == 0) + 0.4 * (number % 10 == 0))
    ink = np.clip((line_um / 2 - np.abs(along - number * pitch_um)) / um_per_px + 0.5, 0, 1)
    ink *= (across > 0) & (across < length) & (np.abs(number) <= 50)
    light = 225 - 50 * (x**2 + y**2) / (500 * um_per_px) ** 2
    grey = light * (1 - 0.85 * ink) + np.random.default_rng(0).normal(0, 3, ink.shape)
    return cv2.cvtColor(grey.clip(0, 255).astype(np.uint8), cv2.COLOR_GRAY2RGB)


def lit(rgb, lamp=1.0, eyepiece=False):
    """As a warm, vignetted lamp shows it, perhaps through an eyepiece's round field."""
    height, width = rgb.shape[:2]
    y, x = np.ogrid[-height // 2 : height // 2, -width // 2 : width // 2]
    radius = (np.hypot(x, y) / (height / 2)).astype(np.float32)
    light = lamp * (1 - 0.12 * radius**2) * np.where(eyepiece & (radius > 0.98), 0.03, 1)
    return (rgb * (light[..., None] * (0.97, 0.9, 0.72)).astype(np.float32)).astype(np.uint8)


def photo(rgb, name="field.png"):
    return Frame(rgb, Origin.PHOTO, name, synthetic=True)


def screened(frames, um_per_px=0.5, deposit_mm2=None, screener=None):
    sweep = Sweep(
        screener or SpotScreener(), Profile(um_per_px=um_per_px), Preparation.LIQUID, deposit_mm2
    )
    for frame in frames:
        sweep.feed(frame)
    return sweep.finish()


@cache
def slide_result(outcome="review", seed=0):
    """Two synthetic fields with their pictures, and then the outcome that was asked for."""
    share = 0.1 if outcome == Outcome.REVIEW else 0.0
    result = screened(photo(synthetic_field(2 * seed + n, share), f"{n}.png") for n in range(2))
    verdicts = {
        Outcome.REVIEW: ("high", 0.9, (Reason.SUSPICIOUS_CELLS,)),
        Outcome.NO_SUSPICIOUS_CELLS: (None, 0.05, ()),
        Outcome.INADEQUATE: (None, 0.05, (Reason.SCANT, Reason.PARTLY_EXAMINED)),
    }
    priority, risk, reasons = verdicts[Outcome(outcome)]
    changes = {"outcome": outcome, "priority": priority, "risk": risk, "reasons": reasons}
    return type(result)(**{**dict(result), **changes})


def write_video(path, pictures):
    draft = path.with_name("draft.avi")
    writer = cv2.VideoWriter(
        str(draft), cv2.VideoWriter.fourcc(*"MJPG"), 30, pictures[0].shape[1::-1]
    )
    for rgb in pictures:
        writer.write(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))
    writer.release()
    return draft.rename(path)
