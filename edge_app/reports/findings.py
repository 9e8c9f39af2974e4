"""Every finding of a slide with its name and its place, as all pages and files give them."""

from dataclasses import dataclass, replace

import numpy as np

from calibration.arrays import Floats
from edge_app.field import BETHESDA, HIGH_GRADE
from edge_app.slide.cell_count import CELL, UNCOUNTED
from edge_app.slide.result import Finding, RowKind, SlideResult

SUSPECT = (RowKind.HIGH_GRADE, RowKind.GROUPS, RowKind.LOW_GRADE)
"""The rows whose findings are ringed on the scan."""


@dataclass(frozen=True, slots=True)
class Place:
    """In millimetres from the scan's top left corner."""

    piece: int
    x_mm: float
    y_mm: float


@dataclass(frozen=True, slots=True)
class Spot:
    id: int
    kind: RowKind
    label: str
    score: float
    high_score: float
    area_um2: float
    place: Place | None
    finding: Finding | None = None
    """With its picture, if the gallery kept one."""
    name: str = ""
    """Its row's letter and its rank there, as H1."""


def spots(result: SlideResult) -> dict[RowKind, list[Spot]]:
    """Each row of the gallery, followed by the row's other findings that have a place."""
    rows = {row.kind: [_pictured(result, row.kind, f) for f in row.findings] for row in result.rows}
    for spot in _unpictured(result):
        rows.setdefault(spot.kind, []).append(spot)
    return {
        kind: [replace(spot, name=f"{kind[0].upper()}{n}") for n, spot in enumerate(rows[kind], 1)]
        for kind in RowKind
        if kind in rows
    }


def for_close_ups(result: SlideResult, count: int = 6) -> list[Spot]:
    """The first finding of each suspect row, then the second, with high grade twice as often."""
    rows = spots(result)
    ranked = [
        (rank / (2 if kind is RowKind.HIGH_GRADE else 1), order, spot)
        for order, kind in enumerate(SUSPECT)
        for rank, spot in enumerate(rows.get(kind, ()))
        if spot.place and spot.finding and spot.label != "unexamined"
    ]
    return [spot for *_, spot in sorted(ranked, key=lambda entry: entry[:2])[:count]]


def _place(result: SlideResult, field: int, x: float, y: float) -> Place | None:
    if not (result.layout and (piece := result.layout.piece_of(field))):
        return None
    return Place(piece, *result.layout.place(field, np.array([x, y]))[0].round(4).tolist())


def _pictured(result: SlideResult, kind: RowKind, one: Finding) -> Spot:
    place = _place(result, one.field, one.x, one.y)
    return Spot(one.id, kind, one.label, one.score, one.high_score, one.area_um2, place, one)


def _unpictured(result: SlideResult) -> list[Spot]:
    if result.layout is None:
        return []
    cells, fields = _flagged(result)
    scores, high_scores = result.scores[cells["id"]], result.high_scores[cells["id"]]
    # A result has no thresholds, but its total for high grade says where that one lay.
    is_named_high = np.isin(cells["label"], np.array(HIGH_GRADE, "S8"))
    total = sum(row.total for row in result.rows if row.kind is RowKind.HIGH_GRADE)
    high, low = np.split(np.lexsort((-high_scores, ~is_named_high)), [total])
    pictured = {finding.id for finding in result.findings}
    found = [
        Spot(one.id, row.kind, one.label, one.score, 0.0, one.area_um2, place)
        for row in result.rows
        for one in row.unpictured
        if (place := _place(result, one.field, one.x, one.y))
    ]
    for kind, rows, key in (
        (RowKind.HIGH_GRADE, high, high_scores),
        (RowKind.LOW_GRADE, low, scores),
    ):
        for row in rows[np.argsort(-key[rows], kind="stable")].tolist():
            number, x, y, area, label = cells[["id", "x", "y", "area_um2", "label"]][row].tolist()
            if number not in pictured and (place := _place(result, int(fields[row]), x, y)):
                both = float(scores[row]), float(high_scores[row])
                found.append(Spot(number, kind, label.decode(), *both, area, place))
    return found


def _flagged(result: SlideResult) -> tuple[Floats, Floats]:
    """The gravest sighting of each flagged cell, and its field."""
    seen = [f.cells[f.cells["flagged"] & (f.cells["id"] != UNCOUNTED)] for f in result.fields]
    cells = np.concatenate([np.empty(0, CELL), *seen])
    fields = np.repeat(np.arange(len(seen)), [len(part) for part in seen])
    gravity = (cells["label"][:, None] == np.array(BETHESDA, "S8")).argmax(axis=1)
    order = np.lexsort((-cells["score"], -gravity))
    first = order[np.unique(cells["id"][order], return_index=True)[1]]
    return cells[first], fields[first]
