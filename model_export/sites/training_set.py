"""The cells that reviewers labelled or marked, as a `labels.csv` grouped by glass slide."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TypeVar

import cv2
from PIL import Image

from edge_app.atomic import write_whole
from edge_app.errors import InputError
from edge_app.field import NORMAL, NOT_A_CELL
from edge_app.reports.findings import Place, spots
from edge_app.reports.spreadsheet import BYTE_ORDER_MARK, csv_lines
from edge_app.scan.tiles import Scan
from edge_app.slide.pictures import CELL_UM
from edge_app.store.reviews import Review
from edge_app.store.slides import read_result
from model_export.sites.collection import Case

LABELS = "labels.csv"
_COLUMNS = ("path", "label", "group", "x", "y", "um_per_px")
_BENIGN = (NORMAL, NOT_A_CELL)
_SAME_CELL_UM = 8.0

Key = TypeVar("Key")
Line = tuple[Path, str, str, float, float, float]


def cell_labels(case: Case) -> dict[int, str]:
    """Of the cells that the gallery showed at first, by id."""
    shown = case.summary.gallery if case.summary else {}
    return {number: label for number, label in _labelled(case).items() if number in shown}


def is_abnormal(label: str) -> bool:
    return label not in _BENIGN


def copy_cells(cases: Sequence[Case], folder: Path) -> list[Line]:
    """Into a folder that can be passed on by itself: it holds no slide code.

    Labels outlast a later screening of their slide, unless that corrected its scale.
    """
    scales = {c.glass: c.summary.um_per_px for c in cases if c.summary and not c.scan.is_superseded}
    groups: dict[tuple[str, str], str] = {}
    lines: list[Line] = []
    for case in cases:
        group = groups.setdefault(case.glass, case.record.uuid)
        if not (case.reviews and (summary := case.summary)):
            continue
        if case.scan.is_superseded and scales.get(case.glass) != summary.um_per_px:
            continue
        pictures = _Pictures(case, summary.um_per_px)
        found = [(str(n), label, partial(pictures.cell, n)) for n, label in _labelled(case).items()]
        for (x, y), label in _marked(case).items():
            found.append((f"at_{x:.0f}_{y:.0f}", label, partial(pictures.cut, x, y)))
        for name, label, take in found:
            picture = folder / "cells" / f"{case.record.uuid}_{name}.jpg"
            if not picture.exists() and (jpeg := take()):
                write_whole(picture, jpeg)
            if picture.exists():
                with Image.open(picture) as image:
                    centre = image.width / 2
                lines.append((picture, label, group, centre, centre, summary.um_per_px))
    return lines


def write_labels(folder: Path, lines: Sequence[Line]) -> None:
    rows = ((path.relative_to(folder).as_posix(), *rest) for path, *rest in lines)
    write_whole(folder / LABELS, BYTE_ORDER_MARK + csv_lines([_COLUMNS, *rows]))


def _labelled(case: Case) -> dict[int, str]:
    """A group is no cell to train on, and its id is negative."""
    given = defaultdict(list)
    for review in _in_order(case):
        for number, label in review.cells.items():
            given[number].append(label)
    return {number: label for number, label in _agreed(given).items() if number >= 0}


def _marked(case: Case) -> dict[tuple[float, float], str]:
    """The reviewers' own marks, by their place on the scan in µm."""
    given: dict[tuple[float, float], list[str]] = defaultdict(list)
    for review in _in_order(case):
        for mark in review.marks:
            place = (mark.x_um, mark.y_um)
            same = (known for known in given if math.dist(known, place) <= _SAME_CELL_UM)
            given[next(same, place)].append(mark.label)
    return _agreed(given)


def _in_order(case: Case) -> list[Review]:
    return sorted(case.scan.standing, key=lambda review: review.reviewed_at)


def _agreed(given: Mapping[Key, list[str]]) -> dict[Key, str]:
    """The last label. Where reviewers differ on whether a cell is abnormal, it has none."""
    return {key: each[-1] for key, each in given.items() if len(set(map(is_abnormal, each))) == 1}


class _Pictures:
    """Of one slide's cells. `None` for one that needs the scan, until that has been collected."""

    def __init__(self, case: Case, um_per_px: float) -> None:
        self._case, self._um_per_px = case, um_per_px

    def cell(self, number: int) -> bytes | None:
        if (kept := self._case.folder / "cells" / f"{number}.jpg").is_file():
            return kept.read_bytes()
        place = self._places.get(number) if self._scan else None
        return self.cut(1000 * place.x_mm, 1000 * place.y_mm) if place else None

    def cut(self, x_um: float, y_um: float) -> bytes | None:
        side = round(CELL_UM / self._um_per_px)
        left, top = (round(um / self._um_per_px - side / 2) for um in (x_um, y_um))
        try:
            rgb = self._scan.read(left, top, side, side) if self._scan else None
        except InputError:
            return None
        if rgb is None or rgb[side // 4 : -side // 4, side // 4 : -side // 4].std() < 1:
            return None  # nothing was seen there
        bgr = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
        return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 97])[1].tobytes()

    @cached_property
    def _scan(self) -> Scan | None:
        try:
            return Scan(self._case.folder)
        except InputError:
            return None

    @cached_property
    def _places(self) -> dict[int, Place | None]:
        rows = spots(read_result(self._case.folder, self._case.record))
        return {spot.id: spot.place for row in rows.values() for spot in row}
