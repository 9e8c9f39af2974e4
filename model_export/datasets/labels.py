"""A user's own data: a `labels.csv` beside the images, or one folder per class."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path

from edge_app.capture.images import find_images
from edge_app.field import BETHESDA
from edge_app.table import Row, read_table, spelling
from model_export.datasets.sample import Sample

_GROUPED = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
_GROUPED_WITH_DECIMALS = re.compile(r"[1-9]\d{0,2}(?:(,)\d{3}\.|(\.)\d{3},)\d+")
_GROUPING_SPACE = re.compile(r"(?<=\d)\s(?=\d{3}(?!\d))")


def read_labels(table: Path) -> list[Sample]:
    rows = _without_thousands(read_table(table, ("path", "label", "group")))
    labels = _usual_spellings(map(_label, rows))
    labels |= {spelling(label): label for label in BETHESDA}
    groups = _usual_spellings(row.text("group") for row in rows)
    locate = _locator(table.parent)
    return [
        Sample(
            path=locate(row, "path"),
            label=labels[spelling(_label(row))],
            group=groups[spelling(row.text("group"))],
            um_per_px=_scale(row),
            point=point(row, "x", "y"),
            mask=locate(row, "mask") if row.cells.get("mask") else None,
        )
        for row in rows
    ]


def read_class_folders(root: Path) -> list[Sample]:
    """`CLASS/GROUP/image`, or `CLASS/image`, where each image is a group of its own."""
    samples = []
    for path in find_images(root):
        label, *below = path.relative_to(root).parts
        if below:
            group = below[0] if len(below) > 1 else f"{label}/{path.stem}"
            samples.append(Sample(path, label, group))
    return samples


def point(row: Row, x_column: str, y_column: str) -> tuple[float, float] | None:
    x, y = row.number(x_column), row.number(y_column)
    if x is None and y is None:
        return None
    if x is None or y is None:
        raise row.error(f"give both {x_column} and {y_column}, or neither")
    return x, y


def _without_thousands(rows: list[Row]) -> list[Row]:
    """`1,200` is a thousand and more if the table's other numbers have a decimal point."""
    numbers = (row.cells.get(column, "") for row in rows for column in ("x", "y", "um_per_px"))
    plain = (text for text in numbers if not _GROUPED.fullmatch(text))
    marks = {found[1] for text in plain if (found := re.search(r"([.,])\d+$", text))}

    def ungrouped(row: Row, column: str) -> str:
        text = _GROUPING_SPACE.sub("", row.cells.get(column, ""))
        if found := _GROUPED_WITH_DECIMALS.fullmatch(text):
            return text.replace(found[1] or found[2], "")
        if not (found := _GROUPED.fullmatch(text)):
            return text
        if found[1] == "," and len(marks) != 1:
            whole, small = text.replace(",", ""), text.replace(",", ".")
            raise row.error(f"{column} is {text!r}, which is ambiguous: write {whole} or {small}")
        return text.replace(found[1], "") if marks and found[1] not in marks else text

    return [replace(row, cells=row.cells | {c: ungrouped(row, c) for c in "xy"}) for row in rows]


def _label(row: Row) -> str:
    return row.text("label").removesuffix(".")


def _scale(row: Row) -> float | None:
    if (um_per_px := row.number("um_per_px")) == 0:
        raise row.error("um_per_px must be above 0")
    return um_per_px


def _usual_spellings(names: Iterable[str]) -> dict[str, str]:
    """`Normal` among many `normal` is the same class, not a new one."""
    return {spelling(name): name for name, _ in reversed(Counter(names).most_common())}


def _locator(root: Path) -> Callable[[Row, str], Path]:
    """Finds a file as Windows would: with either slash and in any letter case."""

    @cache
    def images() -> dict[str, Path]:
        return {spelling(path.as_posix()): path for path in find_images(root)}

    def locate(row: Row, column: str) -> Path:
        path = root / row.text(column).replace("\\", "/")
        try:
            return path if path.is_file() else images()[spelling(path.as_posix())]
        except (KeyError, OSError):
            raise row.error(f"there is no image {row.text(column)!r} in {root}") from None

    return locate
