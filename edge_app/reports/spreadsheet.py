"""CSV that Excel opens as it was written."""

import csv
import io
import re
from collections.abc import Iterable

BYTE_ORDER_MARK = "\ufeff".encode()
"""Without it at the start of a file, Excel garbles accents."""

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_REWRITTEN_BY_EXCEL = re.compile(
    rf"""\s*[=+\-@'].*                                # a formula, or our own escape
    | 0\d+ | \d{{12,}} | \d+e[+-]?\d+                 # a number that would lose digits
    | \d{{1,4}}([-/.,:]\d{{1,4}}){{1,2}}              # a date, a time or a decimal
    | {_MONTH}[-/ ]?\d{{1,4}} | \d\d?[-/ ]?{_MONTH}""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)


def as_text(text: str) -> str:
    """Puts an apostrophe before text that Excel would run as a formula or turn into a number."""
    return f"'{text}" if _REWRITTEN_BY_EXCEL.fullmatch(text) else text


def csv_lines(rows: Iterable[Iterable[object]]) -> bytes:
    """Text is quoted, so that a semicolon in it splits no column. Users' text needs `as_text`."""
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    return text.getvalue().encode()
