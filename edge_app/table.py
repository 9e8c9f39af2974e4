"""Reads a table however a spreadsheet or a text editor saved it."""

import csv
import io
import math
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from charset_normalizer import from_bytes

from edge_app.errors import InputError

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
            raise self.error(f"the {column} is empty")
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
            raise self.error(f"{column} is {text!r}, not a number from 0 upwards")
        return value

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.file}, line {self.line}: {cause}")


def spelling(text: str) -> str:
    """The same for all ways of writing a name that differ only in case, accents' form or spaces."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def read_table(file: Path, required: Sequence[str]) -> list[Row]:
    """The rows below the first line that names every required column."""
    if file.stat().st_size > MAX_BYTES:
        raise InputError(f"{file} is larger than {MAX_BYTES // 10**6} MB; split it")
    return parse_table(file.read_bytes(), file, required)


def parse_table(data: bytes, file: Path, required: Sequence[str]) -> list[Row]:
    """As `read_table`, for bytes at hand. `file` names them in messages."""
    text = from_bytes(data, cp_isolation=_ENCODINGS, threshold=1).best()
    if text is None:
        raise InputError(f"{file} is not text; save it as CSV in UTF-8")
    for separator in _SEPARATORS:
        lines = _lines(file, str(text), separator)
        for _, cells in lines:
            header = [spelling(cell).replace(" ", "_") for cell in cells]
            if set(required) <= set(header):
                return list(_rows(file, header, lines))
    raise InputError(f"{file} needs a header with the columns {', '.join(required)}")


def _lines(file: Path, text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            yield reader.line_num, [cell.strip() for cell in cells]
    except csv.Error as error:
        raise InputError(f"{file}, line {reader.line_num}: {error}") from error


def _rows(file: Path, header: list[str], lines: Iterator[tuple[int, list[str]]]) -> Iterator[Row]:
    if repeated := {name for name in header if name and header.count(name) > 1}:
        raise InputError(f"{file} has two columns named {min(repeated)}")
    for line, cells in lines:
        row = Row(file, line, dict(zip(header, cells, strict=False)))
        if any(cells[len(header) :]):
            raise row.error("more cells than columns; quote any value that holds a separator")
        if any(cells):
            yield row
