"""Arguments that several commands share."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edge_app.cli.options import SCALE

if TYPE_CHECKING:
    from model_export.datasets import Dataset

data = click.argument("data", nargs=-1, required=True, type=click.Path(path_type=Path))
um_per_px = click.option("--um-per-px", type=SCALE, help="The scale of images that state none.")
two_class = click.option("--two-class", is_flag=True, help="Merge into normal and abnormal.")


def _pairs(_context: object, _option: object, typed: Sequence[str]) -> dict[str, str]:
    if wrong := [text for text in typed if "=" not in text]:
        raise click.BadParameter(f"write {wrong[0]} as KEY=VALUE")
    pairs = (text.split("=", 1) for text in typed)
    return {key.strip().replace("-", "_"): value.strip() for key, value in pairs}


settings = click.option(
    "--set",
    "typed",
    multiple=True,
    metavar="KEY=VALUE",
    callback=_pairs,
    help="A method's setting, as listed in docs/methods.md. May be repeated.",
)


def load_all(
    paths: Sequence[Path], um_per_px: float | None, two_class: bool = False
) -> list["Dataset"]:
    from model_export.datasets import load
    from model_export.datasets.classes import in_two_classes

    datasets = [load(path, um_per_px) for path in paths]
    return [in_two_classes(dataset) for dataset in datasets] if two_class else datasets


def show(title: str, figures: Mapping[str, object]) -> None:
    click.echo(title)
    for name, value in figures.items():
        click.echo(f"  {name:<20} {value}")
