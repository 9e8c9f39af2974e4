"""What a cytologist says about a slide, kept beside the device's own result and never over it."""

import json
from datetime import UTC
from typing import Annotated

from pydantic import AfterValidator, AwareDatetime, BaseModel, BeforeValidator, ConfigDict, Field

from edge_app.errors import InputError
from edge_app.field import CLASSES, HIGH_GRADE, LOW_GRADE, NORMAL
from edge_app.store import files
from edge_app.store.database import Store
from edge_app.store.slides import UUID_PATTERN, SlideRecord

ABNORMAL = (*LOW_GRADE, "AGC", *HIGH_GRADE)  # mildest first; a reviewer may see glandular cells
UNSATISFACTORY = "unsatisfactory"
NEEDS_GLASS = "needs-glass"
FINDINGS = (NORMAL, *ABNORMAL, UNSATISFACTORY, NEEDS_GLASS)


def _one_of(words: tuple[str, ...]) -> BeforeValidator:
    spellings = {word.lower(): word for word in words}

    def spell(given: str) -> str:
        if (word := spellings.get(given.lower())) is None:
            raise ValueError(f"must be one of {', '.join(words)}")
        return word

    return BeforeValidator(spell)


_LOWER_CASE = BeforeValidator(str.lower)
_ONE_LINE = BeforeValidator(lambda text: " ".join(text.split()))


class Review(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    slide: Annotated[str, Field(pattern=UUID_PATTERN), _LOWER_CASE]
    result_sha256: Annotated[str, Field(pattern="^[0-9a-f]{64}$"), _LOWER_CASE]
    """Of the stored result that the reviewer saw."""
    reviewer: Annotated[str, Field(min_length=1, max_length=80), _ONE_LINE]
    reviewed_at: Annotated[AwareDatetime, AfterValidator(lambda time: time.astimezone(UTC))]
    finding: Annotated[str, _one_of(FINDINGS)]
    on_glass: bool = False
    """The finding comes from the glass under a microscope, not from pictures alone."""
    note: Annotated[str, Field(max_length=1000), _ONE_LINE] = ""
    cells: dict[int, Annotated[str, _one_of(CLASSES)]] = Field({}, max_length=200)
    """By their id in the gallery. Only cells that the reviewer confirmed or corrected."""

    @property
    def identity(self) -> str:
        """The same however often, and in whichever file, the review arrives."""
        return files.sha256(json.dumps(self.model_dump(mode="json"), sort_keys=True).encode())

    def check_result(self, slide: SlideRecord) -> None:
        if self.result_sha256 != slide.result_sha256:
            raise InputError(f"a review of slide {slide.uuid} saw another result; review it again")


def add(store: Store, slide: SlideRecord, review: Review) -> bool:
    """False if the review was here already. `worklist.file_review` is the way in."""
    review.check_result(slide)
    return bool(
        store.query(
            "INSERT OR IGNORE INTO reviews (identity, slide, review) VALUES (?, ?, ?) RETURNING 1",
            [review.identity, slide.uuid, review.model_dump_json()],
        )
    )


def of_slide(store: Store, uuid: str) -> list[Review]:
    return _select(store, "WHERE slide = ?", uuid)


def everything(store: Store) -> list[Review]:
    return _select(store, "")


def _select(store: Store, clause: str, *parameters: str) -> list[Review]:
    rows = store.query(f"SELECT review FROM reviews {clause} ORDER BY number", parameters)
    return [Review.model_validate_json(row["review"]) for row in rows]
