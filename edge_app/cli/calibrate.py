"""`papscreen calibrate`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from edge_app.cli.device import data_dir_option, source_option
from edge_app.cli.options import SCALE, Number
from edge_app.errors import InputError

if TYPE_CHECKING:
    from calibration.profile import Profile
    from edge_app.capture.source import Frame

_CAMERA = "camera"
_MAX_PICTURES = 9


@click.command()
@data_dir_option
@source_option
@click.option("--objective", help="Its name. Default: the one in use, or 10x.")
@click.option(
    "--empty",
    metavar="[PATH]",
    is_flag=False,
    flag_value=_CAMERA,
    help="Take the flat field and white balance from bare glass: the camera's view, or pictures.",
)
@click.option(
    "--micrometer",
    metavar="[PATH]",
    is_flag=False,
    flag_value=_CAMERA,
    help="Take the scale from a stage micrometer: the camera's view, or a picture.",
)
@click.option(
    "--pitch-um",
    type=Number(1, 500, example=10),
    default=10,
    show_default=True,
    help="The distance between the micrometer's finest lines.",
)
@click.option("--um-per-px", type=SCALE, help="Type the scale in instead.")
def calibrate(
    data_dir: Path,
    source: str | None,
    objective: str | None,
    empty: str | None,
    micrometer: str | None,
    pitch_um: float,
    um_per_px: float | None,
) -> None:
    """Calibrate an objective and put it in use. With nothing to measure, list the objectives.

    Start with the scale, then take the empty view. What is not given stays as it was.
    """
    from edge_app.capture import calibrating, profiles
    from edge_app.settings import load_settings

    if micrometer and um_per_px:
        raise InputError("give --micrometer or --um-per-px, not both")
    if micrometer == empty == _CAMERA:
        raise InputError("the camera sees one thing at a time: run --micrometer, then --empty")
    if empty or micrometer or um_per_px:
        source = source or load_settings(data_dir).source
        light = calibrating.measure_light(_frames(empty, source)) if empty else None
        if micrometer:
            um_per_px = calibrating.scale_from(_frames(micrometer, source)[-1].rgb, pitch_um)
        objective = objective or profiles.objective_in_use(data_dir) or "10x"
        profile = calibrating.calibrate(data_dir, objective, um_per_px, light)
        click.echo(_describe(profile))
        for warning in calibrating.warnings_for(profile.exposure):
            click.echo(f"Warning: {warning}", err=True)
        return
    if objective:
        profiles.choose_objective(data_dir, objective)
    if not (names := profiles.objectives(data_dir)):
        raise InputError(f"nothing is calibrated in {data_dir}: give --micrometer or --um-per-px")
    for name in names:
        if stored := profiles.load_profile(data_dir, name):
            in_use = " (in use)" if name == profiles.objective_in_use(data_dir) else ""
            click.echo(_describe(stored) + in_use)


def _frames(where: str, source: str) -> "list[Frame]":
    from contextlib import closing

    from edge_app.capture import video
    from edge_app.capture.calibrating import take_frames
    from edge_app.capture.images import find_images, printable, read_image
    from edge_app.capture.opening import open_source
    from edge_app.capture.source import CameraError, Frame
    from edge_app.errors import ImageError

    path = Path(where)
    if where == _CAMERA or video.is_video(path):
        try:
            with closing(open_source(source if where == _CAMERA else where)) as camera:
                return take_frames(camera)
        except CameraError as error:
            raise InputError(f"{error}, and stop the service if it is running") from error
    if not (paths := find_images(path) if path.is_dir() else [path]):
        raise ImageError(f"there is no image in {printable(path)}")
    return [Frame(read_image(path)) for path in paths[:_MAX_PICTURES]]


def _describe(profile: "Profile") -> str:
    light = "no empty view yet" if profile.flat is None else "flat field and white balance"
    return f"{profile.objective}: {profile.um_per_px:.4g} µm per pixel, {light}"
