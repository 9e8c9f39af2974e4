"""Kinds of argument that several commands share."""

import math

import click


class _Scale(click.ParamType):
    name = "number"

    def convert(self, value: object, param: click.Parameter | None, ctx: click.Context | None) -> float:
        try:
            um_per_px = float(str(value).replace(",", "."))
        except ValueError:
            um_per_px = math.nan
        if not 0.01 <= um_per_px <= 10:
            self.fail(f"{value} is not a number from 0.01 to 10, such as 0.25", param, ctx)
        return um_per_px


SCALE = _Scale()
"""Micrometres per pixel, with a decimal point or comma."""
