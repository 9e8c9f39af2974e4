"""A slide's result as files. The tables come in pieces: a smear has half a million sightings."""

import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np

from calibration.arrays import Floats
from edge_app.reports.report import report_page
from edge_app.reports.spreadsheet import BYTE_ORDER_MARK, as_text, csv_lines
from edge_app.slide.result import NOTICE, UNCOUNTED, FieldRecord, SlideResult

REPORT = "report.html"
CELLS = "cells.csv"
RESULT = "result.json"
FORMAT = 1

_COLUMNS = ("id", "x", "y", "area_um2", "label", "score", "flagged")
_DIGITS = {"x": 2, "y": 2, "area_um2": 1, "score": 6}


def result_files(
    result: SlideResult, title: str, facts: Mapping[str, str], warning: str = ""
) -> dict[str, bytes]:
    pieces = _pieces(result, report_page(result, title, facts, warning))
    return {name: b"".join(content) for name, content in pieces.items()}


def write_results(result: SlideResult, title: str, folder: Path) -> Path:
    """Returns the report's path. While `result.json` exists, all three files are of one slide."""
    pieces = _pieces(result, report_page(result, title))
    drafts = {name: folder / f".{name}.part" for name in pieces}
    try:
        for name, content in pieces.items():
            with drafts[name].open("wb") as stream:
                stream.writelines(content)
        (folder / RESULT).unlink(missing_ok=True)
        for name, draft in drafts.items():
            draft.replace(folder / name)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
    return folder / REPORT


def picture_files(result: SlideResult) -> dict[str, bytes]:
    findings = (*result.gallery, *result.clusters)
    return {f"cells/{finding.id}.jpg": finding.jpeg for finding in findings} | {
        f"fields/{field}.jpg": jpeg for field, jpeg in result.field_jpegs.items()
    }


def _pieces(result: SlideResult, report: str) -> dict[str, Iterable[bytes]]:
    return {REPORT: [report.encode()], CELLS: _cells_csv(result), RESULT: _result_json(result)}


def _result_json(result: SlideResult) -> Iterator[bytes]:
    head = {
        "format": FORMAT,
        "outcome": result.outcome,
        "priority": result.priority,
        "reasons": result.sentences,
        "reason_codes": result.reasons,
        "squamous_cells": result.squamous_cells,
        "flagged_cells": result.flagged_cells,
        "class_counts": result.class_counts,
        "preparation": result.preparation,
        "area_mm2": round(result.area_mm2, 3),
        "deposit_mm2": round(result.deposit_mm2, 3),
        "obscured_share": round(result.obscured_share, 4),
        "um_per_px": result.um_per_px,
        "bundle": result.bundle,
        "synthetic": result.synthetic,
        "notice": NOTICE,
        "gallery": [finding.id for finding in result.gallery],
        "clusters": [
            {
                "field": cluster.field,
                "x": round(cluster.x, 2),
                "y": round(cluster.y, 2),
                "area_um2": round(cluster.area_um2),
            }
            for cluster in result.clusters
        ],
    }
    lines = "".join(f" {json.dumps(name)}: {json.dumps(value)},\n" for name, value in head.items())
    yield f'{{\n{lines} "fields": ['.encode()
    for number, field in enumerate(result.fields):
        yield f"{',' if number else ''}\n  {json.dumps(_field(field))}".encode()
    yield b"\n ]\n}\n"


def _field(field: FieldRecord) -> dict[str, object]:
    return {
        "source": field.source,
        "accepted": field.accepted,
        "reason": field.reason,
        "width_px": field.width_px,
        "height_px": field.height_px,
        "cells": [dict(zip(_COLUMNS, row, strict=True)) for row in _rows(field.cells)],
    }


def _cells_csv(result: SlideResult) -> Iterator[bytes]:
    """Each distinct cell once, at the first sighting that gave it its highest score."""
    yield BYTE_ORDER_MARK + f"{','.join(_COLUMNS)},source\r\n".encode()
    written = np.zeros(result.squamous_cells, np.bool_)
    for field in result.fields:
        cells = field.cells[field.cells["id"] != UNCOUNTED]
        cells = cells[(cells["score"] >= result.scores[cells["id"]]) & ~written[cells["id"]]]
        cells = cells[np.unique(cells["id"], return_index=True)[1]]
        written[cells["id"]] = True
        source = as_text(field.source)
        yield csv_lines((*row, source) for row in _rows(cells))


def _rows(cells: Floats) -> Iterator[tuple[object, ...]]:
    columns = {name: cells[name].astype(float).round(digits) for name, digits in _DIGITS.items()}
    columns["id"] = np.where(cells["id"] == UNCOUNTED, np.array(None), cells["id"])
    columns["label"], columns["flagged"] = cells["label"].astype(str), cells["flagged"]
    return zip(*(columns[name].tolist() for name in _COLUMNS), strict=True)
