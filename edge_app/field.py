"""What the screener says about one field of view."""

from dataclasses import dataclass, field
from enum import IntEnum, StrEnum

from calibration.arrays import Floats, Pixels

NORMAL = "NILM"
LOW_GRADE = ("ASC-US", "LSIL")
HIGH_GRADE = ("ASC-H", "HSIL", "SCC")
BETHESDA = (NORMAL, *LOW_GRADE, *HIGH_GRADE)
NOT_A_CELL = "not-a-cell"
"""Leucocytes and debris: whatever the detector finds that is no epithelial nucleus."""
CLASSES = (*BETHESDA, NOT_A_CELL)


class Rejection(StrEnum):
    """Why a field was not analysed."""

    BLANK = "blank"
    TOO_DARK = "too dark"
    OVEREXPOSED = "overexposed"
    NOISY = "noisy"
    BLURRED = "blurred"
    GREY = "grey image, colour is needed"
    NOT_PAP = "not a Pap stain"
    TOO_SMALL = "too small to hold a cell"


class Ground(IntEnum):
    """What lies in one square of a field. Only the first two count as covered."""

    GLASS = 0
    ANALYSED = 1
    OBSCURED = 2
    UNUSABLE = 3
    """Blurred, badly lit, or in a field that was rejected for anything but being blank."""


@dataclass(frozen=True, slots=True)
class Cell:
    """An epithelial cell. Positions are pixels of the source image."""

    x: float
    y: float
    area_um2: float
    """Of the nucleus."""
    label: str
    """The likeliest Bethesda class: an abnormal one if and only if the cell is flagged."""
    score: float
    """The probability of being abnormal."""
    high_score: float
    """The probability of being ASC-H, HSIL or SCC. Such cells are small, and score lower."""
    flagged: bool
    """Whether either score reaches its threshold, or the cell's group is flagged."""
    outline: Floats = field(compare=False, repr=False)
    """The nucleus as a polygon, corners × (x, y)."""

    @property
    def leans_high(self) -> bool:
        """If it is abnormal, it is more likely high-grade than low-grade."""
        return 2 * self.high_score > self.score


@dataclass(frozen=True, slots=True)
class Group:
    """Crowded cells, judged together. High-grade and glandular lesions shed such groups."""

    x: float
    y: float
    area_um2: float
    score: float
    """From 0 to 1, on the scale of `Cell.high_score`."""
    flagged: bool
    cells: tuple[int, ...]
    """Indices into `Field.cells`, the highest `high_score` first."""


@dataclass(frozen=True, slots=True)
class Cluster:
    """A dense, dark group that cannot be resolved into cells, as high-grade lesions often are."""

    x: float
    y: float
    area_um2: float


@dataclass(frozen=True, slots=True)
class Field:
    """One analysed image. A rejected field has no cells."""

    width_px: int
    height_px: int
    um_per_px: float
    ground: Pixels = field(compare=False, repr=False)
    """A coarse grid of `Ground` values, stretched over the whole image."""
    blur_um: float = 0.0
    """The width of the sharpest edges, as a Gaussian σ. Smaller is sharper."""
    rejection: Rejection | None = None
    cells: tuple[Cell, ...] = ()
    groups: tuple[Group, ...] = ()
    clusters: tuple[Cluster, ...] = ()
    discarded: int = 0
    """Nuclei that were found and then set aside as leucocytes or debris."""
    second_readings: int = 0
    """How many cells had the second reading."""
    unread: int = 0
    """Candidates that a thorough analysis left with their first score, for want of allowance."""

    @property
    def accepted(self) -> bool:
        return self.rejection is None
