"""`papscreen doctor`: the automatic checks, the guided test and the fault report."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edge_app.cli.device import data_dir_option, open_device, source_option

if TYPE_CHECKING:
    from edge_app.console.controls import Controls, Status
    from edge_app.console.doctor import Check
    from edge_app.settings import Settings
    from edge_app.store.database import Store


@click.command()
@data_dir_option
@source_option
@click.option(
    "--guided", is_flag=True, help="First try each part in turn; stop the service for it."
)
@click.option("--report", is_flag=True, help="Print the file to send with a fault report.")
def doctor(data_dir: Path, source: str | None, guided: bool, report: bool) -> None:
    """Check camera, calibration, model, disk, clock, temperature and power.

    Exits with 1 if something stops the device from screening, or fails the guided test.
    """
    from tempfile import TemporaryDirectory

    from edge_app.atomic import write_whole
    from edge_app.console.doctor import examine
    from edge_app.console.fault_report import NAME, fault_report

    if guided and report:
        raise click.UsageError("--guided saves the report by itself; leave --report out")
    with TemporaryDirectory() as scratch:
        folder = data_dir if guided or data_dir.exists() else Path(scratch)
        store, settings = open_device(folder, create=True, source=source)
        found = _guided_test(store, settings, Path(scratch)) if guided else []
        checks = examine(store, settings, _camera_status(store, settings))
        if report:
            click.echo(fault_report(store, settings, checks), nl=False)
        else:
            _print([*found, *checks])
        if guided:
            write_whole(folder / NAME, fault_report(store, settings, checks))
            click.echo(f"To report a fault, send {folder / NAME}")
    if any(check.level == "fault" for check in (*found, *checks)):
        raise click.exceptions.Exit(1)


def _print(checks: "Iterable[Check]") -> None:
    for check in checks:
        click.echo(f"{check.level:8}{check.topic:13}{check.detail}")


def _guided_test(store: "Store", settings: "Settings", scratch: Path) -> "list[Check]":
    """Runs the whole device beside the questions. Its page shows the picture to focus by."""
    import importlib
    from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
    from contextlib import chdir, suppress
    from threading import Event

    from edge_app.service import running

    with chdir(scratch), suppress(ImportError):
        importlib.import_module("lgpio")  # makes a pipe in the working directory
    started: Future[Any] = Future()
    stop = Event()

    def announce(controls: "Controls", port: int, _pin: str) -> None:
        click.echo(f"The live picture is on the device's page, at port {port}.")
        started.set_result(controls)

    with ThreadPoolExecutor(1) as pool:
        service = pool.submit(running.run, store, settings, stop, announce)
        try:
            wait([started, service], return_when=FIRST_COMPLETED)
            found = _ask(started.result()) if started.done() else []
        finally:
            stop.set()
        service.result()
    return found


def _ask(controls: "Controls") -> "list[Check]":
    from edge_app.console.guided import INSTRUCTIONS, TITLES, Answer, GuidedTest

    test, found = GuidedTest(controls), []
    test.begin()
    for part in test.parts:
        test.show(part)
        click.echo(f"\n{TITLES[part]}: {INSTRUCTIONS[part]}")
        if part.is_output:
            choices = click.Choice(["y", "n", "skip"], case_sensitive=False)
            typed = click.prompt("Answer", type=choices)
        else:
            choices = click.Choice(["go", "skip"], case_sensitive=False)
            typed = click.prompt("Enter continues", "go", type=choices, show_default=False)
        found.append(
            test.answer(part, {"n": Answer.NO, "skip": Answer.SKIP}.get(typed, Answer.YES))
        )
        _print(found[-1:])
    click.echo()
    return found


def _camera_status(store: "Store", settings: "Settings") -> "Status":
    """Tries the camera or, while the service holds it, takes the service's word."""
    from edge_app.console.controls import State, Status
    from edge_app.service.optics import try_camera
    from edge_app.store.database import StoreError

    try:
        with store.exclusive():
            fault = try_camera(settings.source)
    except StoreError:
        state, detail = store.get("service") or (State.STARTING, "")
        return Status(State(state), detail)
    return Status(State.NO_CAMERA if fault else State.READY, fault)
