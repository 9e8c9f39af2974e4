"""Reads a table however a spreadsheet or a text editor saved it."""

import csv
import io
import math
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from charset_normalizer import from_bytes

from edge_app.errors import InputError
from edge_app.messages import _

MAX_BYTES = 100_000_000  # about a million rows
_SEPARATORS = ",;\t|"
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # what Excel and Notepad write


@dataclass(frozen=True)
class Row:
    file: Path
    line: int
    cells: dict[str, str]

    def text(self, column: str) -> str:
        if not self.cells.get(column):
            raise self.error(_("the %(column)s is empty", column=column))
        return self.cells[column]

    def number(self, column: str) -> float | None:
        """`None` for an empty cell. A comma is a decimal mark."""
        if not (text := self.cells.get(column)):
            return None
        try:
            value = float(text.replace(",", "."))
        except ValueError:
            value = math.nan
        if not 0 <= value < math.inf:
            raise self.error(
                _("%(column)s is %(text)r, not a number from 0 upwards", column=column, text=text)
            )
        return value

    def error(self, cause: str) -> InputError:
        return _at_line(self.file, self.line, cause)


def spelling(text: str) -> str:
    """The same for all ways of writing a name that differ only in case, accents' form or spaces."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def unaccented(text: str) -> str:
    """Without letter case or accents, which are hard to type on a phone."""
    letters = unicodedata.normalize("NFKD", text.strip().casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def read_table(
    file: Path, required: Sequence[str], other_names: Mapping[str, str] | None = None
) -> list[Row]:
    """The rows below the first line that names every required column."""
    if file.stat().st_size > MAX_BYTES:
        raise InputError(
            _("%(file)s is larger than %(limit)s MB; split it", file=file, limit=MAX_BYTES // 10**6)
        )
    return parse_table(file.read_bytes(), file, required, other_names)


def parse_table(
    data: bytes, file: Path, required: Sequence[str], other_names: Mapping[str, str] | None = None
) -> list[Row]:
    """As `read_table`, for bytes at hand. `file` names them in messages.

    `other_names` gives the column that a heading stands for, unless the table has that as well.
    """
    text = from_bytes(data, cp_isolation=_ENCODINGS, threshold=1).best()
    if text is None:
        raise InputError(_("%(file)s is not text; save it as CSV in UTF-8", file=file))
    for separator in _SEPARATORS:
        lines = _lines(file, str(text), separator)
        for _line, cells in lines:
            header = [spelling(cell).replace(" ", "_") for cell in cells]
            meant = {old: new for old, new in (other_names or {}).items() if new not in header}
            header = [meant.get(name, name) for name in header]
            if set(required) <= set(header):
                return list(_rows(file, header, lines))
    raise InputError(
        _(
            "%(file)s needs a header with the columns %(columns)s",
            file=file,
            columns=", ".join(required),
        )
    )


def _at_line(file: Path, line: int, cause: str) -> InputError:
    return InputError(_("%(file)s, line %(line)s: %(cause)s", file=file, line=line, cause=cause))


def _lines(file: Path, text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            yield reader.line_num, [cell.strip() for cell in cells]
    except csv.Error as error:
        raise _at_line(file, reader.line_num, _("this line cannot be read as CSV")) from error


def _rows(file: Path, header: list[str], lines: Iterator[tuple[int, list[str]]]) -> Iterator[Row]:
    if repeated := {name for name in header if name and header.count(name) > 1}:
        raise InputError(
            _("%(file)s has two columns named %(column)s", file=file, column=min(repeated))
        )
    for line, cells in lines:
        row = Row(file, line, dict(zip(header, cells, strict=False)))
        if any(cells[len(header) :]):
            raise row.error(_("more cells than columns; quote any value that holds a separator"))
        if any(cells):
            yield row
