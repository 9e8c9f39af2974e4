"""The `papscreen` command. Commands import what they need when run, so `--help` is quick."""

import click

from edge_app.cli.calibrate import calibrate
from edge_app.cli.classify import classify
from edge_app.cli.convert import convert
from edge_app.cli.data import backup, export, import_details, restore, sticks
from edge_app.cli.device import bench, card, configure, labels, run
from edge_app.cli.doctor import doctor
from edge_app.cli.group import Commands
from edge_app.cli.memory import share_one_heap
from edge_app.cli.screen import demo, screen


@click.group(cls=Commands)
@click.version_option(package_name="papscreen")
def main() -> None:
    """Screen Pap smears offline. A triage aid for research use, not a diagnosis."""
    share_one_heap()


main.add_command(screen)
main.add_command(demo)
main.add_command(convert)
main.add_command(calibrate)
main.add_command(classify)
main.add_command(import_details)
for command in (run, doctor, bench, configure, card, labels, export, sticks, backup, restore):
    main.add_command(command)
