"""The button, four lights and a buzzer: all that an operator without a phone has."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from enum import Enum
from threading import Event

from gpiozero import Button, DigitalOutputDevice

from edge_app.console.controls import Controls, Operations, PanelTest, State, Status, StickState
from edge_app.console.header import header_pins
from edge_app.errors import InputError
from edge_app.store.slides import SlideRecord
from edge_app.sweep.progress import Hint

log = logging.getLogger(__name__)

ENROL_HOLD_S = 3
PIN_RESET_HOLD_S = 10
OUTCOME_S = 30  # then back to "ready": the next slide must not inherit a green light
_REFUSAL_S = 1.5
_DOUBLE_PRESS_S = 2  # a second press would start a slide that nobody meant

Pattern = Callable[[float], bool]
"""Whether an output is on, so many seconds after a signal began."""


def _pulses(on_s: float, period_s: float, count: float = math.inf) -> Pattern:
    return lambda t: t % period_s < on_s and t < count * period_s


_OFF, _ON, _SLOW, _FAST = _pulses(0, 1), _pulses(1, 1), _pulses(1, 2), _pulses(0.15, 0.3)
_TICKS, _LONG_BEEP, _TESTED = _pulses(0.06, 0.6), _pulses(1, 2, count=1), _pulses(0.4, 0.8)


def _beeps(count: int) -> Pattern:
    return _pulses(0.15, 0.3, count)


@dataclass(frozen=True, eq=False)
class Lights:
    green: Pattern = _OFF
    yellow: Pattern = _OFF
    red: Pattern = _OFF
    blue: Pattern = _OFF
    buzzer: Pattern = _OFF


class Signal(Enum):
    NONE = Lights()
    READY = Lights(green=_SLOW)
    SCREENING = Lights(yellow=_ON)
    STARTED = Lights(yellow=_ON, buzzer=_beeps(1))
    SLOW_DOWN = Lights(yellow=_FAST, buzzer=_TICKS)
    COVERED = Lights(green=_ON, yellow=_ON, buzzer=_beeps(2))
    PAUSED = Lights(yellow=_SLOW)
    CLEAR = Lights(green=_ON, buzzer=_beeps(1))
    INADEQUATE = Lights(yellow=_ON, red=_ON, buzzer=_beeps(2))
    REVIEW = Lights(red=_ON, buzzer=_beeps(3))
    REFUSED = Lights(red=_FAST, buzzer=_LONG_BEEP)
    FAULT = Lights(red=_SLOW)
    STICK_UNKNOWN = Lights(blue=_SLOW)
    EXPORTING = Lights(blue=_FAST)
    SAFE_TO_REMOVE = Lights(blue=_ON, buzzer=_beeps(1))
    STICK_FAILED = Lights(blue=_pulses(0.15, 2), buzzer=_LONG_BEEP)


_OUTPUTS = ("green", "yellow", "red", "blue", "buzzer")
_OUTCOMES = {"no_suspicious_cells": Signal.CLEAR, "review": Signal.REVIEW}
_STATES = {State.STARTING: Signal.NONE, State.READY: Signal.READY, State.PAUSED: Signal.PAUSED}
_STICKS = {
    StickState.ABSENT: Signal.NONE,
    StickState.UNKNOWN: Signal.STICK_UNKNOWN,
    StickState.EXPORTING: Signal.EXPORTING,
    StickState.SAFE_TO_REMOVE: Signal.SAFE_TO_REMOVE,
}


def outcome_signal(slide: SlideRecord) -> Signal:
    if slide.earlier_review:
        return Signal.REVIEW
    return _OUTCOMES.get(str(slide.outcome), Signal.INADEQUATE)


def state_signal(status: Status) -> Signal:
    if status.state is not State.SCREENING or status.progress is None:
        return _STATES.get(status.state, Signal.FAULT)
    if status.progress.tally.covered:
        return Signal.COVERED
    fine = status.progress.hint in (Hint.GOOD, Hint.BARE_GLASS)
    return Signal.SCREENING if fine else Signal.SLOW_DOWN


class Panel:
    def __init__(
        self,
        controls: Controls,
        allow_pin_reset: Callable[[], None],
        now: Callable[[], float] = time.monotonic,
    ) -> None:
        self._controls = controls
        self._allow_pin_reset = allow_pin_reset
        self._now = now
        self._pressed_at, self._answered_at = math.inf, -math.inf
        self._slides: tuple[SlideRecord | None, SlideRecord | None] = (None, None)
        self._brief = (Signal.NONE, -math.inf)
        self._began: dict[Signal, float] = {}

    def run(self, stop: Event) -> None:
        """Drives whatever is wired, until `stop`. Without GPIO the device works on."""
        pins = self._controls.settings.pins.model_dump(exclude_none=True)
        try:
            with ExitStack() as wired:
                header = wired.enter_context(header_pins()) if pins else None
                if "button" in pins:
                    button = Button(pins.pop("button"), bounce_time=0.03, pin_factory=header)
                    wired.enter_context(button)
                    button.when_pressed, button.when_released = self.pressed, self.released
                outputs = {
                    name: wired.enter_context(DigitalOutputDevice(pin, pin_factory=header))
                    for name, pin in pins.items()
                }
                while not stop.wait(0.05 if outputs else None):
                    lit = self.lit()
                    for name, output in outputs.items():
                        output.value = name in lit
        except Exception as error:  # noqa: BLE001 - each GPIO driver has errors of its own
            log.warning("the button and lights are not available: %s", error)
            self._controls.gpio_fault = repr(error)
            stop.wait()

    def pressed(self) -> None:
        self._pressed_at = self._now()

    def released(self) -> None:
        pressed_at, self._pressed_at = self._pressed_at, math.inf
        held_s = self._now() - pressed_at
        if held_s < 0 or pressed_at - self._answered_at < _DOUBLE_PRESS_S:
            return
        if test := self._test:
            test.was_pressed = True
        elif held_s >= PIN_RESET_HOLD_S:
            log.info("the PIN may now be reset from the page")
            self._allow_pin_reset()
        elif held_s >= ENROL_HOLD_S:
            self._try(self._controls.enrol_stick)
        else:
            self._ask(lambda device: device.press())
        self._answered_at = self._now()

    def scanned(self, code: str) -> None:
        if test := self._test:
            test.code = code
        else:
            self._ask(lambda device: device.scan(code))

    @property
    def _test(self) -> PanelTest | None:
        """A slide that is started from the page ends it."""
        if self._controls.status.slide:
            self._controls.panel_test = None
        test = self._controls.panel_test
        return test if test and test.is_running else None

    def _ask(self, action: Callable[[Operations], object]) -> None:
        self._try(lambda: self._controls.do(action))

    def _try(self, request: Callable[[], object]) -> None:
        try:
            request()
        except InputError as error:
            log.info("refused: %s", error)
            self._brief = (Signal.REFUSED, self._now() + _REFUSAL_S)

    def signals(self) -> tuple[Signal, Signal]:
        """The slide's and the stick's."""
        status = self._controls.status
        if (status.slide, status.finished) != self._slides:
            self._slides = (status.slide, status.finished)
            if status.slide:
                self._brief = (Signal.STARTED, self._now() + 0.5)
            elif status.finished:
                self._brief = (outcome_signal(status.finished), self._now() + OUTCOME_S)
        brief, until = self._brief
        slide = brief if self._now() < until else state_signal(status)
        return slide, _STICKS.get(status.stick.state, Signal.STICK_FAILED)

    def lit(self) -> set[str]:
        now = self._now()
        if test := self._test:
            shown = "green" if test.was_pressed or test.code else test.part
            return {shown} if shown in _OUTPUTS and _TESTED(now) else set()
        self._began = {signal: self._began.get(signal, now) for signal in self.signals()}
        # A beep tells the operator when the button has been held long enough.
        held_s = now - self._pressed_at
        beeps = any(0 <= held_s - mark_s < 0.2 for mark_s in (ENROL_HOLD_S, PIN_RESET_HOLD_S))
        return ({"buzzer"} if beeps else set()) | {
            name
            for signal, began in self._began.items()
            for name in _OUTPUTS
            if getattr(signal.value, name)(now - began)
        }
