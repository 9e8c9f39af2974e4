"""The guided test, in which a person and the device try each part in turn.

The page and `papscreen doctor --guided` both lead through it. What it finds is kept in the store.
"""

from collections.abc import Callable
from enum import StrEnum
from pathlib import Path

from calibration.profile import Profile
from edge_app.capture.profiles import profile_for
from edge_app.capture.simulator import REFERENCE_VIEW_PX
from edge_app.console import camera_checks
from edge_app.console.controls import Controls, PanelTest, RefusedError, Why
from edge_app.console.doctor import Check, Verdict
from edge_app.errors import InputError
from edge_app.messages import _, from_json, to_json
from edge_app.screener import Screener
from edge_app.stick.updates import Models
from edge_app.store import codes, speed
from edge_app.store.database import Store
from edge_app.sweep.speed import ANALYSIS_THREADS, measure_speed

WATCH_S = 5.0
_KEY = "secret.guided_test"  # of this board only
_REFERENCE = Profile(um_per_px=0.62)  # stands in until the device is calibrated
_SLOW_STICK_MB_S = 2  # a liquid-based slide then takes two minutes
_SLOW_DEPOSIT_MINUTES = 30


class Part(StrEnum):
    GREEN = "green"
    YELLOW = "yellow"
    RED = "red"
    BLUE = "blue"
    BUZZER = "buzzer"
    BUTTON = "button"
    SCANNER = "scanner"
    STICK = "stick"
    STILL = "still"
    MOVING = "moving"
    SPEED = "speed"

    @property
    def is_output(self) -> bool:
        """Only a person can tell whether it works."""
        return self in (Part.GREEN, Part.YELLOW, Part.RED, Part.BLUE, Part.BUZZER)


class Answer(StrEnum):
    YES = "yes"
    """To a question, or for "I have done that"."""
    NO = "no"
    SKIP = "skip"


TITLES = {
    Part.GREEN: _("Green light"),
    Part.YELLOW: _("Yellow light"),
    Part.RED: _("Red light"),
    Part.BLUE: _("Blue light"),
    Part.BUZZER: _("Buzzer"),
    Part.BUTTON: _("Button"),
    Part.SCANNER: _("Barcode scanner"),
    Part.STICK: _("USB stick"),
    Part.STILL: _("Camera, at rest"),
    Part.MOVING: _("Camera, in motion"),
    Part.SPEED: _("Sweep speed"),
}
INSTRUCTIONS = {
    Part.GREEN: _("Is the green light blinking, and no other?"),
    Part.YELLOW: _("Is the yellow light blinking, and no other?"),
    Part.RED: _("Is the red light blinking, and no other?"),
    Part.BLUE: _("Is the blue light blinking, and no other?"),
    Part.BUZZER: _("Is the buzzer beeping?"),
    Part.BUTTON: _("Press the device’s button once, then continue. No slide is started."),
    Part.SCANNER: _("Scan a slide’s label, then continue. No slide is started."),
    Part.STICK: _("Plug in a USB stick, then continue. A test file is written to it and deleted."),
    Part.STILL: _("Focus on a slide with cells. Continue, and touch nothing for 5 seconds."),
    Part.MOVING: _(
        "Start moving the stage as in a sweep. Continue, and keep moving for 5 seconds."
    ),
    Part.SPEED: _("The device now times itself on a synthetic slide. This can take a minute."),
}


def findings(store: Store) -> list[Check]:
    """Of the last test, as far as it got."""
    found = store.get(_KEY) or {}
    return [
        Check(part, found[part][0], from_json(found[part][1])) for part in Part if part in found
    ]


class GuidedTest:
    """Never call it from the loop's thread: it asks things of the loop, and waits."""

    def __init__(self, controls: Controls) -> None:
        self._controls, self._store, self._settings = controls, controls.store, controls.settings

    @property
    def parts(self) -> list[Part]:
        """Those that the settings say this device has."""
        absent = {name for name, pin in self._settings.pins if pin is None}
        if not self._settings.scanners:
            absent.add(Part.SCANNER)
        if Path(self._settings.source).exists():  # photos or a video
            absent |= {Part.STILL, Part.MOVING}
        return [part for part in Part if part not in absent]

    def begin(self) -> None:
        self._refuse_an_open_slide()
        self._store.put(_KEY, {})

    def show(self, part: Part) -> None:
        """Takes over the lights, the button and the scanner while the instruction is read."""
        self._refuse_an_open_slide()
        if not (test := self._controls.panel_test) or test.part != part or not test.is_running:
            self._controls.panel_test = PanelTest(part)

    def answer(self, part: Part, answer: Answer) -> Check:
        self._refuse_an_open_slide()
        try:
            check = Check(part, *self._verdict(part, answer))
        except RefusedError as refusal:
            if refusal.why is not Why.NO_STICK:
                raise
            check = Check(part, "fault", _("no stick was found, or more than one"))
        except InputError as error:
            check = Check(part, "fault", str(error))
        finally:
            self.end()
        found = self._store.get(_KEY) or {}
        self._store.put(_KEY, found | {part: [check.level, to_json(check.detail)]})
        return check

    def end(self) -> None:
        self._controls.panel_test = None

    def _refuse_an_open_slide(self) -> None:
        if self._controls.status.slide:
            raise RefusedError(Why.SLIDE_OPEN)

    def _verdict(self, part: Part, answer: Answer) -> Verdict:
        if answer is Answer.SKIP:
            return "skipped", _("not tried")
        if part.is_output:
            return self._wired(part, works=answer is Answer.YES)
        noticed = self._controls.panel_test or PanelTest(part)
        probes: dict[Part, Callable[[], Verdict]] = {
            Part.BUTTON: lambda: self._wired(part, works=noticed.was_pressed),
            Part.SCANNER: lambda: self._scanner(noticed.code),
            Part.STICK: self._stick,
            Part.STILL: self._still,
            Part.MOVING: self._moving,
            Part.SPEED: self._speed,
        }
        return probes[part]()

    def _wired(self, part: Part, works: bool) -> Verdict:
        if self._controls.gpio_fault:
            return "fault", _(
                "the pins cannot be used (%(cause)s)", cause=self._controls.gpio_fault
            )
        pin = getattr(self._settings.pins, part)
        if works:
            return "ok", _("it works, on GPIO %(pin)s", pin=pin)
        return "fault", _("it does not work: check its wires, to GPIO %(pin)s and ground", pin=pin)

    def _scanner(self, code: str) -> Verdict:
        """The code itself is not kept: it may be a woman's."""
        if not code:
            return "fault", _("no code arrived: plug it in again, and set it to act as a keyboard")
        try:
            codes.checked(self._store, code, self._settings.code_pattern)
        except codes.CodeError:
            return "warning", _("what arrived is no slide code: set it to the US keyboard layout")
        return "ok", _("a valid code of %(count)s characters arrived", count=len(code))

    def _stick(self) -> Verdict:
        mb_per_s = self._controls.do(lambda device: device.sticks()).try_writing()
        if mb_per_s < _SLOW_STICK_MB_S:
            return "warning", _("it writes only %(speed).0f kB a second", speed=1000 * mb_per_s)
        return "ok", _("it writes %(speed).0f MB a second", speed=mb_per_s)

    def _still(self) -> Verdict:
        return self._controls.do(lambda device: camera_checks.at_rest(device.watch(WATCH_S)))

    def _moving(self) -> Verdict:
        profile = self._profile()
        return self._controls.do(
            lambda device: camera_checks.in_motion(device.watch(WATCH_S), profile)
        )

    def _speed(self) -> Verdict:
        bundle = Models(self._store).current
        screeners = [Screener.load(bundle) for _thread in range(ANALYSIS_THREADS)]
        measured = measure_speed(screeners)
        speed.remember(self._store, screeners[0].bundle.identity, measured.mm2_per_s)
        frame = self._controls.status.frame
        height, width = REFERENCE_VIEW_PX[::-1] if frame is None else frame.shape[:2]
        view_mm2 = width * height * (self._profile().um_per_px / 1000) ** 2
        return "ok" if measured.deposit_minutes <= _SLOW_DEPOSIT_MINUTES else "warning", _(
            "%(area).2f mm² a second: let a cell take %(seconds).1f s or more to cross the "
            "picture. A deposit of 20 mm takes at least %(minutes).0f minutes.",
            area=measured.mm2_per_s,
            seconds=measured.seconds_across(view_mm2),
            minutes=measured.deposit_minutes,
        )

    def _profile(self) -> Profile:
        return profile_for(self._store.folder, self._settings.source) or _REFERENCE
