"""The schema of a bundle's `manifest.json`."""

from typing import Annotated, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    PositiveFloat,
    model_validator,
)

FORMAT = 1

FileName = Annotated[str, Field(pattern=r"^[a-z0-9_-]+\.(tflite|npz)$")]
Share = Annotated[float, Field(gt=0, lt=1)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Step(Section):
    """One call of a function in `screener.steps`: `output = op(*inputs, **params, **arrays)`."""

    op: str
    inputs: tuple[str, ...]
    output: str
    params: dict[str, JsonValue] = {}
    file: FileName | None = None
    """The network to run, or the arrays to pass."""


class Lesion(Section):
    """What a lesion would show, whatever the rest of its slide is like."""

    cutoff: Share
    """The score from which a cell is telling."""
    high_grade_cutoff: Share
    """The same for a cell that leans to a high grade."""
    telling_share: float = Field(ge=0, le=1)
    """Of abnormal cells."""


class Criterion(Section):
    """So many distinct findings with at least this score, on a slide of any size."""

    count: int = Field(ge=1, le=8)
    """The gallery must have room to show them all."""
    score: Share


class SlideRule(Section):
    """How many high scores are too many for a normal slide."""

    review: tuple[Criterion, ...] = (Criterion(count=1, score=0.8), Criterion(count=5, score=0.5))
    high_grade: tuple[Criterion, ...] = (
        Criterion(count=1, score=0.6),
        Criterion(count=3, score=0.3),
    )
    groups: tuple[Criterion, ...] = (Criterion(count=1, score=0.3),)

    cutoffs: tuple[Share, ...] = Field(min_length=1)
    normal_rates: tuple[Share, ...]
    """The share of a normal slide's cells that reach each cutoff."""
    high_grade_rates: tuple[Share, ...]
    """The share that do so and lean to a high grade."""
    alarm: float
    """The evidence, in standard deviations, from which a slide goes to review."""
    lesion: Lesion | None = None
    """To be ruled out as well, unless the alarm was fitted on whole slides."""

    @model_validator(mode="after")
    def _has_a_rate_per_cutoff(self) -> Self:
        if not len(self.cutoffs) == len(self.normal_rates) == len(self.high_grade_rates):
            raise ValueError("each cutoff needs one rate of each kind")
        return self


class Site(Section):
    """The clinic that a bundle is meant for, and its Platt scaling of the scores."""

    name: str
    slope: PositiveFloat = 1.0
    intercept: float = 0.0
    reviewed_slides: int = 0
    """How many of the site's slides the slide rule was fitted on; 0 if it was not."""


class CloserLook(Section):
    """Costlier steps, for those finds of the look before whose score reaches the threshold."""

    threshold: Share
    steps: tuple[Step, ...]
    """They may use all that earlier steps made, and end in new `scores`."""


class Screening(Section):
    """What a bundle needs to screen whole fields."""

    detection_threshold: Share
    """The detector's confidence from which a find is looked at."""
    discard_threshold: Share
    """The probability of being no cell from which a find is set aside."""
    keep_threshold: Share
    """The score from which a find is kept all the same."""
    flag_threshold: Share
    high_grade_threshold: Share = 0.3
    """A cell is also flagged from this high-grade score."""
    group_threshold: Share = 0.3
    second_reading_limit: int = Field(4000, ge=0)
    """How many cells of one slide may have the second reading."""
    closer_looks: tuple[CloserLook, ...] = ()
    slide_rule: SlideRule
    nucleus_areas_um2: tuple[PositiveFloat, PositiveFloat]
    """The usual first decile and median: a slide far from them was given the wrong scale."""
    max_discarded_share: Share


class Manifest(Section):
    format: Literal[1] = 1
    method: str
    classes: tuple[str, ...] = Field(min_length=2)
    patch_px: int = Field(ge=8, le=1024)
    patch_um: PositiveFloat | None = None
    """A patch's side on the slide. Without it, a whole image is resized to `patch_px`."""
    steps: tuple[Step, ...] = Field(min_length=1)
    """From `patches` to `scores`, a probability per class."""
    screening: Screening | None = None
    site: Site | None = None
    training: dict[str, JsonValue] = {}
    """The data, their credits and the settings."""
    figures: dict[str, JsonValue] = {}
    """What was measured, on groups left out of training."""
    checksums: dict[FileName, str] = {}
    """The SHA-256 of every other file."""

    @property
    def all_steps(self) -> tuple[Step, ...]:
        looks = self.screening.closer_looks if self.screening else ()
        return sum((look.steps for look in looks), self.steps)
