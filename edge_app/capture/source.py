"""What every source of frames looks like."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from typing import Protocol

from calibration.arrays import Pixels
from calibration.profile import Exposure


class CameraError(Exception):
    """The camera is missing or silent for now. The source keeps trying, so read again."""


class CameraHungError(Exception):
    """The camera's driver no longer returns. Only a new process can recover."""


class Origin(Enum):
    CAMERA = auto()
    """The next frame will not wait, so this one may be dropped."""
    VIDEO = auto()
    """Follows on from the last frame, and waits for the analysis."""
    PHOTO = auto()
    """Stands alone, and is always analysed."""


@dataclass(frozen=True, slots=True)
class Frame:
    rgb: Pixels
    origin: Origin = Origin.VIDEO
    name: str = ""
    time_s: float = 0.0
    """On any steady clock."""
    exposure: Exposure | None = None
    """As the camera reports it, if it does."""
    synthetic: bool = False


class FrameSource(Protocol):
    def read(self, timeout_s: float) -> Frame | None:
        """The next frame, or `None` if none came in time.

        Raises `CameraError` while there is no camera, `ImageError` once for each unreadable file
        and `EOFError` after the last frame of a video.
        """

    def close(self) -> None: ...


def frames_of(source: FrameSource) -> Iterator[Frame]:
    """Until the source ends."""
    while True:
        try:
            if frame := source.read(1.0):
                yield frame
        except EOFError:
            return
