"""What a screening programme adds to the second tab: HPV results in, a month's figures out."""

from pathlib import Path

from flask import Blueprint, Response, abort, request
from flask.typing import ResponseReturnValue

from edge_app.cases import figures
from edge_app.cases.importing import import_table
from edge_app.console.web.responses import controls, refused, show
from edge_app.errors import InputError
from edge_app.reports import monthly
from edge_app.store import clock

pages = Blueprint("programme", __name__, url_prefix="/slides")


@pages.get("/import")
def import_form() -> str:
    return show("import", done=None)


@pages.post("/import")
def import_details() -> ResponseReturnValue:
    sent = request.files["table"]
    try:
        name = Path(sent.filename or "CSV")
        done = import_table(controls().store, controls().settings, sent.read(), name)
    except InputError as error:
        return show("import", done=None, **refused(error, "NOT_IMPORTED")), 409
    return show("import", done=done)


@pages.get("/figures")
def figures_page() -> str:
    months = _months()
    month = _chosen(months)
    return show("figures", months=months, month=month, tables=monthly.tables(_clinics(month)))


@pages.get("/figures.csv")
def figures_table() -> Response:
    month = _chosen(_months())
    download = {"Content-Disposition": f"attachment; filename=figures-{month}.csv"}
    return Response(monthly.monthly_csv({month: _clinics(month)}), 200, download, "text/csv")


def _months() -> list[str]:
    return figures.months(controls().store) or [f"{clock.now():%Y-%m}"]


def _chosen(months: list[str]) -> str:
    month = request.args.get("month", months[0])
    return month if month in months else abort(404)


def _clinics(month: str) -> monthly.Clinics:
    site, entries = controls().settings.site, figures.entries_in(controls().store, month)
    drawn = [entry for entry in entries if entry.case.scans[0].slide.synthetic]
    real = [entry for entry in entries if not entry.case.scans[0].slide.synthetic]
    return {site: real} | ({site + monthly.SYNTHETIC: drawn} if drawn else {})
