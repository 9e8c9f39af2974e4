"""`papscreen-lab validate`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edge_app.cli.screening_options import chosen_options, screening_options
from edge_app.errors import InputError
from model_export.cli.options import show

if TYPE_CHECKING:
    from model_export.validation.archive import Entry
    from model_export.validation.figures import Line
    from model_export.validation.ledger import Ledger

_SITE_LENGTH = 80


@click.command()
@click.argument("archive", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--truth",
    required=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A table with the columns slide and finding.",
)
@click.option("--out", required=True, type=click.Path(file_okay=False, path_type=Path))
@screening_options
@click.option(
    "--site", help="The laboratory's or clinic's name. Default: the slides' own, or ARCHIVE's."
)
@click.option("--cluster", metavar="ADDRESS", help="A Dask scheduler, in place of this computer.")
def validate(
    archive: Path, truth: Path, out: Path, site: str | None, cluster: str | None, **typed: Any
) -> None:
    """Screen slides whose diagnosis is known, and report how well that went.

    Each subfolder, video, scanner file or stored slide in ARCHIVE is one slide. The same command
    goes on where it stopped.
    """
    from tqdm import tqdm

    from edge_app.capture.images import printable
    from edge_app.inference.bundle import DEFAULT, locate
    from model_export.validation import figures
    from model_export.validation.archive import find_slides
    from model_export.validation.ledger import opened
    from model_export.validation.truth import read_truth

    if (out / figures.TABLE).exists() and (out / figures.TABLE).samefile(truth):
        raise InputError(f"the results would overwrite {truth}: give another --out")
    if out.resolve() == archive.resolve():
        raise InputError("give an --out that is not the archive itself")
    options = chosen_options(**typed)
    options = replace(options, bundle=str(locate(options.bundle or DEFAULT).resolve()))
    entries, loose = find_slides(archive.resolve(), read_truth(truth), out)
    if loose:
        first = printable(loose[0].name)
        click.echo(f"Files that are in no slide: {len(loose):,}, such as {first}", err=True)
    sites = {entry.glass[0] for entry in entries if entry.glass}
    usual = sites.pop() if len(sites) == 1 else ""
    site = " ".join((site or usual or printable(archive.resolve().name)).split())[:_SITE_LENGTH]
    with opened(out, site, options) as ledger:
        lines = _screen(ledger, entries, cluster)
        if not any(line.slide for line in lines):
            raise InputError(
                f"no slide could be screened; {lines[0].entry.name}: {lines[0].problem}"
            )
        ledger.file_findings(lines)
        figures.write_table(out, lines)
        figures.write_figures(out, site, ledger.bundle, lines, ledger.result)
        with tqdm(desc="Reports", unit="slide", disable=None, leave=False) as bar:

            def advance(done: int, total: int) -> None:
                bar.total = total
                bar.update(done - bar.n)

            for problem in ledger.publish(advance):
                click.echo(problem, err=True)
    show(f"{site}, with 95% intervals", figures.headline(lines))
    if caution := figures.caution(ledger.bundle, lines):
        click.echo(caution, err=True)
    click.echo(out / figures.TABLE)
    click.echo(out / figures.PAGE)


def _screen(ledger: "Ledger", entries: "list[Entry]", cluster: str | None) -> "list[Line]":
    """Says a line for each slide as it ends, which also shows the progress in a log."""
    from contextlib import closing

    from tqdm import tqdm

    from model_export.validation import workers
    from model_export.validation.figures import Line

    lines: dict[Entry, Line] = {}
    tasks = []

    def note(line: Line, remark: str = "") -> None:
        lines[line.entry] = line
        said = f"{line.slide.outcome} {remark}" if line.slide else f"not screened: {line.problem}"
        said += "" if line.entry.is_listed else " (it is not in the table)"
        with tqdm.external_write_mode():
            click.echo(f"{len(lines)}/{len(entries)} {line.entry.name}: {said.strip()}", err=True)

    for entry in entries:
        try:
            if entry.path is None:
                raise InputError("it is not in the archive")
            if slide := ledger.find(task := ledger.task(entry)):
                lines[entry] = Line(entry, slide)
            else:
                tasks.append(task)
        except (InputError, OSError) as error:
            note(Line(entry, problem=str(error)))
    if kept := sum(bool(line.slide) for line in lines.values()):
        click.echo(f"Slides that were screened before: {kept:,}", err=True)
    ended = workers.on_cluster(tasks, cluster) if cluster else workers.on_this_computer(tasks)
    with closing(ended):
        for task, done in tqdm(ended, "Screening", len(tasks), False, unit="slide", disable=None):
            slide = None if done.problem else ledger.keep(task)
            note(Line(task.entry, slide, done.problem), done.remark)
    return [lines[entry] for entry in entries]
