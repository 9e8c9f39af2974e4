"""One analysed frame, reduced to what the slide needs. A slide is rebuilt from these."""

from enum import StrEnum
from typing import NamedTuple

import numpy as np
from pydantic import Field

from calibration.arrays import Floats
from calibration.stored import Array, Json, Part, Stored
from edge_app.capture.source import Position
from edge_app.field import Rejection
from edge_app.slide import format1
from edge_app.slide.cell_count import CELL
from edge_app.tracking.alignment import compose, translation
from edge_app.tracking.landmarks import Landmarks


class Anchor(NamedTuple):
    """A place, given by a view on the map and not by the map: it holds when islands are joined."""

    field: int
    """That view's number among the slide's fields."""
    way: tuple[float, ...] = (1, 0, 0, 0, 1, 0)
    """The rows of the 2 × 3 matrix from µm in the anchored view to µm in that one."""

    @classmethod
    def of(cls, field: int, matrix: Floats) -> "Anchor":
        return cls(field, tuple(matrix.ravel().tolist()))

    @property
    def matrix(self) -> Floats:
        return np.array(self.way, float).reshape(2, 3)

    def moved(self, shift_um: Floats) -> "Anchor":
        return Anchor.of(self.field, compose(self.matrix, translation(shift_um)))


class Skip(StrEnum):
    """Why an input was left out, when it is not the screener that rejected it."""

    UNREADABLE = "unreadable"
    WAITING = "still waiting when the slide was finished"
    TOO_FAST = "moved past before it could be analysed"
    UNRECOGNISED = "not recognised as part of this slide"


class Kind(StrEnum):
    """The three things that are counted, each named as in `View`."""

    CELLS = "cells"
    GROUPS = "groups"
    CLUSTERS = "clusters"


class Picture(Part):
    jpeg: bytes
    side_px: int = 0
    outline: tuple[tuple[float, float], ...] = ()


class View(Stored):
    """Every input becomes one, also an input that could not be examined. It never changes."""

    format: int = 2
    source: str
    receipt: str = ""
    """Names the file in a watched folder, so that a restart knows it as taken."""
    width_px: int = 0
    height_px: int = 0
    rejection: Rejection | None = None
    skipped: Skip | None = None
    message: str = ""

    cells: Array = np.empty(0, CELL)
    groups: Array = np.empty(0, CELL)
    clusters: Array = np.empty(0, CELL)
    members: tuple[tuple[int, ...], ...] = ()
    """For each group, the rows of its highest cells."""
    dust: tuple[int, ...] = ()
    """The rows of the cells that are specks on the camera."""
    squares: Array = np.zeros((0, 0), np.uint8)
    unjudged: Array = np.zeros((0, 0), np.uint8)
    """For each square, how dark the material is that could not be examined there; else 0."""

    blur_um: float = 0.0
    discarded: int = 0
    second_readings: int = 0
    unread: int = 0
    dim: bool = False
    synthetic: bool = False

    landmarks: Landmarks | None = None
    position: Position | None = None
    """Where the view is known to lie."""
    guess: Anchor | None = None
    """Where tracking puts it."""
    adrift: bool = False
    """A frame that matched none before it. It may repeat any ground, so it covers none."""
    photo: bool = False
    """Taken on purpose, as opposed to picked from a stream of frames."""

    pictures: dict[str, Picture] = Field(default_factory=dict)
    """What the gallery took from the pixels, since a view that is replayed from disk has none."""

    @classmethod
    def upgraded(cls, older: Json) -> Json:
        return format1.upgraded_view(older)

    @property
    def reason(self) -> str | None:
        """Why it was not examined."""
        return self.message or self.skipped or self.rejection

    @property
    def analysed(self) -> bool:
        return self.reason is None

    @property
    def has_findings(self) -> bool:
        return any(self.sightings(kind)["flagged"].any() for kind in Kind)

    def sightings(self, kind: Kind) -> Floats:
        return np.asarray(getattr(self, kind))
