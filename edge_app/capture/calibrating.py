"""The steps of calibrating an objective, for `papscreen calibrate` and the operator's page."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from calibration.arrays import Pixels
from calibration.flat import measure_flat
from calibration.profile import (
    MAX_UM_PER_PX,
    MIN_UM_PER_PX,
    CalibrationError,
    Exposure,
    Profile,
)
from calibration.scale import measure_scale
from edge_app.capture.profiles import load_profile, objective_name, save_profile
from edge_app.capture.source import CameraError, Frame, FrameSource
from edge_app.errors import InputError
from edge_app.messages import Message, _

_FRAMES = 7
_APART_S = 0.15  # so that a moving stage shows other specks in each


@dataclass(frozen=True)
class Light:
    """An empty view, and the exposure that it holds for."""

    flat: Pixels
    exposure: Exposure | None


def take_frames(source: FrameSource, wait_s: float = 10.0) -> list[Frame]:
    """About a second's worth, or as many as a video or folder has."""
    frames: list[Frame] = []
    fault = CameraError(_("the camera sends nothing: check its cable"))
    deadline = time.monotonic() + wait_s
    while len(frames) < _FRAMES and time.monotonic() < deadline:
        try:
            frame = source.read(0.2)
        except EOFError:
            break
        except CameraError as error:
            fault = error
            continue
        if frame and frames and 0 < frame.time_s - frames[-1].time_s < _APART_S:
            continue
        frames += [frame] if frame else []
    if not frames:
        raise fault
    return frames


def measure_light(frames: Sequence[Frame]) -> Light:
    with _as_input_error():
        return Light(measure_flat([frame.rgb for frame in frames]), frames[-1].exposure)


def scale_from(rgb: Pixels, pitch_um: float = 10.0) -> float:
    with _as_input_error():
        return measure_scale(rgb, pitch_um)


def checked_profile(
    um_per_px: float, objective: str = "10x", light: Light | None = None
) -> Profile:
    if not MIN_UM_PER_PX <= um_per_px <= MAX_UM_PER_PX:
        raise InputError(
            _(
                "%(scale)g µm per pixel is outside %(least)g to %(most)g, "
                "the range in which nuclei can be judged",
                scale=um_per_px,
                least=MIN_UM_PER_PX,
                most=MAX_UM_PER_PX,
            )
        )
    return Profile(
        objective=objective_name(objective),
        um_per_px=um_per_px,
        flat=light.flat if light else None,
        exposure=light.exposure if light else None,
    )


def calibrate(
    data_dir: Path, objective: str, um_per_px: float | None = None, light: Light | None = None
) -> Profile:
    """Stores what is given, keeps the rest of the objective's profile, and puts it in use."""
    stored, objective = None, objective_name(objective)
    with suppress(InputError):  # a damaged profile is mended by making it anew
        stored = load_profile(data_dir, objective)
    if stored and (flat := stored.flat) is not None:
        # Another picture size is another camera or sensor mode, and so another scale.
        if light and light.flat.shape != flat.shape:
            stored = None
        else:
            light = light or Light(flat, stored.exposure)
    if um_per_px is None:
        if stored is None:
            raise InputError(
                _(
                    "the objective %(name)s has no scale with this camera yet: "
                    "measure it from a stage micrometer, or type it in",
                    name=objective,
                )
            )
        um_per_px = stored.um_per_px
    profile = checked_profile(um_per_px, objective, light)
    save_profile(data_dir, profile)
    return profile


def warnings_for(exposure: Exposure | None) -> list[str]:
    if not (exposure and exposure.too_long):
        return []
    return [
        _(
            "An exposure of %(time).1f ms smears nuclei when the stage moves faster "
            "than %(speed).2g mm/s. Turn the lamp up and take the empty view again.",
            time=exposure.time_s * 1000,
            speed=exposure.max_speed_mm_s,
        )
    ]


@contextmanager
def _as_input_error() -> Iterator[None]:
    try:
        yield
    except CalibrationError as error:
        raise InputError(Message(str(error))) from error
