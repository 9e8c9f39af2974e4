"""What the operator is told during a sweep."""

from dataclasses import dataclass
from enum import StrEnum

from calibration.arrays import Floats, Pixels
from edge_app.slide.result import Finding, Tally


class Hint(StrEnum):
    GOOD = "good"
    TOO_FAST = "too_fast"
    OUT_OF_FOCUS = "out_of_focus"
    BARE_GLASS = "bare_glass"
    BAD_LIGHT = "bad_light"
    NOT_PAP = "not_pap"
    UNREADABLE = "unreadable"
    UNKNOWN_GROUND = "unknown_ground"


@dataclass(frozen=True)
class Progress:
    """A snapshot, safe to hand to another thread."""

    hint: Hint
    focus: float
    """From 0 to 1. Views are analysed from 0.5."""
    tally: Tally
    gallery: tuple[Finding, ...]
    map: Pixels
    """The coverage map in `edge_app.slide.coverage.COLOURS`, with the present view outlined."""
    marks: Floats
    """The nuclei in the last frame, a row each: x and y in its pixels, and 1 if flagged."""
    views: int
    """How many were analysed. It stands still while the stage idles."""
