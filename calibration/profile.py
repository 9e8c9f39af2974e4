"""What is known about one objective on one microscope."""

import hashlib
from operator import not_

from pydantic import Field, PositiveFloat

from calibration.stored import Array, Part, Stored

MIN_UM_PER_PX = 0.02
MAX_UM_PER_PX = 1.6  # a normal nucleus is then five pixels wide
OBJECTIVE_PATTERN = r"^[a-z0-9][a-z0-9_.-]{0,31}$"

MAX_SMEAR_UM = 2.0  # a smear this long blurs like σ = 0.6 µm, about what 10× optics do anyway
_EASY_SPEED_MM_S = 2.0  # an unhurried hand on the stage


class CalibrationError(ValueError):
    """A picture that cannot be calibrated from. The message says what to change."""


class Exposure(Part):
    """The camera's settings, locked when the empty view was taken."""

    time_s: PositiveFloat
    gain: PositiveFloat = 1.0
    colour_gains: tuple[PositiveFloat, PositiveFloat] = (1.0, 1.0)
    """Red and blue."""
    # These two are stored only where they apply, so that a profile keeps its identity.
    scientific: bool = Field(default=False, exclude_if=not_)
    """Whether a Pi camera had its scientific tuning, whose shading and gamma differ."""
    usb_controls: dict[str, float] = Field(default={}, exclude_if=not_)
    """A USB camera's gain and white balance, in its own units."""

    @property
    def max_speed_mm_s(self) -> float:
        """The stage speed at which nuclei start to smear."""
        return MAX_SMEAR_UM / self.time_s / 1000

    @property
    def too_long(self) -> bool:
        """For a moving stage. A brighter lamp shortens it."""
        return self.max_speed_mm_s < _EASY_SPEED_MM_S


class Profile(Stored):
    objective: str = Field(default="10x", pattern=OBJECTIVE_PATTERN)
    um_per_px: float = Field(ge=MIN_UM_PER_PX, le=MAX_UM_PER_PX)
    flat: Array | None = None
    """The empty view, from `calibration.flat.measure_flat`. Without it, frames pass as they are."""
    exposure: Exposure | None = None

    @property
    def identity(self) -> str:
        """Changes with every calibration; each slide records it."""
        digest = hashlib.sha256(self.model_dump_json().encode()).hexdigest()
        return f"{self.objective}-{digest[:12]}"

    @property
    def exposure_too_long(self) -> bool:
        return bool(self.exposure and self.exposure.too_long)
