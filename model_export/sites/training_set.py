"""The cells that reviewers labelled, as a `labels.csv` data set grouped by glass slide."""

from collections.abc import Sequence
from pathlib import Path

from edge_app.atomic import write_whole
from edge_app.field import NORMAL, NOT_A_CELL
from edge_app.reports.spreadsheet import BYTE_ORDER_MARK, csv_lines
from model_export.sites.collection import Case

LABELS = "labels.csv"
_COLUMNS = ("path", "label", "group", "x", "y", "um_per_px")
_BENIGN = (NORMAL, NOT_A_CELL)

Line = tuple[Path, str, str, float, float, float]


def cell_labels(case: Case) -> dict[int, str]:
    """By gallery id. Where reviewers differ on whether a cell is abnormal, it has no label."""
    reviews = sorted(case.scan.standing, key=lambda review: review.reviewed_at)
    labels = {}
    for number in case.summary.gallery if case.summary else ():
        given = [review.cells[number] for review in reviews if number in review.cells]
        if len({is_abnormal(label) for label in given}) == 1:
            labels[number] = given[-1]
    return labels


def is_abnormal(label: str) -> bool:
    return label not in _BENIGN


def copy_cells(cases: Sequence[Case], folder: Path) -> list[Line]:
    """Into a folder that can be passed on by itself: it holds no slide code."""
    groups: dict[tuple[str, str], str] = {}
    lines: list[Line] = []
    for case in cases:
        group = groups.setdefault(case.glass, case.record.uuid)
        if not (case.reviews and (summary := case.summary)):
            continue
        for number, label in cell_labels(case).items():
            picture = folder / "cells" / f"{case.record.uuid}_{number}.jpg"
            if not picture.exists():
                write_whole(picture, (case.folder / "cells" / f"{number}.jpg").read_bytes())
            centre = summary.gallery[number].side_px / 2
            lines.append((picture, label, group, centre, centre, summary.um_per_px))
    return lines


def write_labels(folder: Path, lines: Sequence[Line]) -> None:
    rows = ((path.relative_to(folder).as_posix(), *rest) for path, *rest in lines)
    write_whole(folder / LABELS, BYTE_ORDER_MARK + csv_lines([_COLUMNS, *rows]))
