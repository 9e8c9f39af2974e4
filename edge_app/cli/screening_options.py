"""The options of every command that screens files."""

from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edge_app.cli.options import SCALE, Number
from edge_app.errors import InputError

if TYPE_CHECKING:
    from calibration.profile import Profile
    from edge_app.sweep.from_files import Options

_MAX_PROFILE_BYTES = 50_000_000

bundle_option = click.option("--bundle", help="A bundle's folder, zip or shipped name.")
_OPTIONS = (
    click.option(
        "--um-per-px", type=SCALE, help="The size of a pixel on the slide, if no file states it."
    ),
    click.option(
        "--micrometer",
        type=click.Path(path_type=Path),
        help="A picture of a stage micrometer, to measure that size from.",
    ),
    click.option(
        "--pitch-um",
        type=Number(1, 1000, example=10),
        default="10",
        show_default=True,
        help="The distance between the micrometer's finest lines.",
    ),
    click.option(
        "--profile",
        type=click.Path(exists=True, path_type=Path),
        help="A device's .profile file or its data folder, for its scale and its empty view.",
    ),
    bundle_option,
    click.option(
        "--prep",
        type=click.Choice(["conventional", "liquid"], case_sensitive=False),
        default="conventional",
        show_default=True,
    ),
    click.option(
        "--deposit-mm2",
        type=Number(10, 2000, example=133),
        help="The deposit's area. Default: what bare glass bounds, else 1,000 (smear) or 314.",
    ),
    click.option(
        "--label-side",
        type=click.Choice(["left", "right", "top", "bottom"], case_sensitive=False),
        help="The side of the pictures towards which the slide's label lies.",
    ),
)


def screening_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """The command passes them on to `chosen_options`."""
    return reduce(lambda decorated, option: option(decorated), reversed(_OPTIONS), command)


def chosen_options(
    um_per_px: float | None,
    micrometer: Path | None,
    pitch_um: float,
    profile: Path | None,
    bundle: str | None,
    prep: str,
    deposit_mm2: float | None,
    label_side: str | None,
) -> "Options":
    from edge_app.capture.calibrating import scale_from
    from edge_app.capture.images import read_image
    from edge_app.scan.layout import Side
    from edge_app.slide.result import Preparation
    from edge_app.sweep.from_files import Options

    if sum(map(bool, (um_per_px, micrometer, profile))) > 1:
        raise InputError("give only one of --um-per-px, --micrometer and --profile")
    if micrometer:
        um_per_px = round(scale_from(read_image(micrometer), pitch_um), 4)
        click.echo(f"The micrometer gives {um_per_px:g} µm per pixel.", err=True)
    return Options(
        bundle,
        um_per_px,
        _profile(profile) if profile else None,
        Preparation(prep),
        deposit_mm2,
        Side(label_side) if label_side else None,
    )


def _profile(path: Path) -> "Profile":
    from calibration.profile import Profile
    from edge_app.capture.profiles import load_profile

    if path.is_dir():
        if not (profile := load_profile(path)):
            raise InputError(f"nothing is calibrated in {path}: give a device's data folder")
        return profile
    try:
        with path.open("rb") as stream:
            return Profile.from_bytes(stream.read(_MAX_PROFILE_BYTES))
    except ValueError as error:
        raise InputError(f"{path} is no device's profile: {error}") from error
