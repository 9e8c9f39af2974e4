"""The `papscreen` command. Commands import what they need when run, so `--help` is quick."""

import click

from edge_app.cli.group import Commands


@click.group(cls=Commands)
@click.version_option(package_name="papscreen")
def main() -> None:
    """Screen Pap smears offline. A triage aid for research use, not a diagnosis."""
