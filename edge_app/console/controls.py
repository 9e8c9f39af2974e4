"""How the page, the button and the scanner reach the loop, each from a thread of its own.

They read `Controls.status`, which the loop replaces whole and never changes. They act through
`Controls.do`, which runs a function in the loop's thread between two frames.
"""

import queue
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Protocol, TypeVar

from calibration.arrays import Pixels
from edge_app.capture.simulator import Microscope
from edge_app.capture.source import Frame
from edge_app.errors import InputError
from edge_app.settings import Settings
from edge_app.store.database import Store
from edge_app.store.slides import SlideRecord
from edge_app.sweep.progress import Progress

T = TypeVar("T")

_PATIENCE_S = 20
_PANEL_TEST_S = 180  # a test that was walked away from must give the button back


class State(StrEnum):
    STARTING = "starting"
    FAULT = "fault"
    """The model, the calibration or the disk failed. `Status.detail` says how."""
    NO_CAMERA = "no camera"
    NO_SCALE = "not calibrated"
    DISK_FULL = "disk full"
    READY = "ready"
    SCREENING = "screening"
    PAUSED = "paused"
    """The slide may have been changed: waits for known ground, the slide's code, or the finish."""


class StickState(StrEnum):
    ABSENT = "absent"
    UNKNOWN = "unknown"
    EXPORTING = "exporting"
    SAFE_TO_REMOVE = "safe to remove"
    FULL = "full"
    READ_ONLY = "read-only"
    FAILED = "failed"
    WRONG_FORMAT = "wrong format"


class Why(StrEnum):
    NOT_READY = "the device is not ready"
    NO_CODE = "scan or type the slide's code first"
    BAD_CODE = "this is not a valid slide code"
    REPEATED_CODE = "this code was screened before; give it again to screen it once more"
    SLIDE_OPEN = "finish the slide on the stage first"
    NO_SLIDE = "no slide is being screened"
    NO_STICK = "plug in one stick first"
    NO_PHOTO = "take a new photo of it first"
    SIMULATED = "the simulated microscope needs no calibration"
    BUSY = "the device is busy; try again"


class RefusedError(InputError):
    def __init__(self, why: Why) -> None:
        super().__init__(why.value)
        self.why = why


@dataclass(frozen=True)
class StickStatus:
    state: StickState = StickState.ABSENT
    done: int = 0
    total: int = 0
    problems: tuple[str, ...] = ()


@dataclass(frozen=True)
class Status:
    state: State = State.STARTING
    detail: str = ""
    objective: str | None = None
    frame: Pixels | None = None
    """The newest frame, also when no slide is open. Do not write to it."""
    slide: SlideRecord | None = None
    """The one on the stage."""
    progress: Progress | None = None
    finished: SlideRecord | None = None
    """The slide that was finished last, until the next one starts."""
    stick: StickStatus = StickStatus()


@dataclass
class PanelTest:
    """A step of the guided test. The panel shows it, and notes here what it would have acted on."""

    part: str
    was_pressed: bool = False
    code: str = ""
    began_at: float = field(default_factory=time.monotonic)

    @property
    def is_running(self) -> bool:
        return time.monotonic() - self.began_at < _PANEL_TEST_S


class Sticks(Protocol):
    """Not for the loop's thread: a slow stick would starve the watchdog."""

    def enrol(self) -> None: ...

    def try_writing(self) -> float:
        """Writes a file to the stick, and deletes it. Returns the MB per second."""


class Operations(Protocol):
    """What an operator can ask for. Each raises `RefusedError` or another `InputError`."""

    def start(self, code: str, preparation: str | None = None, again: bool = False) -> SlideRecord:
        """Starts a slide, or continues the paused one if this is its code.

        A code that was screened before is refused unless `again` is set.
        """

    def finish(self, uuid: str | None = None) -> SlideRecord:
        """Photos that are waiting are examined first. A second call returns the same record.

        With its `uuid`, a page that was left open cannot finish the next woman's slide.
        """

    def correct_code(self, uuid: str, code: str, by: str = "", again: bool = False) -> SlideRecord:
        """Of the open slide. As with `start`, a code that was screened before needs `again`."""

    def cancel(self, uuid: str) -> SlideRecord | None:
        """Forgets the open slide and frees its label, unless it needs review or has a flagged cell.

        Then it is finished as interrupted, and its record is returned.
        """

    def press(self) -> None:
        """Finishes the open slide, or starts one with the next code of the label sheet.

        A slide that then proves to be an earlier one's glass takes that one's code.
        """

    def scan(self, code: str) -> None:
        """Like `start`; giving a repeated code twice in a row stands for `again`."""

    def sticks(self) -> Sticks: ...

    def visit_stick(self) -> None:
        """There is news for a stick that is still plugged in."""

    def simulator(self) -> Microscope | None:
        """The simulated microscope, if that is the source."""

    def watch(self, seconds: float) -> Iterator[Frame]:
        """The camera's frames for so long, between slides. Use them up within the request."""

    def use_objective(self, objective: str) -> None: ...

    def calibrate_light(self, objective: str) -> list[str]:
        """Takes exposure and flat field from the empty view in sight. Returns warnings."""

    def calibrate_scale(self, objective: str, um_per_px: float | None = None) -> float:
        """Without a value, measures the stage micrometer in sight."""


class Controls:
    def __init__(self, store: Store, settings: Settings) -> None:
        self.store = store
        self.settings = settings
        self.status = Status()
        self.panel_test: PanelTest | None = None
        self.gpio_fault = ""
        self._requests: queue.SimpleQueue[tuple[Callable[[Operations], Any], Future[Any]]]
        self._requests = queue.SimpleQueue()

    def do(self, action: Callable[[Operations], T]) -> T:
        """Waits for the result. An action that the loop does not reach in time never runs."""
        answer: Future[T] = Future()
        self._requests.put((action, answer))
        try:
            return answer.result(_PATIENCE_S)
        except TimeoutError:
            if answer.cancel():
                raise RefusedError(Why.BUSY) from None
            return answer.result()

    def enrol_stick(self) -> None:
        self.do(lambda device: device.sticks()).enrol()

    def serve(self, operations: Operations, publish: Callable[[], None]) -> None:
        """For the loop: runs what is waiting. Whoever asked sees its effect in `status` at once."""
        while not self._requests.empty():
            action, answer = self._requests.get()
            if not answer.set_running_or_notify_cancel():
                continue
            try:
                result = action(operations)
            except (InputError, OSError) as error:
                publish()
                answer.set_exception(
                    error if isinstance(error, InputError) else InputError(str(error))
                )
            except BaseException as error:
                answer.set_exception(error)
                raise
            else:
                publish()
                answer.set_result(result)
