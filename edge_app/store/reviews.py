"""What a cytologist says about a slide, kept beside the device's own result and never over it."""

import json
from datetime import UTC
from typing import Annotated

from pydantic import AfterValidator, AwareDatetime, BaseModel, BeforeValidator, ConfigDict, Field

from edge_app.errors import InputError
from edge_app.field import CLASSES, LOW_GRADE, NORMAL
from edge_app.messages import _
from edge_app.store import files
from edge_app.store.database import Store
from edge_app.store.slides import UUID_PATTERN, SlideRecord

SEVERE = ("ASC-H", "HSIL", "AIS", "SCC", "adenocarcinoma")
ABNORMAL = (*LOW_GRADE, "AGC", *SEVERE)
"""Mildest first. A reviewer may see glandular cells, which the model does not look for."""
UNSATISFACTORY = "unsatisfactory"
NEEDS_GLASS = "needs-glass"
FINDINGS = (NORMAL, *ABNORMAL, UNSATISFACTORY, NEEDS_GLASS)
WITHDRAWN = "withdrawn"
"""In place of a finding: the review only takes back those that it replaces."""
ENDOCERVICAL = ("present", "absent")
ORGANISMS = ("trichomonas", "candida", "vaginosis", "actinomyces", "herpes", "cmv")

COLUMNS_OF_FORMAT_1 = (
    *("slide", "result_sha256", "reviewer", "reviewed_at"),
    *("finding", "on_glass", "note", "cells"),
)


def _one_of(*words: str) -> BeforeValidator:
    spellings = {word.lower(): word for word in words}

    def spell(given: str) -> str:
        if (word := spellings.get(given.lower())) is None:
            raise ValueError(_("must be one of %(words)s", words=", ".join(filter(None, words))))
        return word

    return BeforeValidator(spell)


_LOWER_CASE = BeforeValidator(str.lower)
_ONE_LINE = BeforeValidator(lambda text: " ".join(text.split()))
_Id = Annotated[str, Field(pattern="^(r[0-9a-f]{15})?$"), _LOWER_CASE]
_Label = Annotated[str, _one_of(*CLASSES)]
_Finding = Annotated[str, _one_of(*FINDINGS, WITHDRAWN)]
_Micrometres = Annotated[float, Field(gt=-1e6, lt=1e6), AfterValidator(lambda um: round(um, 1))]


class Mark(BaseModel):
    """A cell that the reviewer found on the stitched picture of the slide."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    piece: int = Field(ge=0, lt=10**6)
    x_um: _Micrometres
    y_um: _Micrometres
    label: _Label


class Review(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    slide: Annotated[str, Field(pattern=UUID_PATTERN), _LOWER_CASE]
    result_sha256: Annotated[str, Field(pattern="^[0-9a-f]{64}$"), _LOWER_CASE]
    """Of the stored result that the reviewer saw."""
    reviewer: Annotated[str, Field(min_length=1, max_length=80), _ONE_LINE]
    reviewed_at: Annotated[AwareDatetime, AfterValidator(lambda time: time.astimezone(UTC))]
    finding: _Finding
    on_glass: bool = False
    """The finding comes from the glass under a microscope, not from pictures alone."""
    note: Annotated[str, Field(max_length=1000), _ONE_LINE] = ""
    cells: dict[int, _Label] = Field({}, max_length=1000)
    """By their id in the gallery. Only cells that the reviewer confirmed or corrected."""
    marks: tuple[Mark, ...] = Field((), max_length=200)
    endocervical: Annotated[str, _one_of("", *ENDOCERVICAL)] = ""
    organisms: tuple[Annotated[str, _one_of(*ORGANISMS)], ...] = Field((), max_length=6)
    blinded: bool = False
    """The reviewer was shown none of the model's opinions."""
    id: _Id = ""
    """Drawn by the review page. Empty in format 1, which could not say what it corrects."""
    replaces: dict[_Id, _Finding] = Field({}, max_length=100)
    """By `name`, with what each said: the reviewer's own, and requests for the glass."""

    @property
    def identity(self) -> str:
        """The same however often, and in whichever file or format, the review arrives."""
        content = self.model_dump(mode="json", include=set(COLUMNS_OF_FORMAT_1))
        content |= self.model_dump(mode="json", exclude_defaults=True)
        return files.sha256(json.dumps(content, sort_keys=True).encode())

    @property
    def name(self) -> str:
        """By which another review replaces this one."""
        return self.id or f"r{self.identity[:15]}"

    def check_result(self, slide: SlideRecord) -> None:
        if self.result_sha256 != slide.result_sha256:
            raise InputError(
                _("a review of slide %(code)s saw another result; review it again", code=slide.code)
            )


def add(store: Store, slide: SlideRecord, review: Review) -> bool:
    """False if the review was here already. `cases.actions.file_review` is the way in."""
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


def identities(store: Store) -> set[str]:
    return {row["identity"] for row in store.query("SELECT identity FROM reviews")}


def _select(store: Store, clause: str, *parameters: str) -> list[Review]:
    rows = store.query(f"SELECT review FROM reviews {clause} ORDER BY number", parameters)
    return [Review.model_validate_json(row["review"]) for row in rows]
