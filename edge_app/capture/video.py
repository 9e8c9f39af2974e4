"""Video files and USB cameras, through OpenCV."""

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
_V4L2_MANUAL, _V4L2_AUTOMATIC = 1, 3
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
    """White balance settles by itself and is then locked. So is the exposure, unless given."""

    def __init__(self, number: int, exposure: Exposure | None) -> None:
        self._number = number
        self._capture = cv2.VideoCapture(number)
        if not self._capture.isOpened():
            raise CameraError(_("no USB camera number %(number)s: check its cable", number=number))
        self._capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
        self._capture.set(cv2.CAP_PROP_FRAME_WIDTH, _USB_SIZE[0])
        self._capture.set(cv2.CAP_PROP_FRAME_HEIGHT, _USB_SIZE[1])
        self._capture.set(cv2.CAP_PROP_AUTO_EXPOSURE, _V4L2_AUTOMATIC)
        self._capture.set(cv2.CAP_PROP_AUTO_WB, 1)
        all(self._capture.grab() for _frame in range(_USB_SETTLING_FRAMES))
        self._capture.set(cv2.CAP_PROP_AUTO_EXPOSURE, _V4L2_MANUAL)
        self._capture.set(cv2.CAP_PROP_AUTO_WB, 0)
        if exposure:
            self._capture.set(cv2.CAP_PROP_EXPOSURE, round(exposure.time_s / _V4L2_TICK_S))
        ticks = self._capture.get(cv2.CAP_PROP_EXPOSURE)  # not positive if the driver cannot tell
        self.exposure = Exposure(time_s=ticks * _V4L2_TICK_S) if ticks > 0 else None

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
