"""The register: one line per slide, in a CSV file that opens in Excel."""

import csv
import io
import re
from collections.abc import Iterable, Mapping

from edge_app.store.slides import SlideRecord

REGISTER = "register.csv"

_COLUMNS = (
    "code",
    "outcome",
    "priority",
    "earlier_review",
    "reasons",
    "squamous_cells",
    "area_mm2",
    "preparation",
    "started_at",
    "clock_trusted",
    "site",
    "device",
    "seq",
    "uuid",
    "bundle",
    "calibration",
    "synthetic",
)

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_REWRITTEN_BY_EXCEL = re.compile(
    rf"""\s*[=+\-@'].*                                # a formula, or our own escape
    | 0\d+ | \d{{12,}} | \d+e[+-]?\d+                 # a number that would lose digits
    | \d{{1,4}}([-/.,:]\d{{1,4}}){{1,2}}              # a date, a time or a decimal
    | {_MONTH}[-/ ]?\d{{1,4}} | \d\d?[-/ ]?{_MONTH}""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)


def register_csv(
    records: Iterable[SlideRecord], extra: Mapping[str, Mapping[str, str]] | None = None
) -> bytes:
    """`extra` adds columns: for each heading, the text by slide UUID."""
    extra = extra or {}
    text = io.StringIO()
    table = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    table.writerow([*_COLUMNS, *extra])
    for record in records:
        values = record.model_dump() | {
            "reasons": "; ".join(record.reasons),
            "area_mm2": round(record.area_mm2, 1),
            "started_at": record.started_at.isoformat(),
        }
        added = [column.get(record.uuid) for column in extra.values()]
        table.writerow(map(_cell, [*(values[name] for name in _COLUMNS), *added]))
    return text.getvalue().encode("utf-8-sig")  # without the mark, Excel garbles accents


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, str) and _REWRITTEN_BY_EXCEL.fullmatch(value):
        return f"'{value}"
    return value
