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

FORMAT = 2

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


class Criterion(Section):
    """So many distinct findings with at least this score, on a slide of any size."""

    count: int = Field(ge=1, le=8)
    """The gallery must have room to show them all."""
    score: Share


class SlideRule(Section):
    """What sends a slide to review. Any one criterion is enough."""

    review: tuple[Criterion, ...]
    """On the cells' scores, for a low priority."""
    high_grade: tuple[Criterion, ...]
    """On their high-grade scores, for a high priority."""
    groups: tuple[Criterion, ...]
    """On the scores of crowded groups, likewise."""


class Site(Section):
    """The clinic that a bundle is meant for, and its Platt scaling of the scores."""

    name: str
    slope: PositiveFloat = 1.0
    intercept: float = 0.0
    reviewed_slides: int = 0
    """How many of the site's slides the slide rule was fitted on; 0 if it was not."""


class Reading(Section):
    """Costlier steps, for those cells whose score so far reaches the threshold."""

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
    high_grade_threshold: Share
    """A cell is also flagged from this high-grade score."""
    group_threshold: Share
    second_reading: tuple[Reading, ...] = ()
    second_reading_limit: int = Field(4000, ge=0)
    """How many cells of one slide may have it."""
    slide_rule: SlideRule
    nucleus_areas_um2: tuple[PositiveFloat, PositiveFloat]
    """The usual first decile and median: a slide far from them was given the wrong scale."""
    max_discarded_share: Share

    @model_validator(mode="after")
    def _decides_by_flagged_findings(self) -> Self:
        """Only those are sure to be kept and shown, however a slide was captured."""
        rule = self.slide_rule
        for criteria, threshold in (
            (rule.review, self.flag_threshold),
            (rule.high_grade, self.high_grade_threshold),
            (rule.groups, self.group_threshold),
        ):
            if any(criterion.score < threshold for criterion in criteria):
                raise ValueError("the slide rule counts findings that are not flagged")
        return self


class Manifest(Section):
    format: Literal[2] = 2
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
        later = self.screening.second_reading if self.screening else ()
        return sum((reading.steps for reading in later), self.steps)
