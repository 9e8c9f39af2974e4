"""The real loop, store and shipped rule keep their promises whatever the operator does."""

import tempfile
from functools import cache
from itertools import count
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from edge_app.capture import watch
from edge_app.capture.source import Frame, Origin
from edge_app.console.controls import State
from edge_app.service import loop
from edge_app.store import codes
from tests.device import Device
from tests.glass import HEIGHT, PLANTED, PLANTED_AT, STEP, STOPS, UM_PER_PX, WIDTH, seen, strip
from tests.spots import SHIPPED, SpotScreener

GLASSES = [strip(seed, planted) for seed, planted in enumerate(PLANTED)] + [strip(9)]
HOLDS = [*PLANTED, "nothing"]
NO_SLIDE = np.full((HEIGHT, WIDTH, 3), 244, np.uint8)
glasses, stops = st.integers(0, len(GLASSES) - 1), st.sampled_from([0, 16, 10, 4, 13, 7])


@cache
def nuclei_x(glass):
    return np.array([c.x for c in SpotScreener().analyse(GLASSES[glass], UM_PER_PX).cells])


def columns(stops):
    return {column for stop in stops for column in range(stop, stop + WIDTH // STEP)}


class Shown:
    """What truly happened while one slide was open."""

    def __init__(self, glass):
        self.glass, self.photos, self.flagged = glass, set(), 0
        self.sharp, self.blurred = set(), set()
        self.taken, self.taken_blurred = set(), set()
        """The stops that came while the device said that it was screening, and no kill followed."""
        self.is_undisturbed = True


class Clinic(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.temporary = tempfile.TemporaryDirectory()
        self.folder = Path(self.temporary.name)
        self.glass, self.stop, self.slide, self.numbers = 0, 0, None, count(1)

    def teardown(self):
        self.finish()
        self.temporary.cleanup()

    def switch_on(self, **options):
        first = Frame(seen(GLASSES[self.glass], self.stop), Origin.CAMERA)
        self.device = Device(self.folder, lambda _: SpotScreener(SHIPPED), first=first, **options)

    @initialize(glass=glasses)
    def open_the_clinic(self, glass):
        self.glass = glass
        self.switch_on()
        self.labels, self.code_of = codes.new_labels(self.device.store, 30), {}
        self.begin(by_button=False)

    def begin(self, by_button):
        self.slide = Shown(self.glass)
        self.code = self.code_of.get(self.glass) or codes.next_label(self.device.store)
        if by_button:
            self.device.loop.press()
        else:
            self.device.loop.start(self.code, again=True)

    def note(self, blurred):
        if self.glass == self.slide.glass:
            (self.slide.blurred if blurred else self.slide.sharp).add(self.stop)
            if self.device.status.state is State.SCREENING:
                (self.slide.taken_blurred if blurred else self.slide.taken).add(self.stop)

    def way_to(self, goal, step):
        return [*range(self.stop, goal, step if goal > self.stop else -step), goal]

    @rule()
    def pause(self):
        self.device.wait(121)
        self.slide.is_undisturbed = False

    @precondition(lambda self: self.glass == self.slide.glass)
    @rule()
    def give_the_code_again(self):
        self.device.loop.scan(self.device.status.slide.code)

    @rule()
    def kill(self):
        self.switch_on(calibrated=False)
        self.slide.is_undisturbed = False
        self.slide.taken, self.slide.taken_blurred = set(), set()

    @rule(glass=glasses, by_button=st.booleans())
    def finish_and_take_the_next(self, glass, by_button):
        self.finish()
        self.change_to(glass)
        self.begin(by_button)

    @invariant()
    def evidence_only_grows(self):
        flagged = self.device.status.progress.tally.flagged_cells
        assert flagged >= self.slide.flagged
        self.slide.flagged = flagged

    def finish(self):
        record = self.device.loop.finish()
        result, slide = self.device.result(record), self.slide
        holds, is_clear = HOLDS[slide.glass], result.outcome == "no_suspicious_cells"
        sharp, deciding = columns(slide.sharp), {one.label for one in result.shown if one.decides}

        # Every input is accounted for.
        assert slide.photos <= {field.source for field in result.fields}
        assert not is_clear or len(sharp) >= 0.75 * len(columns(STOPS))
        # What was found stays, and sets the priority among any number of plain cells.
        assert result.flagged_cells >= slide.flagged
        if holds != "nothing" and slide.taken.intersection(PLANTED_AT):
            assert result.priority == ("high" if holds in ("high grade", "group") else "low")
        # What cannot be judged goes to a person.
        if len(columns(slide.taken_blurred) - sharp) > 1:
            assert not is_clear
            assert "unexamined" in deciding or not (slide.taken and slide.is_undisturbed)
        # Ground counts once, and only if it belongs to this slide.
        own_cells = np.isin(nuclei_x(slide.glass) // STEP, list(sharp)).sum()
        assert result.squamous_cells <= 1.05 * own_cells + 1
        assert result.area_mm2 <= 1.1 * len(sharp) * STEP * HEIGHT * (UM_PER_PX / 1000) ** 2
        assert holds != "nothing" or not (result.flagged_cells or "cluster" in deciding)
        # What decides is shown.
        assert bool(deciding) == (result.outcome == "review") or not result.squamous_cells
        # A plain slide that was fully examined is clear.
        if holds == "nothing" and slide.is_undisturbed and columns(slide.taken) == columns(STOPS):
            assert result.reasons == ()
        # No woman gets another's label.
        if columns(slide.taken) == columns(STOPS):
            assert self.code_of.setdefault(slide.glass, record.code) == record.code
            assert len(set(self.code_of.values())) == len(self.code_of)


class WithCamera(Clinic):
    @rule(goal=stops, blurred=st.sampled_from([False, False, True]))
    def sweep(self, goal, blurred):
        for stop in self.way_to(goal, 1):
            self.stop = stop
            self.device.show([Frame(seen(GLASSES[self.glass], self.stop, blurred), Origin.CAMERA)])
            self.note(blurred)

    @rule()
    def sweep_it_all(self):
        self.sweep(0, blurred=False)
        self.sweep(STOPS[-1], blurred=False)

    @precondition(lambda self: self.slide.flagged or self.device.cells > 20)
    @rule(glass=glasses)
    def swap_without_finishing(self, glass):
        self.change_to(glass)
        self.slide.is_undisturbed = False

    def change_to(self, glass):
        self.glass = glass
        for _ in range(3):
            self.device.wait(1)
            self.device.show([Frame(NO_SLIDE, Origin.CAMERA)])


class WithWatchedFolder(Clinic):
    def switch_on(self, **options):
        (photos := self.folder / "photos").mkdir(exist_ok=True)
        watched = {"source": str(photos), "open_camera": lambda *_: watch.WatchedFolder(photos, 0)}
        super().switch_on(**watched, **options)

    @rule(goal=stops, blurred=st.sampled_from([False, False, True]), waits=st.booleans())
    def photograph(self, goal, blurred, waits):
        for stop in self.way_to(goal, 3):
            self.stop = stop
            name, rgb = f"{next(self.numbers)}.bmp", seen(GLASSES[self.glass], self.stop, blurred)
            cv2.imwrite(str(self.folder / "photos" / name), rgb[..., ::-1])
            self.slide.photos.add(name)
            (self.slide.blurred if blurred else self.slide.sharp).add(self.stop)
            if waits:
                self.device.wait(0.1)
                self.device.wait(0.1)
                self.note(blurred)

    @rule(waits=st.booleans())
    def photograph_it_all(self, waits):
        self.stop = 0
        self.photograph(STOPS[-1], blurred=False, waits=waits)

    def change_to(self, glass):
        self.glass = glass

    def finish(self):
        is_waiting = self.device.status.state is State.PAUSED
        if not is_waiting:  # then every photo is examined, however late it came
            self.slide.taken |= self.slide.sharp
        super().finish()


@pytest.mark.parametrize("clinic", [WithCamera, WithWatchedFolder])
def test_no_sequence_loses_evidence(clinic, small_slides, journal_keeps_up, monkeypatch):
    monkeypatch.setattr(loop, "FRAME_WAIT_S", 0)
    monkeypatch.setattr(loop, "_FINISH_PATIENCE_S", 600)  # it is measured on the real clock
    runs = settings(max_examples=12, stateful_step_count=12, phases=[Phase.generate])
    run_state_machine_as_test(clinic, settings=runs)
