"""A user's own data: a `labels.csv` beside the images, or one folder per class."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

from edge_app.capture.images import find_images
from edge_app.field import BETHESDA
from edge_app.table import Row, read_table, spelling
from model_export.datasets.sample import Sample


def read_labels(table: Path) -> list[Sample]:
    rows = read_table(table, ("path", "label", "group"))
    labels = _usual_spellings(row.text("label") for row in rows)
    labels |= {spelling(label): label for label in BETHESDA}
    groups = _usual_spellings(row.text("group") for row in rows)
    locate = _locator(table.parent)
    return [
        Sample(
            path=locate(row, "path"),
            label=labels[spelling(row.text("label"))],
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
