"""From `--source` to frames."""

import re
from pathlib import Path

from calibration.profile import Exposure
from edge_app.capture import simulator, video
from edge_app.capture.images import printable
from edge_app.capture.live import LiveSource
from edge_app.capture.picamera import PiCamera
from edge_app.capture.source import FrameSource
from edge_app.capture.watch import WatchedFolder
from edge_app.errors import InputError
from edge_app.messages import _

SIMULATED = "simulated"


def open_source(spec: str, exposure: Exposure | None = None) -> FrameSource:
    """Never waits for a camera: while there is none, reading raises `CameraError`."""
    usb = re.fullmatch(r"usb:([0-9]{1,3})", spec)

    def reopen() -> FrameSource:
        nonlocal exposure
        camera = video.UsbCamera(int(usb[1]), exposure) if usb else PiCamera(exposure)
        exposure = camera.exposure  # a dropped cable must not change it within a slide
        return camera

    if usb or spec == "picamera":
        return LiveSource(reopen)
    if spec == SIMULATED:
        return LiveSource(lambda: simulator.Microscope(simulator.SLIDE, live=True))
    path = Path(spec)
    if spec and path.is_dir():
        return WatchedFolder(path)
    if path.is_file() and video.is_video(path):
        return video.VideoFile(path, printable(path.name))
    raise InputError(
        _("%(spec)r is no source: give picamera, usb:N, simulated, a folder or a video", spec=spec)
    )
