"""The commands that move a device's data: export, import, sticks, backup and restore."""

from pathlib import Path

import click

from edge_app.cli.device import data_dir_option, open_device
from edge_app.errors import InputError

_FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command()
@click.argument("folder", metavar="DIR", type=_FOLDER)
@data_dir_option
@click.option(
    "--enrol", "again", is_flag=True, help="Also one that was revoked, or after a restore."
)
def export(folder: Path, data_dir: Path, again: bool) -> None:
    """Do with DIR what the device does with a stick. A new DIR is enrolled."""
    from tqdm import tqdm

    from edge_app.stick.exchange import enrol, enrolment, exchange
    from edge_app.stick.layout import ROOT
    from edge_app.stick.visit import Visit
    from edge_app.store.slides import to_send

    store, settings = open_device(data_dir)
    store.check()
    root, visit = folder / ROOT, Visit()
    known = enrolment(store, root)
    if known is None or again:
        click.echo(f"{folder} is now enrolled as stick {enrol(store, root)}.")
    elif not known.in_use:
        why = "was revoked" if known.revoked else "may have been revoked since the backup was made"
        raise InputError(f"stick {known.number} {why}; if it is to be used, add --enrol")
    with tqdm(unit="slide", disable=None, leave=False) as bar:

        def show(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        problems = exchange(store, settings, root, show, visit)
    for problem in problems:
        click.echo(problem, err=True)
    click.echo(f"Slides exported and read back: {len(to_send(store))}")
    click.echo(f"New reviews: {visit.reviews}. New receipts: {visit.receipts}.")
    if visit.recovered:
        click.echo(f"Slides recovered that are newer than the backup: {visit.recovered}")
    click.echo(root / "index.html")


@click.command()
@data_dir_option
@click.option("--revoke", type=click.IntRange(1, 10**9), metavar="N", help="A lost stick's number.")
def sticks(data_dir: Path, revoke: int | None) -> None:
    """List the enrolled sticks, or revoke one."""
    from edge_app.store import sticks

    store, _ = open_device(data_dir)
    if revoke and not sticks.revoke(store, revoke):
        raise InputError(f"there is no stick {revoke}")
    for stick in sticks.all_sticks(store):
        state = "revoked" if stick.revoked else "in use" if stick.in_use else "to be enrolled again"
        click.echo(f"{stick.number:4}  enrolled {stick.enrolled_at:%Y-%m-%d}  {state}")


@click.command()
@click.argument("folder", metavar="NEW_DIR", type=_FOLDER)
@data_dir_option
def backup(folder: Path, data_dir: Path) -> None:
    """Copy slides, reviews, settings and models to a folder. Secrets stay behind."""
    from edge_app.store.backup import back_up

    count, problems = back_up(open_device(data_dir)[0], folder)
    for problem in problems:
        click.echo(problem, err=True)
    click.echo(f"Slides backed up: {count}")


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
    click.echo("Now enrol each stick that you still have. It brings back what the backup lacks.")


@click.command("import")
@click.argument("table", metavar="CSV", type=click.Path(True, dir_okay=False, path_type=Path))
@data_dir_option
def import_details(table: Path, data_dir: Path) -> None:
    """Take ages and HPV results from a table with the columns code, age and hpv."""
    from edge_app.cases.importing import MAX_BYTES, import_table

    with table.open("rb") as stream:
        done = import_table(*open_device(data_dir), stream.read(MAX_BYTES + 1), table)
    for note in done.notes:
        click.echo(note, err=True)
    click.echo(f"Codes read: {done.codes}. New values: {done.new}.")
