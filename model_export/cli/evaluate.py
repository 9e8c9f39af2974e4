"""`papscreen-lab evaluate` and `compare`."""

from collections.abc import Iterator, Mapping
from itertools import product
from pathlib import Path

import click

from edge_app.errors import InputError
from model_export.cli import options
from model_export.methods import METHODS

_REPORT = "report.html"
_FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command()
@click.argument("bundle")
@options.data
@click.option("--out", type=_FOLDER, default="evaluation", show_default=True)
@options.um_per_px
def evaluate(bundle: str, data: tuple[Path, ...], out: Path, um_per_px: float | None) -> None:
    """Measure an int8 bundle with the device's code, and write a report."""
    from edge_app.screener.selftest import open_tested

    opened, datasets = open_tested(bundle), options.load_all(data, um_per_px)

    from model_export.evaluation.page import write_page

    if opened.manifest.screening:
        from model_export.screening.evaluate import evaluate as measure
    else:
        from model_export.evaluation.bundles import evaluate as measure

    sections = [section for dataset in datasets for section in measure(opened, dataset)]
    write_page(out / _REPORT, f"Evaluation of {opened.identity}", sections)
    for section in sections:
        for name, row in section.table.items():
            options.show(f"{section.title}: {name}", row)
    click.echo(out / _REPORT)


@click.command()
@options.data
@click.option(
    "--method",
    "-m",
    "names",
    multiple=True,
    type=click.Choice(list(METHODS), case_sensitive=False),
    help="May be repeated. By default, all.",
)
@click.option("--out", type=_FOLDER, default="comparison", show_default=True)
@options.um_per_px
@options.two_class
@options.settings
@click.option("--ablations", is_flag=True, help="Add the variants that each paper compares.")
@click.option("--leaky", is_flag=True, help="Add each method with its copies split at random.")
@click.option("--folds", type=click.IntRange(2, 20), default=5, show_default=True)
@click.option("--first", type=click.IntRange(1), help="Test on only this many of the folds.")
@click.option("--jobs", type=click.IntRange(1), help="Processes at once. By default, one a core.")
def compare(
    data: tuple[Path, ...],
    names: tuple[str, ...],
    out: Path,
    um_per_px: float | None,
    two_class: bool,
    typed: dict[str, str],
    ablations: bool,
    leaky: bool,
    folds: int,
    first: int | None,
    jobs: int | None,
) -> None:
    """Train and test methods over the same grouped folds, and write a report.

    A setting goes to every method that has it; --set KEY=A,B tries both values. Finished work is
    kept under --out, so the same command resumes a run that was stopped.
    """
    datasets = options.load_all(data, um_per_px, two_class)

    from model_export import comparison, methods
    from model_export.datasets import merge
    from model_export.evaluation.page import write_page

    modules = {name: methods.module(name) for name in names or METHODS}
    known = {key: None for module in modules.values() for key in module.Settings.model_fields}
    if unknown := [key for key in typed if key not in known]:
        raise InputError(f"there is no setting {unknown[0]}; there are {', '.join(known)}")
    entries: dict[comparison.Entry, str] = {}
    for method, module in modules.items():
        own = {key: value for key, value in typed.items() if key in module.Settings.model_fields}
        changes: list[dict[str, str]] = [{}, *(module.ABLATIONS if ablations else [])]
        for varied in _variants(own):
            for change in changes:
                settings = module.Settings.parse(method, own | varied | change)
                name = " ".join([method, *map("=".join, (varied | change).items())])
                entries.setdefault(comparison.Entry(method, settings), name)
                if leaky and not change:
                    entries[comparison.Entry(method, settings, leaky=True)] = f"{name} LEAKY"
    named = {name: entry for entry, name in entries.items()}
    tested = min(first or folds, folds)
    sections = comparison.compare(named, merge(datasets), folds, tested, out / "cache", jobs or -1)
    write_page(out / _REPORT, "Comparison of methods", sections)
    for name, row in sections[0].table.items():
        options.show(name, row)
    click.echo(out / _REPORT)


def _variants(typed: Mapping[str, str]) -> Iterator[dict[str, str]]:
    """Every combination of the settings that were given several values."""
    several = {key: value.split(",") for key, value in typed.items() if "," in value}
    for values in product(*several.values()):
        yield dict(zip(several, values, strict=True))
