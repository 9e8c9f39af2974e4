"""What a page needs to show a slide's scan: the viewer's files, and the findings as data."""

from base64 import b64encode
from functools import cache
from pathlib import Path

from xstatic.pkg import leaflet

from edge_app.pages.rendering import STATIC
from edge_app.reports.findings import Spot, spots
from edge_app.slide.result import SlideResult

LEAFLET = Path(leaflet.BASE_DIR)
LEAFLET_FILES = ("leaflet.js", "leaflet.css")
_OWN_FILES = ("viewer.js", "viewer.css", "close_ups.js", "report.js")


def viewer_files() -> dict[str, bytes]:
    """By name. Leaflet is copied from its package, with the licence notice at its head."""
    sources = [*(LEAFLET / n for n in LEAFLET_FILES), *(STATIC / n for n in _OWN_FILES)]
    return {source.name: source.read_bytes() for source in sources}


@cache
def viewer_urls() -> dict[str, str]:
    """The same files as `data:` addresses, for a report that is to stay one file."""
    kinds = {".js": "text/javascript", ".css": "text/css"}
    return {
        name: f"data:{kinds[Path(name).suffix]};charset=utf-8;base64,{b64encode(content).decode()}"
        for name, content in viewer_files().items()
    }


def linked(report: str, folder: str) -> str:
    """For the device, whose pages run no script that is not one of its files."""
    for name, url in viewer_urls().items():
        report = report.replace(url, f"{folder}/{name}")
    return report


def scan_data(result: SlideResult) -> dict[str, object] | None:
    """For `SlideViewer.open`. `None` if the slide never had a scan."""
    if not (result.layout and result.layout.pieces):
        return None
    return {"layout": result.layout.identity, "label_side": result.layout.label_side}


def rows_data(result: SlideResult) -> list[dict[str, object]]:
    counts = {row.kind: {"total": row.total, "shown": row.shown} for row in result.rows}
    return [
        {"kind": kind, "total": len(row), "shown": 0, **counts.get(kind, {})}
        | {"cells": [_cell(spot, result) for spot in row]}
        for kind, row in spots(result).items()
    ]


def _cell(spot: Spot, result: SlideResult) -> dict[str, object]:
    cell: dict[str, object] = {"id": spot.id, "name": spot.name, "label": spot.label}
    cell |= {"score": round(spot.score, 2), "high_score": round(spot.high_score, 2)}
    cell["area_um2"] = round(spot.area_um2)
    if place := spot.place:
        cell |= {"piece": place.piece, "x_mm": place.x_mm, "y_mm": place.y_mm}
    if finding := spot.finding:
        cell |= {"side_um": finding.side_px * result.um_per_px, "decides": finding.decides}
        if finding.field in result.field_jpegs:
            field = result.fields[finding.field]
            across, down = finding.x / field.width_px, finding.y / field.height_px
            cell |= {"field": finding.field, "across": across, "down": down}
    return cell
