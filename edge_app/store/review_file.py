"""The review file: what a cytologist says about slides, as JSON."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal

from pydantic import (
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
)

from edge_app.errors import InputError
from edge_app.field import CLASSES, HIGH_GRADE, LOW_GRADE, NORMAL
from edge_app.store.slides import UUID_PATTERN

FORMAT = 1
MAX_BYTES = 5_000_000  # several thousand slides

ABNORMAL = (*LOW_GRADE, "AGC", *HIGH_GRADE)  # mildest first; a reviewer may see glandular cells
UNSATISFACTORY = "unsatisfactory"
NEEDS_GLASS = "needs-glass"
FINDINGS = (NORMAL, *ABNORMAL, UNSATISFACTORY, NEEDS_GLASS)


def _one_of(words: tuple[str, ...]) -> BeforeValidator:
    spellings = {word.lower(): word for word in words}

    def spell(given: object) -> str:
        if (word := spellings.get(str(given).strip().lower())) is None:
            raise ValueError(f"must be one of {', '.join(words)}")
        return word

    return BeforeValidator(spell)


_LOWER_CASE = BeforeValidator(lambda given: str(given).strip().lower())


class Review(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    slide: Annotated[str, Field(pattern=UUID_PATTERN), _LOWER_CASE]
    result_sha256: Annotated[str, Field(pattern="^[0-9a-f]{64}$"), _LOWER_CASE]
    """Of the `result.json` that the reviewer saw."""
    reviewer: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=80)]
    reviewed_at: AwareDatetime
    finding: Annotated[str, _one_of(FINDINGS)]
    on_glass: bool = False
    """The finding comes from the glass under a microscope, not from pictures alone."""
    note: str = Field("", max_length=1000)
    cells: dict[int, Annotated[str, _one_of(CLASSES)]] = Field({}, max_length=200)
    """By their id in the gallery. Only cells that the reviewer confirmed or corrected."""

    @property
    def identity(self) -> str:
        """The same however often, and in whichever file, the review arrives."""
        text = json.dumps(self.model_dump(mode="json"), sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()


class _File(BaseModel):
    model_config = ConfigDict(extra="forbid")

    format: Literal[1]
    reviews: list[Review] = Field(fail_fast=True)


def dump_reviews(reviews: Iterable[Review]) -> bytes:
    return _File(format=1, reviews=list(reviews)).model_dump_json().encode()


def read_reviews(file: Path) -> list[Review]:
    with file.open("rb") as stream:
        return parse_reviews(stream.read(MAX_BYTES + 1), file.name)


def parse_reviews(data: bytes, name: str) -> list[Review]:
    """All of a file's reviews, or an `InputError` that says what to mend."""
    if len(data) > MAX_BYTES:
        raise InputError(f"{name} is larger than {MAX_BYTES // 10**6} MB; is it a review file?")
    try:
        content = json.loads(data, object_pairs_hook=_lower_keys)
        version = content.get("format") if isinstance(content, dict) else None
        if isinstance(version, int) and version > FORMAT:
            raise ValueError(f"its format is newer than {FORMAT}; upgrade papscreen")
        return _File.model_validate(content).reviews
    except UnicodeDecodeError as error:
        raise InputError(f"{name} is not UTF-8; save it again with the encoding UTF-8") from error
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))[:80]
        raise InputError(f"{name}, {place!r}: {first['msg']}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is not a readable review file: {error}") from error


def _lower_keys(pairs: list[tuple[str, object]]) -> dict[str, object]:
    content = {key.strip().lower(): value for key, value in pairs}
    if len(content) < len(pairs):
        raise ValueError("a key is given twice")
    return content
