"""What every source of frames looks like."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple, Protocol

from calibration.arrays import Mask, Pixels
from calibration.profile import Exposure
from edge_app.errors import ImageError


class CameraError(Exception):
    """The camera is missing or silent for now. The source keeps trying, so read again."""


class CameraHungError(Exception):
    """The camera's driver no longer returns. Only a new process can recover."""


class PhotoError(ImageError):
    """A file in a watched folder that cannot be used."""

    def __init__(self, message: str, name: str, receipt: str) -> None:
        super().__init__(message)
        self.name, self.receipt = name, receipt


class Origin(Enum):
    CAMERA = auto()
    """The next frame will not wait, so this one may be dropped."""
    VIDEO = auto()
    """Follows on from the last frame, and waits for the analysis."""
    PHOTO = auto()
    """Stands alone, and is always analysed."""


class Position(NamedTuple):
    """Where a frame's top left corner is known to lie, as a scanner's tile's is."""

    space: str
    """Positions compare only within one, such as a file."""
    x_um: float
    y_um: float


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
    position: Position | None = None
    """Of a photo only. Without it, the frame is placed by what it shows."""
    visible: Mask | None = None
    """A grid over the frame, false where it holds no picture of the slide."""
    receipt: str = ""
    """Of a watched folder's photo: tells it from every other that was ever there."""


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
