"""`papscreen screen` and `papscreen demo`."""

import signal
from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edge_app.cli.screening_options import bundle_option, chosen_options, screening_options

if TYPE_CHECKING:
    from edge_app.slide.result import SlideResult

_NAMED = 20
_BAR = "{desc} {percentage:3.0f}% |{bar}| {elapsed}, {remaining} to go"
_INTERRUPTED = 128 + signal.SIGINT
_FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command()
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--out", type=_FOLDER, required=True, help="The folder for the report and tables.")
@screening_options
def screen(paths: tuple[Path, ...], out: Path, **typed: Any) -> None:
    """Screen one slide from images, folders, a video or a scanner's file.

    Writes report.html, cells.csv, result.json and the scan. Ctrl-C writes what was seen so far.
    """
    from edge_app.capture.images import printable
    from edge_app.sweep.files import gather_one_slide
    from edge_app.sweep.from_files import FileScreening

    screening = FileScreening(gather_one_slide(paths), chosen_options(**typed), out)
    interrupted = _follow(screening.steps(), screening.total)
    result = screening.finish(interrupted)

    unreadable = [field for field in result.fields if not field.width_px]
    for field in unreadable[:_NAMED]:
        click.echo(f"Not screened: {field.source}: {field.reason}", err=True)
    if len(unreadable) > _NAMED:
        click.echo(f"The report names {len(unreadable) - _NAMED:,} more.", err=True)
    if screening.remark:
        click.echo(screening.remark, err=True)
    del screening  # its networks' memory is wanted for painting the scan
    title = printable(paths[0].resolve().name)
    more = f" and {len(paths) - 1:,} more" if len(paths) > 1 else ""
    _write(result, title + more, out)
    _announce(result, out, interrupted)


@click.command()
@click.option("--out", type=_FOLDER, default="out/demo", show_default=True)
@bundle_option
def demo(out: Path, bundle: str | None) -> None:
    """Sweep a synthetic slide with a simulated microscope, screen it, and take close-ups."""
    from edge_app.capture.simulator import DEMO_SLIDE, Microscope
    from edge_app.capture.source import frames_of
    from edge_app.scan.guidance import Guide
    from edge_app.scan.layout import Side
    from edge_app.scan.recording import Recorder
    from edge_app.screener import Screener
    from edge_app.service.simulated_operator import take_close_ups
    from edge_app.slide.result import Preparation
    from edge_app.sweep.sweep import Sweep

    screener, microscope = Screener.load(bundle), Microscope(DEMO_SLIDE)
    out.mkdir(parents=True, exist_ok=True)
    profile, deposit_mm2 = microscope.profile(), DEMO_SLIDE.deposit_mm2
    sweep = Sweep(
        screener,
        profile,
        Preparation.LIQUID,
        deposit_mm2,
        recorder=Recorder(out, fresh=True),
        label_side=Side.LEFT,
    )

    def steps() -> Generator[float, None, None]:
        for frame in frames_of(microscope):
            sweep.feed(frame)
            yield 1

    interrupted = _follow(steps(), len(microscope.path))
    result = sweep.finish(interrupted)
    _write(result, "Synthetic demonstration slide", out)
    if result.layout and not interrupted:
        take_close_ups(
            microscope, Guide(result.layout, sweep.slide.stitcher.landmarks), result, out
        )
    _announce(result, out, interrupted)


def _follow(steps: Generator[float, None, None], total: int) -> bool:
    """Runs the steps under a progress bar. True if Ctrl-C stopped them, which is between two."""
    from tqdm import tqdm

    pressed = False

    def note(*_: object) -> None:
        nonlocal pressed
        pressed = True
        signal.signal(signal.SIGINT, usual)  # a second Ctrl-C does not wait

    bar = tqdm(total=total, bar_format=_BAR, desc="Screening", delay=1, leave=False, disable=None)
    usual = signal.signal(signal.SIGINT, note)
    try:
        with bar, closing(steps):
            for step in steps:
                bar.update(min(step, total - bar.n))
                if pressed:
                    break
    finally:
        signal.signal(signal.SIGINT, usual)
    return pressed


def _write(result: "SlideResult", title: str, out: Path) -> None:
    """The result comes first, and stands whatever becomes of the scan."""
    from tqdm import tqdm

    from edge_app.reports.results import write_results
    from edge_app.scan.building import build_scan, discard_scan
    from edge_app.scan.recording import discard_views
    from edge_app.scan.tiles import Scan, has_scan
    from edge_app.store.scans import discard_close_ups

    discard_close_ups(out)
    discard_scan(out)
    try:
        write_results(result, title, out)
        with tqdm(bar_format=_BAR, desc="Stitching", delay=1, leave=False, disable=None) as bar:

            def show(done: int, total: int) -> None:
                bar.total = total
                bar.update(done - bar.n)

            try:
                build_scan(out, result.layout, show)
            except OSError as error:
                discard_scan(out)
                click.echo(f"The scan could not be written: {error.strerror}.", err=True)
    finally:
        discard_views(out)
    if has_scan(out) and (lost := Scan(out).manifest.lost_views):
        click.echo(f"The scan is incomplete: {lost:,} views could not be kept.", err=True)


def _announce(result: "SlideResult", out: Path, interrupted: bool) -> None:
    from edge_app.reports.results import REPORT

    is_graded = result.flagged_cells and "suspicious_cells" in result.reasons
    kind = "grade" if is_graded else "priority"
    grade = f" ({result.priority} {kind})" if result.priority else ""
    click.echo(f"Outcome: {result.outcome}{grade}")
    for sentence in result.sentences:
        click.echo(f"  {sentence}")
    click.echo(
        f"{result.squamous_cells:,} squamous cells, {result.flagged_cells:,} flagged, "
        f"in {result.area_mm2:.2f} mm²"
    )
    click.echo(f"Report: {click.format_filename((out / REPORT).resolve())}")
    if interrupted:
        raise click.exceptions.Exit(_INTERRUPTED)
