"""The commands between the laboratory and its clinics: collect, calibrate and sign."""

from functools import partial
from pathlib import Path

import click

from edge_app.errors import InputError
from model_export.cli.options import show

_FOLDER = click.Path(file_okay=False, path_type=Path)
_EXISTING_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command()
@click.argument("sticks", metavar="[STICK]...", nargs=-1, type=_EXISTING_FOLDER)
@click.option("--out", required=True, type=_FOLDER, help="The collection. It grows with each call.")
def collect(sticks: tuple[Path, ...], out: Path) -> None:
    """Merge sticks into a register, monthly figures, a report per site and a training set.

    Each stick gets a receipt, by which its devices learn that the slides are safe. A STICK may also
    be a folder of copied sticks. With none, only the reports are written again.
    """
    from tqdm import tqdm

    from model_export.sites.collection import locked, read_cases
    from model_export.sites.follow_up import write_follow_up
    from model_export.sites.intake import Intake, find_sticks
    from model_export.sites.reports import write_reports

    roots = [root for path in sticks for root in find_sticks(path)]
    with locked(out, create=bool(roots)):
        intake = Intake(out)
        for root in tqdm(roots, unit="stick", disable=None, leave=False):
            intake.take(root, partial(tqdm, unit="slide", disable=None, leave=False))
        cases, problems = read_cases(out)
        for problem in (*intake.problems, *problems, *write_follow_up(out, cases)):
            click.echo(problem, err=True)
        for site, figures in write_reports(out, cases).items():
            show(site, figures)
    click.echo(f"New slides: {intake.new_slides}. New reviews: {intake.new_reviews}.")
    click.echo(out / "figures.csv")
    click.echo(out / "register.csv")


def _share(_context: object, _option: object, typed: str) -> float:
    try:
        value = float(typed.replace(",", ".").removesuffix("%"))
    except ValueError:
        value = 0
    value /= 100 if value >= 50 else 1
    if not 0.5 <= value < 1:
        raise click.BadParameter(f"{typed} is not from 0.5 to under 1, such as 0.95")
    return value


@click.command()
@click.argument("collection", type=_EXISTING_FOLDER)
@click.option("--site", help="The clinic's name. Needed if the collection holds several.")
@click.option("--pool", multiple=True, metavar="SITE", help="Count this clinic's slides as well.")
@click.option("--bundle", default="screening", show_default=True, help="The one to calibrate.")
@click.option("--sensitivity", default="0.95", show_default=True, callback=_share, metavar="X")
@click.option("--out", required=True, type=_FOLDER, help="The new bundle.")
def calibrate(
    collection: Path,
    site: str | None,
    pool: tuple[str, ...],
    bundle: str,
    sensitivity: float,
    out: Path,
) -> None:
    """Fit a bundle's scores and slide rule to a site's reviewed slides.

    Slides that another bundle screened are screened again, from their scans.
    """
    from tqdm import tqdm

    from model_export.sites import calibrating
    from model_export.sites.collection import choose_site, locked, read_cases

    with locked(collection):
        everything = read_cases(collection)[0]
        sites = dict(choose_site(everything, name) for name in (site, *pool))
        site, cases = next(iter(sites)), [case for own in sites.values() for case in own]
        if len({case.record.synthetic for case in cases}) > 1:
            raise InputError("synthetic slides cannot be pooled with real ones")
        watch = partial(tqdm, unit="slide", disable=None, leave=False)
        fit = calibrating.calibrate(cases, site, bundle, sensitivity, out, watch)
    scaling = fit.scaling and "slope {:.2f}, intercept {:.2f}".format(*fit.scaling)
    figures = {
        "slides": f"{fit.abnormal_slides} abnormal, {fit.normal_slides} normal",
        "screened again": fit.screened_again,
        "probabilities": scaling or "not scaled: too few labelled cells that the scores tell apart",
        "sensitivity": fit.sensitivity,
        "specificity": fit.specificity,
    }
    show(f"{' and '.join(sites)}, on the slides that were fitted, with 95% intervals", figures)
    click.echo(out)


@click.command()
@click.argument("bundle", required=False)
@click.option("--key", required=True, type=click.Path(dir_okay=False, path_type=Path))
@click.option("--site", help="The clinic's name. A calibrated bundle knows it already.")
@click.option("--out", type=click.Path(path_type=Path), help="A stick, or a .zip to write.")
def sign(bundle: str | None, key: Path, site: str | None, out: Path | None) -> None:
    """Sign a bundle for one site, as an update to go by stick.

    Without BUNDLE, print the public half of the key for the installer's --trust. The key is made
    if it does not exist.
    """
    from edge_app.stick.signature import key_text
    from model_export.sites.signing import make_key, read_key, sign_bundle

    if bundle and out:
        click.echo(sign_bundle(bundle, site, read_key(key), out))
    elif bundle or out or site:
        raise InputError("to sign, give both BUNDLE and --out")
    else:
        if not key.exists():
            make_key(key)
            click.echo(f"Made {key}. Keep it secret, and keep a copy. Its public half:", err=True)
        click.echo(key_text(read_key(key).public_key()))
