"""Slides for tests that must not lean on a trained model's scores."""

from functools import cache
from types import SimpleNamespace

import cv2
import numpy as np

from calibration.profile import Profile
from edge_app.capture.source import Frame, Origin
from edge_app.capture.synthetic import synthetic_field
from edge_app.field import Cell, Field, Ground, Rejection
from edge_app.inference.manifest import Screening, SlideRule
from edge_app.slide.result import Outcome, Preparation, Reason
from edge_app.sweep.sweep import Sweep

_RING = np.column_stack(
    [f(np.linspace(0, 2 * np.pi, 12, endpoint=False)) for f in (np.cos, np.sin)]
)


class SpotScreener:
    """A `Screener` for synthetic slides: a dark spot is a nucleus, and a large one is flagged."""

    bundle = SimpleNamespace(identity="spots-000000000000", manifest=SimpleNamespace(site=None))
    screening = Screening(
        detection_threshold=0.5,
        discard_threshold=0.5,
        keep_threshold=0.1,
        flag_threshold=0.5,
        slide_rule=SlideRule(
            cutoffs=(0.5,), normal_rates=(0.002,), high_grade_rates=(0.002,), alarm=4.0
        ),
        nucleus_areas_um2=(24.0, 42.0),
        max_discarded_share=0.9,
    )

    def analyse(self, rgb, um_per_px):
        height, width = rgb.shape[:2]
        green = cv2.resize(cv2.extractChannel(rgb, 1), None, fx=0.5, fy=0.5)
        step_um, white = 2 * um_per_px, np.percentile(green[::8, ::8], 98)

        def rejected(reason, ground=Ground.UNUSABLE):
            return Field(width, height, um_per_px, np.full((1, 1), ground, np.uint8), 0, reason)

        if white < 40:
            return rejected(Rejection.TOO_DARK)
        stained = (green < 0.88 * white).astype(np.uint8)
        if not stained.any():
            return rejected(Rejection.BLANK, Ground.GLASS)
        if cv2.absdiff(green[1:], green[:-1]).max() / step_um < 0.05 * white:
            return rejected(Rejection.BLURRED)

        window = np.ones((round(19 / step_um) | 1,) * 2, np.uint8)
        around = cv2.morphologyEx(green, cv2.MORPH_CLOSE, window)
        dark = cv2.compare(green, cv2.convertScaleAbs(around, alpha=0.5), cv2.CMP_LT)
        disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (round(5.5 / step_um) | 1,) * 2)
        spots = cv2.morphologyEx(dark, cv2.MORPH_OPEN, disc)
        _, _, stats, centres = cv2.connectedComponentsWithStats(spots)
        cells = []
        for (left, top, across, down, pixels), centre in zip(stats[1:], centres[1:], strict=True):
            if left and top and left + across < green.shape[1] and top + down < len(green):
                area, at = float(pixels * step_um**2), 2 * centre + 0.5
                flagged = bool(area > 115 and pixels > 0.72 * across * down)
                label, score = ("HSIL", 0.9) if flagged else ("NILM", min(area / 500, 0.4))
                outline = at + _RING * np.sqrt(area / np.pi) / um_per_px
                cells.append(
                    Cell(*at.tolist(), area, label, score, score * flagged, flagged, outline)
                )
        squares = [max(round(side * um_per_px / 20), 1) for side in (width, height)]
        ground = cv2.resize(255 * stained, squares, interpolation=cv2.INTER_AREA) > 20
        return Field(width, height, um_per_px, ground.astype(np.uint8), 0.8, cells=tuple(cells))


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
        Outcome.REVIEW: ("high", (Reason.SUSPICIOUS_CELLS,)),
        Outcome.NO_SUSPICIOUS_CELLS: (None, ()),
        Outcome.INADEQUATE: (None, (Reason.SCANT, Reason.PARTLY_EXAMINED)),
    }
    priority, reasons = verdicts[Outcome(outcome)]
    changes = {"outcome": outcome, "priority": priority, "reasons": reasons}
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
