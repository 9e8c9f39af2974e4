"""The `papscreen-lab` command. Commands import what they need when run, so `--help` is quick."""

import click

from edge_app.cli.group import Commands


@click.group(cls=Commands)
@click.version_option(package_name="papscreen")
def main() -> None:
    """Train, evaluate and bundle papscreen's models."""
