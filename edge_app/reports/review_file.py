"""The review file: a table with one review a row, which survives Excel and Notepad."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path

from pydantic import ValidationError

from edge_app.errors import InputError
from edge_app.messages import Message, _
from edge_app.reports.spreadsheet import BYTE_ORDER_MARK, as_text, csv_lines
from edge_app.store.reviews import COLUMNS_OF_FORMAT_1, Review
from edge_app.table import Row, parse_table

FORMAT = "2"
MAX_BYTES = 20_000_000
ROWS_PER_FILE = 500  # keeps a file of the longest reviews under the limit
COLUMNS = (*Review.model_fields, "format")
"""The format comes last, so that a row that was cut short lacks it."""

_NEEDED = {"1": (*COLUMNS_OF_FORMAT_1, "format"), FORMAT: COLUMNS}
_NUMBER = r"-?[0-9]{1,6}(?:\.[0-9]{1,20})?"
_FRENCH_EXCEL = {"vrai": "yes", "faux": "no", "oui": "yes", "non": "no"}


def dump_reviews(reviews: Iterable[Review]) -> bytes:
    return BYTE_ORDER_MARK + csv_lines([COLUMNS, *map(_cells_of, reviews)])


def read_reviews(file: Path) -> list[Review]:
    with file.open("rb") as stream:
        return parse_reviews(stream.read(MAX_BYTES + 1), file)


def parse_reviews(data: bytes, file: Path) -> list[Review]:
    """All of a file's reviews, or an `InputError` that says what to mend."""
    if len(data) > MAX_BYTES:
        raise InputError(
            _(
                "%(file)s is larger than %(limit)s MB; is it a review file?",
                file=file,
                limit=MAX_BYTES // 10**6,
            )
        )
    return [_review_in(row) for row in parse_table(data, file, _NEEDED["1"])]


def read_all(files: Iterable[Path]) -> tuple[list[Review], list[str]]:
    """The reviews in the files that can be read, and a line for each of the others."""
    found, problems = [], []
    for file in files:
        try:
            found += read_reviews(file)
        except InputError as error:
            problems.append(str(error))
        except OSError as error:
            problems.append(_("%(file)s cannot be read: %(cause)s", file=file, cause=error))
    return found, problems


def _cells_of(review: Review) -> Sequence[object]:
    values = review.model_dump(mode="json") | {
        "on_glass": "yes" if review.on_glass else "no",
        "blinded": "yes" if review.blinded else "no",
        "cells": " ".join(f"{number}={label}" for number, label in review.cells.items()),
        "marks": " ".join(f"{m.piece}:{m.x_um}:{m.y_um}={m.label}" for m in review.marks),
        "organisms": " ".join(review.organisms),
        "replaces": " ".join(f"{name}={said}" for name, said in review.replaces.items()),
    }
    return [*map(as_text, values.values()), int(FORMAT)]


def _review_in(row: Row) -> Review:
    if not (version := re.sub(r"[.,]0+$", "", row.cells.get("format", ""))):  # or as 2.0
        raise row.error(_("this row is cut short; save the review file again"))
    if version not in _NEEDED:
        raise row.error(_("its format is %(format)s; upgrade papscreen", format=version[:10]))
    if missing := [name for name in _NEEDED[version] if name not in row.cells]:
        raise row.error(_("the column %(column)s is missing", column=missing[0]))
    # An apostrophe keeps a spreadsheet from taking text for a formula or a date.
    text = {name: row.cells.get(name, "").removeprefix("'") for name in Review.model_fields}
    parsed = {
        "reviewed_at": _time(row, text["reviewed_at"]),
        "cells": _pairs(row, "cells", text, r"-?[0-9]{1,9}", "12=LSIL 40=NILM"),
        "marks": _marks(row, text),
        "organisms": text["organisms"].split(),
        "replaces": _pairs(row, "replaces", text, r"\w+", "r0123456789abcde=NILM"),
    }
    for name in ("on_glass", "blinded"):
        text[name] = _FRENCH_EXCEL.get(text[name].lower(), text[name] or "no")
    try:
        return Review.model_validate(text | parsed)
    except ValidationError as error:
        first = error.errors()[0]
        cause = str(first.get("ctx", {}).get("error", ""))
        if not isinstance(cause, Message):
            cause = _("it is empty, too long or of the wrong form")
        raise row.error(_("%(column)s: %(cause)s", column=first["loc"][0], cause=cause)) from error


def _time(row: Row, text: str) -> datetime:
    """Neither the zone nor the month is guessed."""
    try:
        time = datetime.fromisoformat(text.upper())
        if time.tzinfo and 1900 < time.year < 3000:
            return time
    except ValueError:
        pass
    raise row.error(
        _("reviewed_at is %(text)r, not a time such as 2027-01-31T09:30:00Z", text=text[:40])
    )


def _marks(row: Row, text: dict[str, str]) -> list[dict[str, str]]:
    marks = _pairs(row, "marks", text, f"[0-9]{{1,6}}:{_NUMBER}:{_NUMBER}", "0:1520.5:830=HSIL")
    return [
        dict(zip(("piece", "x_um", "y_um", "label"), [*place.split(":"), label], strict=True))
        for place, label in marks.items()
    ]


def _pairs(row: Row, column: str, text: dict[str, str], key: str, example: str) -> dict[str, str]:
    found = [re.fullmatch(f"({key})=(.+)", pair) for pair in text[column].split()]
    pairs = {pair[1]: pair[2] for pair in found if pair}
    if len(pairs) < len(found):
        raise row.error(
            _(
                "%(column)s must name each one once, as in %(example)s",
                column=column,
                example=example,
            )
        )
    return pairs
