"""The `papscreen-lab` command. Commands import what they need when run, so `--help` is quick."""

import logging
import os

import click

from edge_app.cli.group import Commands
from model_export.cli.evaluate import compare, evaluate
from model_export.cli.sites import calibrate, collect, sign
from model_export.cli.train import export, train
from model_export.cli.validate import validate
from model_export.errors import ExportError


class LabCommands(Commands):
    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except ExportError as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=LabCommands)
@click.version_option(package_name="papscreen")
def main() -> None:
    """Train, evaluate and bundle papscreen's models."""
    # TensorFlow reads these when it is imported.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    logging.getLogger("tensorflow").setLevel(logging.ERROR)


main.add_command(train)
main.add_command(export)
main.add_command(evaluate)
main.add_command(compare)
main.add_command(validate)
main.add_command(collect)
main.add_command(calibrate)
main.add_command(sign)
