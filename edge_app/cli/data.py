"""The commands that move a device's data: export, sticks, backup and restore."""

from pathlib import Path

import click

from edge_app.cli.device import data_dir_option, open_device

_FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command()
@click.argument("folder", metavar="DIR", type=_FOLDER)
@data_dir_option
def export(folder: Path, data_dir: Path) -> None:
    """Do with DIR what the device does with a stick. A new DIR is enrolled."""
    from tqdm import tqdm

    from edge_app.stick.exchange import enrol, enrolment, exchange
    from edge_app.stick.layout import ROOT
    from edge_app.store.slides import unacknowledged

    store, settings = open_device(data_dir)
    store.check()
    root = folder / ROOT
    if enrolment(store, root) is None:
        click.echo(f"{folder} is now enrolled as stick {enrol(store, root)}.")
    with tqdm(unit="slide", disable=None, leave=False) as bar:

        def show(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        problems = exchange(store, settings, root, show)
    for problem in problems:
        click.echo(problem, err=True)
    click.echo(f"Slides exported and read back: {len(unacknowledged(store))}")
    click.echo(root / "index.html")


@click.command()
@data_dir_option
@click.option("--revoke", type=click.IntRange(1, 10**9), metavar="N", help="A lost stick's number.")
def sticks(data_dir: Path, revoke: int | None) -> None:
    """List the enrolled sticks, or revoke one."""
    from edge_app.errors import InputError
    from edge_app.store import sticks

    store, _ = open_device(data_dir)
    if revoke and not sticks.revoke(store, revoke):
        raise InputError(f"there is no stick {revoke}")
    for stick in sticks.all_sticks(store):
        state = "revoked" if stick.revoked else "in use"
        click.echo(f"{stick.number:4}  enrolled {stick.enrolled_at:%Y-%m-%d}  {state}")


@click.command()
@click.argument("folder", metavar="NEW_DIR", type=_FOLDER)
@data_dir_option
def backup(folder: Path, data_dir: Path) -> None:
    """Copy slides, reviews, settings and models to a folder. Secrets stay behind."""
    from edge_app.store.backup import back_up

    click.echo(f"Slides backed up: {back_up(open_device(data_dir)[0], folder)}")


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(True, file_okay=False, path_type=Path))
@data_dir_option
def restore(folder: Path, data_dir: Path) -> None:
    """Fill a device that has no slides, from a backup or from a damaged data folder."""
    from edge_app.store.backup import restore

    count, problems = restore(open_device(data_dir, create=True)[0], folder)
    for problem in problems:
        click.echo(problem, err=True)
    click.echo(f"Slides restored: {count}")
