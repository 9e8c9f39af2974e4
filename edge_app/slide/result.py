"""What is said about a whole slide: all that the store keeps and the reports show."""

from enum import StrEnum

import numpy as np
from pydantic import PositiveFloat

from calibration.stored import Array, Part, Stored
from edge_app.slide.rule import Priority

NOTICE = (
    "A triage aid for research use, not a diagnosis. "
    "Only squamous cells are examined: glandular lesions are not looked for."
)
MIN_COVERAGE = 0.8
MAX_OBSCURED = 0.75  # Bethesda

CELL = np.dtype(
    [
        ("x", "<f4"),
        ("y", "<f4"),
        ("area_um2", "<f4"),
        ("label", "S8"),
        ("score", "<f4"),
        ("flagged", "?"),
        ("leans_high", "?"),
        ("id", "<i4"),  # shared by all sightings of a cell; UNCOUNTED if it is not in the count
    ]
)
UNCOUNTED = -1


class Outcome(StrEnum):
    REVIEW = "review"
    NO_SUSPICIOUS_CELLS = "no_suspicious_cells"
    INADEQUATE = "inadequate"


class Reason(StrEnum):
    SUSPICIOUS_CELLS = "suspicious_cells"
    WRONG_SCALE = "wrong_scale"
    WRONG_STAIN = "wrong_stain"
    MANY_DISCARDED = "many_discarded"
    SCANT = "scant"
    PARTLY_EXAMINED = "partly_examined"
    BLURRED = "blurred"
    POOR_IMAGES = "poor_images"
    OBSCURED = "obscured"
    DIM_LAMP = "dim_lamp"
    UNREADABLE = "unreadable"
    INTERRUPTED = "interrupted"


_SENTENCES = {
    Reason.SUSPICIOUS_CELLS: "Too many suspicious cells to call a slide of this size normal.",
    Reason.WRONG_SCALE: "Wrong scale: nuclei have the wrong size. Check the objective.",
    Reason.WRONG_STAIN: "Wrong stain: most fields do not look like a Pap stain.",
    Reason.MANY_DISCARDED: "An unusual share of nuclei was discarded as not epithelial.",
    Reason.SCANT: "Scant: {cells:,} squamous cells were seen, and {min_cells:,} are needed.",
    Reason.PARTLY_EXAMINED: (
        "Only partly examined: {percent:g}% of the deposit was analysed, "
        "and {needed:.0%} is needed."
    ),
    Reason.BLURRED: "Blurred: many fields were out of focus or smeared by movement.",
    Reason.POOR_IMAGES: "Many fields were blank, badly lit, noisy, grey or too small.",
    Reason.OBSCURED: "Obscured: {obscured:.0%} of the material is too thick or dark to analyse.",
    Reason.DIM_LAMP: "The lamp was much dimmer than at calibration.",
    Reason.UNREADABLE: "Some images could not be read.",
    Reason.INTERRUPTED: "Interrupted: screening stopped before the slide was finished.",
}


class Preparation(StrEnum):
    CONVENTIONAL = "conventional"
    LIQUID = "liquid"

    @property
    def min_cells(self) -> int:
        """Bethesda's minimum of squamous cells."""
        return 5000 if self is Preparation.LIQUID else 8000

    @property
    def deposit_mm2(self) -> float:
        """The larger of the usual sizes: a 20 mm circle, or a smear of 20 × 50 mm."""
        return 314.0 if self is Preparation.LIQUID else 1000.0


class Finding(Part):
    """A cell or a dense cluster in the gallery, at the centre of a square picture."""

    id: int
    """The cell's number in cells.csv. Clusters count down from -1."""
    field: int
    """An index into `SlideResult.fields`, and a key of `SlideResult.field_jpegs`."""
    x: float
    y: float
    area_um2: float
    label: str
    score: float
    flagged: bool
    jpeg: bytes
    """At the camera's own resolution, with nothing drawn on it."""
    side_px: int
    outline: tuple[tuple[float, float], ...] = ()
    """In pixels of the picture."""


class FieldRecord(Part):
    source: str
    reason: str | None = None
    """Why the field was rejected or could not be read."""
    width_px: int = 0
    height_px: int = 0
    cells: Array = np.empty(0, CELL)

    @property
    def accepted(self) -> bool:
        return self.reason is None


class Tally(Part):
    """Counts and areas, with each cell and each piece of ground taken once."""

    preparation: Preparation
    squamous_cells: int
    flagged_cells: int
    area_mm2: float
    """The part of the deposit that was analysed."""
    deposit_mm2: PositiveFloat
    obscured_share: float

    @property
    def coverage(self) -> float:
        return self.area_mm2 / self.deposit_mm2

    @property
    def covered(self) -> bool:
        return self.coverage >= MIN_COVERAGE

    @property
    def covered_percent(self) -> float:
        """Rounded down: 79.99 must not read as 80."""
        return int(self.coverage * 1000) / 10

    @property
    def scant(self) -> bool:
        return self.squamous_cells < self.preparation.min_cells


class SlideResult(Tally, Stored):
    outcome: Outcome
    priority: Priority | None
    reasons: tuple[Reason, ...]
    class_counts: dict[str, int]
    um_per_px: float
    bundle: str
    synthetic: bool
    gallery: tuple[Finding, ...]
    """The most suspicious first."""
    clusters: tuple[Finding, ...]
    random_fields: tuple[int, ...]
    field_jpegs: dict[int, bytes]
    """Reduced pictures of the random fields and of every finding's field."""
    map_png: bytes
    mapped_views: int = 0
    """The map shows the largest group of views that overlap or were tracked: this many."""
    fields: tuple[FieldRecord, ...]
    scores: Array
    """Of each distinct cell, as the slide rule saw them."""
    leans_high: Array
    """Likewise."""

    @property
    def sentences(self) -> list[str]:
        """The reasons in plain English."""
        figures = {
            "cells": self.squamous_cells,
            "min_cells": self.preparation.min_cells,
            "percent": self.covered_percent,
            "needed": MIN_COVERAGE,
            "obscured": self.obscured_share,
        }
        return [_SENTENCES[reason].format(**figures) for reason in self.reasons]
