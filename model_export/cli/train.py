"""`papscreen-lab train` and `export`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from edge_app.errors import InputError
from model_export.cli import options
from model_export.methods import METHODS, SCREENING

if TYPE_CHECKING:
    from model_export.export import Trial

_SUMMARIES = {SCREENING: "the whole-field screener: detector, outliner and classifiers", **METHODS}
_LISTING = "\b\nMethods:\n" + "\n".join(f"  {name:<16}{text}" for name, text in _SUMMARIES.items())

_out = click.option(
    "--out", required=True, type=click.Path(path_type=Path), help="The bundle's folder."
)


@click.command(epilog=_LISTING)
@click.argument(
    "method", type=click.Choice(list(_SUMMARIES), case_sensitive=False), metavar="METHOD"
)
@options.data
@_out
@options.um_per_px
@options.two_class
@options.settings
@click.option("--seed", type=int, default=0, show_default=True)
@click.option("--all-data", is_flag=True, help="Hold no groups out, and so measure nothing.")
@click.option("--from", "start_from", metavar="BUNDLE", help="The screening bundle to adapt.")
def train(
    method: str,
    data: tuple[Path, ...],
    out: Path,
    um_per_px: float | None,
    two_class: bool,
    typed: dict[str, str],
    seed: int,
    all_data: bool,
    start_from: str | None,
) -> None:
    """Train a method and export its int8 bundle.

    DATA is a published set, a folder per class, or a folder with a labels.csv.
    """
    if method == SCREENING and (two_class or all_data):
        raise InputError("--two-class and --all-data are not for screening")
    if method != SCREENING and start_from:
        raise InputError("--from is for screening only")
    datasets = options.load_all(data, um_per_px, two_class)
    typed = {"seed": str(seed), **typed}

    from model_export import methods, training
    from model_export.export import check_destination
    from model_export.methods.settings import AdaptSettings, ScreeningSettings

    check_destination(out)
    if start_from:
        from model_export.screening.adapt import adapt
        from model_export.sites.rescreening import cases_behind

        chosen = AdaptSettings.parse("screening --from", typed)
        both = adapt(start_from, datasets, out, chosen.seed, chosen.effort, cases_behind(data))
        for name, row in both.items():
            options.show(f"The {name} model, on the groups held out, with 95% intervals", row)
    elif method == SCREENING:
        from model_export.screening.train import train as train_screening

        train_screening(datasets, out, ScreeningSettings.parse(method, typed))
    else:
        settings = methods.module(method).Settings.parse(method, typed)
        if figures := training.train(method, settings, datasets, out, hold_out=not all_data):
            options.show("On the groups held out, with 95% intervals", figures)
    click.echo(out)


@click.command()
@click.argument("bundle")
@options.data
@_out
@options.um_per_px
def export(bundle: str, data: tuple[Path, ...], out: Path, um_per_px: float | None) -> None:
    """Export a bundle again, from the float weights beside it.

    Images from DATA set the int8 ranges, and int8 and float must agree on them.
    """
    datasets = options.load_all(data, um_per_px)

    from model_export import export as exporter
    from model_export.datasets import merge
    from model_export.datasets.patches import read_patches
    from model_export.methods.pipeline import trial_rows

    draft = exporter.load_draft(bundle)
    trial: Trial
    if draft.manifest.screening:
        from model_export.screening.trial import trial as screening_trial

        trial = screening_trial(datasets)
    else:
        samples = merge(datasets).samples
        some = [samples[row] for row in trial_rows(len(samples))]
        trial = exporter.labelling(read_patches(draft.manifest, some))
    result = exporter.export(draft, trial, out)
    click.echo(f"int8 and float agree on {result.agreement:.1%} of decisions")
    click.echo(out)
