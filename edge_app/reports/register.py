"""The register: one line per slide, in a CSV file that opens in Excel."""

from collections.abc import Iterable

from edge_app.cases.scan import Scan
from edge_app.cases.worklist import Entry
from edge_app.reports.case_facts import COLUMNS as CASE_COLUMNS
from edge_app.reports.case_facts import case_facts
from edge_app.reports.spreadsheet import BYTE_ORDER_MARK, as_text, csv_lines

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


def register_csv(listed: Iterable[tuple[Scan, Entry]]) -> bytes:
    """Each scan comes with its case, so the scans of one code show one next step."""
    rows: list[Iterable[object]] = [[*_COLUMNS, *CASE_COLUMNS, "risk"]]
    for scan, entry in listed:
        record = scan.slide
        values = record.model_dump() | {
            "reasons": "; ".join(record.reasons),
            "area_mm2": round(record.area_mm2, 1),
            "started_at": record.started_at.isoformat(),
        }
        facts = case_facts(scan, entry).items()  # its dates are meant to be read as dates
        added = (text if name.endswith("_on") else as_text(text) for name, text in facts)
        risk = record.risk and round(record.risk, 3)
        rows.append([*map(_cell, map(values.get, _COLUMNS)), *added, risk])
    return BYTE_ORDER_MARK + csv_lines(rows)


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return as_text(value) if isinstance(value, str) else value
