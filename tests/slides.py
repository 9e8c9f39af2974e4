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
from edge_app.slide.sweep import Sweep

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
        second_look_threshold=0.1,
        slide_rule=SlideRule(cutoffs=(0.5,), normal_rates=(0.002,), alarm=4.0),
        normal_nucleus_area_um2=42.0,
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
                cells.append(Cell(*at.tolist(), area, label, score, flagged, outline))
        squares = [max(round(side * um_per_px / 20), 1) for side in (width, height)]
        ground = cv2.resize(255 * stained, squares, interpolation=cv2.INTER_AREA) > 20
        return Field(width, height, um_per_px, ground.astype(np.uint8), 0.8, cells=tuple(cells))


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
