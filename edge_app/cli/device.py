"""The commands that run and check a device."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from edge_app.settings import Settings
    from edge_app.store.database import Store

data_dir_option = click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    envvar="PAPSCREEN_DATA_DIR",
    show_envvar=True,
    default="/var/lib/papscreen",
    show_default=True,
    help="The folder of settings, calibration and slides.",
)
source_option = click.option(
    "--source", metavar="picamera|usb:N|simulated|PATH", help="Overrides the settings."
)


def open_device(data_dir: Path, create: bool = False, **given: object) -> "tuple[Store, Settings]":
    """`given` are options that override the settings, unless they are `None`."""
    from edge_app.errors import InputError
    from edge_app.settings import load_settings
    from edge_app.store.database import DATABASE, Store

    if not (create or (data_dir / DATABASE).exists()):
        raise InputError(f"{data_dir} is not a device's data folder; give --data-dir, or use sudo")
    overrides = {key: value for key, value in given.items() if value is not None}
    store = Store(data_dir)  # first, as a migration may rewrite the settings
    return store, load_settings(data_dir).model_copy(update=overrides)


@click.command()
@data_dir_option
@source_option
@click.option("--port", type=click.IntRange(0, 65535), help="Of the page; 0 takes a free one.")
def run(data_dir: Path, source: str | None, port: int | None) -> None:
    """Run the device: camera, page, button, scanner and sticks."""
    import logging
    import os
    import signal
    from threading import Event

    from edge_app.capture.source import CameraHungError
    from edge_app.service import running

    def announce(_controls: object, port: int, pin: str) -> None:
        # The journal must not learn the PIN.
        where = f"is {pin}" if os.isatty(1) else "is shown by `papscreen card --pin`"
        click.echo(f"The page is at http://127.0.0.1:{port} and its PIN {where}")

    logging.basicConfig(level=logging.INFO, format="%(message)s")
    stop = Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    store, settings = open_device(data_dir, create=True, source=source, port=port)
    try:
        running.run(store, settings, stop, announce)
    except CameraHungError as error:  # systemd starts a new process
        raise click.ClickException(str(error)) from error


@click.command()
@click.option("--bundle", help="A folder, a zip or a shipped name.")
@click.option("--seconds", type=click.FloatRange(0.1, 600), default=3, show_default=True)
def bench(bundle: str | None, seconds: float) -> None:
    """Print how many fields a second this board analyses, on a synthetic slide."""
    from edge_app.service.bench import bench_lines

    for line in bench_lines(bundle, seconds):
        click.echo(line)


@click.command()
@data_dir_option
@click.option("--site", help="The clinic's name.")
@click.option("--language", type=click.Choice(["en", "fr"], case_sensitive=False))
@click.option("--trust", multiple=True, metavar="KEY", help="Replaces the keys trusted so far.")
def configure(data_dir: Path, site: str | None, language: str | None, trust: tuple[str]) -> None:
    """Write or change a device's settings file, as the installer does."""
    from edge_app.atomic import write_whole
    from edge_app.settings import changed_settings, settings_file
    from edge_app.stick.signature import key_text, public_key
    from edge_app.store.database import DATABASE
    from edge_app.store.migrations import mend_settings

    keys = [key_text(public_key(key)) for key in trust]
    given = {"site": site, "language": language, "trusted_keys": keys}
    # While the installer calls this, the release before may be running: its database must wait.
    mend_settings(data_dir)
    content = changed_settings(data_dir, {key: value for key, value in given.items() if value})
    if not (data_dir / DATABASE).exists():
        open_device(data_dir, create=True)
    write_whole(settings_file(data_dir), content)


@click.command()
@data_dir_option
@click.option("--pin", "part", flag_value="pin", help="Print only the PIN.")
@click.option("--wifi", "part", flag_value="wifi", help="Print only the hotspot and its password.")
def card(data_dir: Path, part: str | None) -> None:
    """Print the device's sign-in card, as HTML."""
    from edge_app.console.card import card_page
    from edge_app.console.pin import Pin
    from edge_app.store.identity import identity

    store, settings = open_device(data_dir)
    own, pin = identity(store), Pin(store).value
    if part:
        click.echo(pin if part == "pin" else f"{own.wifi_name} {own.wifi_password}")
        return
    url = f"http://{settings.hotspot_address or '127.0.0.1'}:{settings.port}"
    page = card_page(own.device, own.wifi_name, own.wifi_password, pin, url, settings.language)
    click.echo(page.encode())


@click.command()
@data_dir_option
@click.option("--sheets", type=click.IntRange(1, 25), default=1, help="Of 40 slides each.")
def labels(data_dir: Path, sheets: int) -> None:
    """Print a sheet of new slide labels, as HTML. The button takes them in order."""
    from edge_app.reports.labels import label_sheet

    store, settings = open_device(data_dir)
    click.echo(label_sheet(store, settings.language, sheets).encode())
