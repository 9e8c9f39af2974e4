"""The review file: a table with one review a row, which survives Excel and Notepad."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path

from pydantic import ValidationError

from edge_app.errors import InputError
from edge_app.reports.spreadsheet import BYTE_ORDER_MARK, as_text, csv_lines
from edge_app.store.reviews import Review
from edge_app.table import Row, parse_table

FORMAT = "1"
MAX_BYTES = 5_000_000
ROWS_PER_FILE = 500  # keeps a file of the longest reviews under the limit
COLUMNS = (*Review.model_fields, "format")
"""The format comes last, so that a row that was cut short lacks it."""

_FRENCH_EXCEL = {"vrai": "yes", "faux": "no", "oui": "yes", "non": "no"}


def dump_reviews(reviews: Iterable[Review]) -> bytes:
    return BYTE_ORDER_MARK + csv_lines([COLUMNS, *map(_cells_of, reviews)])


def read_reviews(file: Path) -> list[Review]:
    with file.open("rb") as stream:
        return parse_reviews(stream.read(MAX_BYTES + 1), file)


def parse_reviews(data: bytes, file: Path) -> list[Review]:
    """All of a file's reviews, or an `InputError` that says what to mend."""
    if len(data) > MAX_BYTES:
        raise InputError(f"{file} is larger than {MAX_BYTES // 10**6} MB; is it a review file?")
    return [_review_in(row) for row in parse_table(data, file, COLUMNS)]


def read_all(files: Iterable[Path]) -> tuple[list[Review], list[str]]:
    """The reviews in the files that can be read, and a line for each of the others."""
    found, problems = [], []
    for file in files:
        try:
            found += read_reviews(file)
        except (InputError, OSError) as error:
            problems.append(str(error))
    return found, problems


def _cells_of(review: Review) -> Sequence[object]:
    values = review.model_dump(mode="json") | {
        "on_glass": "yes" if review.on_glass else "no",
        "cells": " ".join(f"{number}={label}" for number, label in review.cells.items()),
    }
    return [*map(as_text, values.values()), int(FORMAT)]


def _review_in(row: Row) -> Review:
    if not row.cells.get("format"):
        raise row.error("this row is cut short; save the review file again")
    if row.cells["format"] != FORMAT:
        raise row.error(f"its format is not {FORMAT}; upgrade papscreen")
    # An apostrophe keeps a spreadsheet from taking text for a formula or a date.
    text = {name: row.cells.get(name, "").removeprefix("'") for name in Review.model_fields}
    on_glass = _FRENCH_EXCEL.get(text["on_glass"].lower(), text["on_glass"] or "no")
    parsed = {
        "reviewed_at": _time(row, text["reviewed_at"]),
        "on_glass": on_glass,
        "cells": _labels(row, text["cells"]),
    }
    try:
        return Review.model_validate(text | parsed)
    except ValidationError as error:
        first = error.errors()[0]
        cause = first["msg"].removeprefix("Value error, ")
        raise row.error(f"{first['loc'][0]}: {cause}") from error


def _time(row: Row, text: str) -> datetime:
    """Times put a reviewer's corrections in order, so neither the zone nor the month is guessed."""
    try:
        time = datetime.fromisoformat(text.upper())
        if time.tzinfo and datetime.min.year < time.year < datetime.max.year:
            return time
    except ValueError:
        pass
    raise row.error(f"reviewed_at is {text[:40]!r}, not a time such as 2027-01-31T09:30:00Z")


def _labels(row: Row, text: str) -> dict[int, str]:
    pairs = [re.fullmatch(r"(-?[0-9]{1,9})=(.+)", pair) for pair in text.split()]
    labels = {int(pair[1]): pair[2] for pair in pairs if pair}
    if len(labels) < len(pairs):
        raise row.error("cells must name each cell once, as in 12=LSIL 40=NILM")
    return labels
