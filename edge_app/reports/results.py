"""A slide's result as files. The tables come in pieces: a smear has half a million sightings."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from calibration.arrays import Floats
from edge_app.atomic import replacing
from edge_app.reports.report import report_page
from edge_app.reports.spreadsheet import BYTE_ORDER_MARK, as_text, csv_lines
from edge_app.slide.cell_count import CELL, UNCOUNTED, strongest
from edge_app.slide.result import NOTICE, FieldRecord, Region, SlideResult

REPORT = "report.html"
CELLS = "cells.csv"
RESULT = "result.json"
STORED = "result.bin"
FORMAT = 1

_COLUMNS = ("id", "x", "y", "area_um2", "label", "score", "flagged", "high_score")
_CSV_COLUMNS = (*_COLUMNS[:-1], "source", "high_score", "piece", "x_mm", "y_mm")
_REGIONS = {"groups": "group", "clusters": "cluster", "unexamined": "unexamined"}
_DIGITS = {"x": 2, "y": 2, "area_um2": 1, "score": 6, "high_score": 6}


def result_files(
    result: SlideResult,
    title: str,
    facts: Mapping[str, str],
    warning: str = "",
    final: Mapping[str, str] | None = None,
) -> dict[str, bytes]:
    pieces = _pieces(result, report_page(result, title, facts, warning, final))
    return {name: b"".join(content) for name, content in pieces.items()}


def write_results(result: SlideResult, title: str, folder: Path) -> Path:
    """Returns the report's path. While `result.json` exists, all the files are of one slide."""
    pieces = _pieces(result, report_page(result, title))
    pieces = {STORED: [result.to_bytes()], **pieces}
    with ExitStack() as drafts:  # they take their places in reverse, so `result.json` comes last
        for name, content in reversed(pieces.items()):
            with drafts.enter_context(replacing(folder / name)).open("wb") as stream:
                stream.writelines(content)
        (folder / RESULT).unlink(missing_ok=True)
    return folder / REPORT


def picture_files(result: SlideResult) -> dict[str, bytes]:
    return {f"cells/{finding.id}.jpg": finding.jpeg for finding in result.findings} | {
        f"fields/{field}.jpg": jpeg for field, jpeg in result.field_jpegs.items()
    }


def _pieces(result: SlideResult, report: str) -> dict[str, Iterable[bytes]]:
    return {REPORT: [report.encode()], CELLS: _cells_csv(result), RESULT: _result_json(result)}


def _result_json(result: SlideResult) -> Iterator[bytes]:
    regions = [*result.findings, *(one for row in result.rows for one in row.unpictured)]
    head = {
        "format": FORMAT,
        "outcome": result.outcome,
        "priority": result.priority,
        "risk": round(result.risk, 6),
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
        "gallery": _gallery_ids(result),
        "rows": [
            {
                "kind": row.kind,
                "total": row.total,
                "shown": row.shown,
                "ids": [finding.id for finding in row.findings],
            }
            for row in result.rows
        ],
        **{
            key: [_region(result, one) for one in regions if one.label == label]
            for key, label in _REGIONS.items()
        },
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


def _gallery_ids(result: SlideResult) -> list[int]:
    """A group stands for its highest cells."""
    ids = ((one.id,) if one.is_cell else one.cells for one in result.shown)
    return list(dict.fromkeys(number for some in ids for number in some))


def _region(result: SlideResult, finding: Region) -> dict[str, object]:
    ((piece, x_mm, y_mm),) = _places(result, finding.field, np.array([(finding.x, finding.y)]))
    scored = {"score": round(finding.score, 6), "cells": finding.cells}
    return {
        "id": finding.id,
        "field": finding.field,
        "x": round(finding.x, 2),
        "y": round(finding.y, 2),
        "area_um2": round(finding.area_um2),
        **(scored if finding.label == "group" else {}),
        "piece": piece,
        "x_mm": x_mm,
        "y_mm": y_mm,
    }


def _places(result: SlideResult, field: int, points_px: Floats) -> list[tuple[object, ...]]:
    """The piece of the scan, and x and y in it."""
    if not (result.layout and (piece := result.layout.piece_of(field))):
        return [(None, None, None)] * len(points_px)
    return [(piece, x, y) for x, y in result.layout.place(field, points_px).round(4).tolist()]


def _cells_csv(result: SlideResult) -> Iterator[bytes]:
    """Each distinct cell once, with the worst that any sighting showed, where it scored highest."""
    yield BYTE_ORDER_MARK + f"{','.join(_CSV_COLUMNS)}\r\n".encode()
    distinct, fields = np.zeros(result.squamous_cells, CELL), np.zeros(result.squamous_cells, int)
    distinct["score"] = -1
    for number, field in enumerate(result.fields):
        cells = field.cells[field.cells["id"] != UNCOUNTED]
        known = distinct[cells["id"]]
        fields[cells["id"][cells["score"] > known["score"]]] = number
        distinct[cells["id"]] = strongest(known, cells)
    order = np.argsort(fields, kind="stable")
    ends = np.cumsum(np.bincount(fields, minlength=len(result.fields)))
    for number, cells in enumerate(np.split(distinct[order], ends)[: len(result.fields)]):
        source = as_text(result.fields[number].source)
        places = _places(result, number, np.column_stack([cells["x"], cells["y"]]))
        rows = zip(_rows(cells), places, strict=True)
        yield csv_lines((*row[:-1], source, row[-1], *place) for row, place in rows)


def _rows(cells: Floats) -> Iterator[tuple[object, ...]]:
    columns = {name: cells[name].astype(float).round(digits) for name, digits in _DIGITS.items()}
    columns["id"] = np.where(cells["id"] == UNCOUNTED, np.array(None), cells["id"])
    columns["label"], columns["flagged"] = cells["label"].astype(str), cells["flagged"]
    return zip(*(columns[name].tolist() for name in _COLUMNS), strict=True)
