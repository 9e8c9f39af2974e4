"""The register: one line per slide, in a CSV file that opens in Excel."""

from collections.abc import Iterable, Mapping

from edge_app.reports.spreadsheet import BYTE_ORDER_MARK, as_text, csv_lines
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
    "risk",
)


def register_csv(
    records: Iterable[SlideRecord], extra: Mapping[str, Mapping[str, str]] | None = None
) -> bytes:
    """`extra` adds columns: for each heading, the text by slide UUID."""
    extra = extra or {}
    rows: list[Iterable[object]] = [[*_COLUMNS, *extra]]
    for record in records:
        values = record.model_dump() | {
            "reasons": "; ".join(record.reasons),
            "area_mm2": round(record.area_mm2, 1),
            "risk": record.risk and round(record.risk, 3),
            "started_at": record.started_at.isoformat(),
        }
        added = [column.get(record.uuid) for column in extra.values()]
        rows.append(map(_cell, [*map(values.get, _COLUMNS), *added]))
    return BYTE_ORDER_MARK + csv_lines(rows)


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return as_text(value) if isinstance(value, str) else value
