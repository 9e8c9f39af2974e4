"""Video files and USB cameras, through OpenCV."""

import math
import os
import time
from pathlib import Path

import cv2

from calibration.profile import Exposure
from edge_app.capture.images import MAX_PIXELS
from edge_app.capture.source import CameraError, Frame, Origin
from edge_app.errors import ImageError
from edge_app.messages import _

EXTENSIONS = {".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".webm", ".wmv"}
_USB_SIZE = (2048, 1536)  # the driver answers with its nearest mode
_USB_SETTLING_FRAMES = 30
# Each switch of V4L2, with its values for automatic and for manual.
_V4L2_SWITCHES = {cv2.CAP_PROP_AUTO_EXPOSURE: (3, 1), cv2.CAP_PROP_AUTO_WB: (1, 0)}
_V4L2_CONTROLS = {"gain": cv2.CAP_PROP_GAIN, "white_balance": cv2.CAP_PROP_WB_TEMPERATURE}
_V4L2_TICK_S = 1e-4
_MAX_MISSING = 0.02  # some containers only estimate their number of frames


def is_video(path: Path) -> bool:
    return path.suffix.lower() in EXTENSIONS


class VideoFile:
    def __init__(self, path: Path, name: str) -> None:
        os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")  # damage is reported once, below
        self._name = name
        try:
            self._stream = path.open("rb")  # by name, FFmpeg would take % for a pattern
        except OSError as error:
            raise ImageError(
                _("%(name)s: it cannot be opened (%(cause)s)", name=name, cause=error.strerror)
            ) from error
        self._capture = cv2.VideoCapture(self._stream, cv2.CAP_FFMPEG, [])  # type: ignore[call-overload]  # it takes any binary file
        self.frames = max(int(self._capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0)
        self._read = 0
        self._ended = False
        width = self._capture.get(cv2.CAP_PROP_FRAME_WIDTH)
        if not 0 < width * self._capture.get(cv2.CAP_PROP_FRAME_HEIGHT) <= MAX_PIXELS or width < 0:
            self.close()
            limit = MAX_PIXELS // 10**6
            raise ImageError(
                _(
                    "%(name)s: not a readable video of up to %(limit)s megapixels",
                    name=name,
                    limit=limit,
                )
            )

    def read(self, timeout_s: float) -> Frame:
        if self._ended:
            raise EOFError
        whole, bgr = self._capture.read()
        if not whole:
            self._ended = True
            if self._read and self._read >= (1 - _MAX_MISSING) * self.frames - 1:
                raise EOFError
            raise ImageError(
                _(
                    "%(name)s: it breaks off at frame %(read)s of %(all)s",
                    name=self._name,
                    read=self._read,
                    all=self.frames,
                )
            )
        self._read += 1
        time_s = self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
        rgb = cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB, dst=bgr)
        return Frame(rgb, Origin.VIDEO, f"{self._name}#frame={self._read}", time_s)

    def close(self) -> None:
        self._capture.release()
        self._stream.close()


class UsbCamera:
    """Exposure, gain and white balance are set as given. What is not given settles, and is kept."""

    def __init__(self, number: int, exposure: Exposure | None) -> None:
        self._number = number
        self._capture = cv2.VideoCapture(number)
        if not self._capture.isOpened():
            raise CameraError(_("no USB camera number %(number)s: check its cable", number=number))
        self._capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
        self._capture.set(cv2.CAP_PROP_FRAME_WIDTH, _USB_SIZE[0])
        self._capture.set(cv2.CAP_PROP_FRAME_HEIGHT, _USB_SIZE[1])
        try:
            self._settle()
            self.exposure = self._lock(exposure)
        except CameraError:
            self.close()
            raise

    def read(self, timeout_s: float) -> Frame:
        """OpenCV's own timeout of ten seconds applies."""
        whole, bgr = self._capture.read()
        if not whole:
            raise CameraError(
                _(
                    "USB camera number %(number)s sends nothing: check its cable",
                    number=self._number,
                )
            )
        rgb = cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB, dst=bgr)
        return Frame(rgb, Origin.CAMERA, time_s=time.monotonic(), exposure=self.exposure)

    def close(self) -> None:
        self._capture.release()

    def _settle(self) -> None:
        """A camera that lacks a switch is taken as it is. The guided test shows if it drifts."""
        switches = [key for key, (on, _off) in _V4L2_SWITCHES.items() if self._capture.set(key, on)]
        all(self._capture.grab() for _frame in range(_USB_SETTLING_FRAMES))
        for key in switches:
            self._require(key, _V4L2_SWITCHES[key][1])

    def _lock(self, wanted: Exposure | None) -> Exposure | None:
        controls = dict(wanted.usb_controls) if wanted else {}
        for name, key in _V4L2_CONTROLS.items():
            if name in controls:
                self._require(key, controls[name])
            elif (value := self._pinned(key)) is not None:
                controls[name] = value
        ticks = self._pinned(cv2.CAP_PROP_EXPOSURE)
        if ticks and wanted:
            self._require(cv2.CAP_PROP_EXPOSURE, ticks := round(wanted.time_s / _V4L2_TICK_S))
        return Exposure(time_s=ticks * _V4L2_TICK_S, usb_controls=controls) if ticks else None

    def _pinned(self, key: int) -> float | None:
        """Many cameras do not report what they settled on, so what they report is set as well."""
        value = self._capture.get(key)
        return value if value >= 0 and self._holds(key, value) else None

    def _holds(self, key: int, value: float) -> bool:
        is_set = self._capture.set(key, value)
        return is_set and math.isclose(self._capture.get(key), value, rel_tol=0.05)

    def _require(self, key: int, value: float) -> None:
        if not self._holds(key, value):
            raise CameraError(
                _(
                    "USB camera number %(number)s does not hold its exposure and colours: "
                    "take the empty view again, or use another camera",
                    number=self._number,
                )
            )
