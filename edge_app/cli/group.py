"""Turns unusable input into one line and exit status 2, for both commands."""

import os

import click

from edge_app.errors import InputError


class Refusal(click.ClickException):
    exit_code = 2


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> object:
        os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")  # it would repeat what we refuse
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when the reader of a pipe has left
        except click.UsageError as error:
            raise Refusal(error.format_message()) from error
        except (InputError, OSError) as error:
            raise Refusal(" ".join(str(error).splitlines())) from error
