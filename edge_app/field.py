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
    flagged: bool
    leans_high: bool
    """If it is abnormal, it is more likely high-grade than low-grade."""
    outline: Floats = field(compare=False, repr=False)
    """The nucleus as a polygon, corners × (x, y)."""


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
    clusters: tuple[Cluster, ...] = ()
    discarded: int = 0
    """Nuclei that were found and then set aside as leucocytes or debris."""

    @property
    def accepted(self) -> bool:
        return self.rejection is None
