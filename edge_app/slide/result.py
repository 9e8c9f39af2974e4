"""What is said about a whole slide: all that the store keeps and the reports show."""

from enum import StrEnum
from typing import Self

import numpy as np
from pydantic import Field, PositiveFloat

from calibration.stored import Array, Json, Part, Stored
from edge_app.scan.layout import Layout
from edge_app.slide import format1
from edge_app.slide.cell_count import CELL
from edge_app.slide.rule import Priority

NOTICE = (
    "A triage aid for research use, not a diagnosis. "
    "Only squamous cells are examined: glandular lesions are not looked for."
)
MIN_COVERAGE = 0.8
MAX_OBSCURED = 0.75  # Bethesda


class Outcome(StrEnum):
    REVIEW = "review"
    NO_SUSPICIOUS_CELLS = "no_suspicious_cells"
    INADEQUATE = "inadequate"


class Reason(StrEnum):
    SUSPICIOUS_CELLS = "suspicious_cells"
    THICK_GROUPS = "thick_groups"
    NOT_RETAKEN = "not_retaken"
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
    PHOTOS_WAITING = "photos_waiting"
    UNRECOGNISED = "unrecognised"
    SAME_GLASS = "same_glass"
    UNREAD = "unread"
    INTERRUPTED = "interrupted"


REVIEW_REASONS = frozenset({Reason.SUSPICIOUS_CELLS, Reason.THICK_GROUPS, Reason.NOT_RETAKEN})
"""These send a slide to a person. Any other only keeps it from being clear."""

_SENTENCES = {
    Reason.SUSPICIOUS_CELLS: "Suspicious cells were found.",
    Reason.THICK_GROUPS: "Thick groups of cells could not be judged. A person must look at them.",
    Reason.NOT_RETAKEN: (
        "Some material was blurred or badly seen, and was not taken again. "
        "A person must look at it."
    ),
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
    Reason.UNREADABLE: "Some files could not be read, or are of an unknown type.",
    Reason.PHOTOS_WAITING: "Some photos were still waiting, and were not examined.",
    Reason.UNRECOGNISED: (
        "Some of what was shown could not be tied to this slide. It may be another slide."
    ),
    Reason.SAME_GLASS: "This glass was screened before under another code. Check the labels.",
    Reason.UNREAD: "There were too many doubtful cells to give each its second reading.",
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


class Region(Part):
    """Where something was found, and what."""

    id: int
    """A cell's number in cells.csv. What is no single cell counts down from -1."""
    field: int
    """An index into `SlideResult.fields`."""
    x: float
    y: float
    """In pixels of that field."""
    area_um2: float
    label: str
    """A cell's Bethesda class, or else `group`, `cluster` or `unexamined`."""
    score: float
    cells: tuple[int, ...] = ()
    """The ids of a group's three highest cells."""


class Finding(Region):
    """Something in the gallery, at the centre of a square picture."""

    high_score: float = 0.0
    flagged: bool
    decides: bool = False
    """It is part of what set the outcome or the priority."""
    jpeg: bytes
    """At the camera's own scale, with nothing drawn on it."""
    side_px: int
    outline: tuple[tuple[float, float], ...] = ()
    """In pixels of the picture."""

    @property
    def is_cell(self) -> bool:
        return self.id >= 0


class RowKind(StrEnum):
    """In the gallery's order."""

    HIGH_GRADE = "high_grade"
    GROUPS = "groups"
    """Flagged groups, thick clusters, and material that could not be examined."""
    LOW_GRADE = "low_grade"
    BORDERLINE = "borderline"
    """The highest of the cells that are not flagged: a quiet slide shows its worst too."""
    NORMAL = "normal"
    """Plain cells, drawn by lot, to compare with."""


class Row(Part):
    kind: RowKind
    total: int
    """How many the slide has of this kind."""
    shown: int
    """So many of `findings` are shown at first. All that decide are among them."""
    findings: tuple[Finding, ...]
    unpictured: tuple[Region, ...] = ()
    """The rest of a row of groups. The rest of a row of cells is in the result's fields."""


class FieldRecord(Part):
    """What a result keeps of one view."""

    source: str
    reason: str | None = None
    """Why it was not examined."""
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
    format: int = 2
    outcome: Outcome
    priority: Priority | None
    risk: float = Field(ge=0, le=1)
    """Slides are ordered by it. A review has at least `rule.LOW_RISK`, and no other slide has."""
    reasons: tuple[Reason, ...]
    class_counts: dict[str, int]
    um_per_px: float
    bundle: str
    synthetic: bool
    rows: tuple[Row, ...]
    """The gallery. Empty rows are left out, and no cell is in two."""
    random_fields: tuple[int, ...]
    field_jpegs: dict[int, bytes]
    """Reduced pictures of the random fields, and of those whose findings are shown at first."""
    map_png: bytes
    mapped_views: int = 0
    """The map shows the largest island, which has this many."""
    fields: tuple[FieldRecord, ...]
    layout: Layout | None = None
    """Where the fields lie in the scan. Results of format 1 have none."""
    scores: Array
    high_scores: Array
    """Both by the id of each distinct cell, as the slide rule saw them."""
    group_scores: Array

    @classmethod
    def upgraded(cls, older: Json) -> Json:
        return format1.upgraded_result(older)

    def doubted(self, reason: Reason) -> Self:
        """With one more of the reasons that keep a slide from being clear."""
        reasons = tuple(one for one in Reason if one is reason or one in self.reasons)
        outcome = Outcome.REVIEW if self.outcome is Outcome.REVIEW else Outcome.INADEQUATE
        return self.model_copy(update={"outcome": outcome, "reasons": reasons})

    @property
    def findings(self) -> tuple[Finding, ...]:
        """All that have a picture."""
        return tuple(finding for row in self.rows for finding in row.findings)

    @property
    def shown(self) -> tuple[Finding, ...]:
        return tuple(finding for row in self.rows for finding in row.findings[: row.shown])

    @property
    def gallery(self) -> tuple[Finding, ...]:
        """The single cells that are shown at first."""
        return tuple(finding for finding in self.shown if finding.is_cell)

    @property
    def clusters(self) -> tuple[Finding, ...]:
        """What else is shown at first."""
        return tuple(finding for finding in self.shown if not finding.is_cell)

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
