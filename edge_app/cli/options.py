"""Kinds of argument that several commands share."""

import math
import re

import click


class Number(click.ParamType):  # type: ignore[type-arg]  # generic only in the newest click
    """A number within limits, with a decimal point or comma."""

    name = "number"

    def __init__(self, low: float, high: float, example: float) -> None:
        self._low, self._high, self._example = low, high, example

    def convert(
        self, value: object, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        text = str(value).strip()
        if self._high >= 1000 and re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text):
            self.fail(f"{text} is ambiguous: leave out any separator of thousands", param, ctx)
        try:
            number = float(text.replace(",", "."))
        except ValueError:
            number = math.nan
        if not self._low <= number <= self._high:
            limits = f"from {self._low:g} to {self._high:g}, such as {self._example:g}"
            self.fail(f"{value} is not a number {limits}", param, ctx)
        return number


SCALE = Number(0.01, 10, example=0.25)
"""Micrometres per pixel."""
