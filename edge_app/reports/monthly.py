"""A month's figures as a page to print and as a table, for one clinic or for all."""

from collections.abc import Mapping, Sequence

from edge_app.cases.figures import MEASURES, figures, undated
from edge_app.cases.worklist import Entry
from edge_app.pages.rendering import STATIC, render
from edge_app.reports.spreadsheet import BYTE_ORDER_MARK, as_text, csv_lines

SYNTHETIC = " (synthetic)"
"""After a clinic's name. Such slides stand apart, so that they enter no real figure."""
Clinics = Mapping[str, Sequence[Entry]]
"""The cases of one month, by the clinic's name."""


def tables(clinics: Clinics) -> list[dict[str, object]]:
    """As `monthly_tables.html` takes them."""
    return [
        {
            "clinic": clinic.removesuffix(SYNTHETIC),
            "synthetic": clinic.endswith(SYNTHETIC),
            "figures": figures(entries),
            "undated": undated(entries),
        }
        for clinic, entries in clinics.items()
    ]


def monthly_page(month: str, clinics: Clinics) -> bytes:
    """Self-contained."""
    style = "".join((STATIC / name).read_text("utf-8") for name in ("base.css", "monthly.css"))
    return render("monthly.html", "en", month=month, tables=tables(clinics), style=style).encode()


def monthly_csv(months: Mapping[str, Clinics]) -> bytes:
    """The year and the month are two numbers, which no spreadsheet turns into a date."""
    rows: list[Sequence[object]] = [["year", "month", "clinic", "age_band", *MEASURES]]
    for month, clinics in months.items():
        for clinic, entries in clinics.items():
            when = map(int, month.split("-"))
            start = [*when, as_text(clinic)]
            rows += ([*start, band, *row.values()] for band, row in figures(entries).items())
    return BYTE_ORDER_MARK + csv_lines(rows)
