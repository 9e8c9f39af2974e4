import os
from dataclasses import replace
from threading import Event, Thread

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_app.console import scanner
from edge_app.console.controls import State, StickState, StickStatus
from edge_app.console.panel import Panel, Signal, outcome_signal, state_signal
from edge_app.store import codes, sticks
from edge_app.sweep.progress import Hint
from tests.device import Device, stored_slide, wait_until

ENTER, SHIFT, BACKSPACE, ESCAPE, F5 = 28, 42, 14, 1, 63


@pytest.fixture
def device(tmp_path):
    device = Device(tmp_path)
    device.controls.do = lambda action: [action(device.loop), device.loop.publish()][0]
    device.pin_resets = []
    device.panel = Panel(device.controls, lambda: device.pin_resets.append(1), lambda: device.now_s)
    return device


def hold(device, seconds, after_s=3):
    device.wait(after_s)
    device.panel.pressed()
    device.wait(seconds)
    device.panel.released()
    return device.panel.signals()[0]


def test_button_starts_and_finishes_a_slide_and_the_outcome_gives_way_to_ready(device):
    codes.new_labels(device.store, 5)
    assert hold(device, 0.1) is Signal.STARTED
    assert hold(device, 0.1) is Signal.INADEQUATE
    device.wait(31)
    assert device.panel.signals()[0] is Signal.READY


def test_double_press_does_not_start_another_slide(device):
    codes.new_labels(device.store, 5)
    hold(device, 0.1)
    hold(device, 0.1)
    hold(device, 0.1, after_s=0.3)
    assert device.status.slide is None


def test_refusal_shows_red_and_sounds(device):
    assert hold(device, 0.1) is Signal.REFUSED
    assert device.panel.lit() == {"red", "buzzer"}


def test_long_hold_enrols_a_stick_and_a_longer_one_allows_a_new_pin(device):
    device.plug_in(enrol=False)
    hold(device, 4)
    assert (len(sticks.all_sticks(device.store)), device.pin_resets) == (1, [])
    hold(device, 11)
    assert (len(sticks.all_sticks(device.store)), device.pin_resets) == (1, [1])


def test_only_a_clear_slide_with_no_earlier_review_ends_green(device):
    ends = [("A-1", "review"), ("A-1", "no_suspicious_cells"), ("A-2", "inadequate")]
    ends += [("A-3", "no_suspicious_cells")]
    signals = [outcome_signal(stored_slide(device.store, *end)) for end in ends]
    assert signals == [Signal.REVIEW, Signal.REVIEW, Signal.INADEQUATE, Signal.CLEAR]


def test_lights_follow_the_sweep(device):
    device.loop.start("A-1")
    status = device.status

    def signal(**changes):
        return state_signal(replace(status, progress=replace(status.progress, **changes)))

    assert signal(hint=Hint.GOOD) is Signal.SCREENING
    assert signal(hint=Hint.TOO_FAST) is signal(hint=Hint.OUT_OF_FOCUS) is Signal.SLOW_DOWN
    assert (
        signal(tally=status.progress.tally.model_copy(update={"area_mm2": 900})) is Signal.COVERED
    )
    for state in (State.FAULT, State.NO_CAMERA, State.NO_SCALE, State.DISK_FULL):
        assert state_signal(replace(status, state=state)) is Signal.FAULT


@pytest.mark.parametrize("state", StickState)
def test_blue_is_steady_only_when_the_stick_is_safe_to_remove(device, state):
    device.controls.status = replace(device.status, stick=StickStatus(state))
    blue = []
    for _ in range(40):
        device.now_s += 0.05
        blue.append("blue" in device.panel.lit())
    assert all(blue) == (state is StickState.SAFE_TO_REMOVE)


def strokes(text):
    keys = {pair[shift]: (key, shift) for key, pair in scanner.KEYS.items() for shift in (1, 0)}
    for key, shift in map(keys.get, text):
        yield from [(SHIFT, 1)] * shift + [(key, 1), (key, 0)] + [(SHIFT, 0)] * shift


def typed(*parts):
    typing = scanner.Typing()
    events = [
        e for part in parts for e in (strokes(part) if isinstance(part, str) else [(part, 1)])
    ]
    return [code for event in events if (code := typing.key(*event, now_s=1))]


@given(st.text(st.characters(min_codepoint=32, max_codepoint=126), min_size=1, max_size=40))
def test_scanner_gives_every_code_as_it_was_typed(code):
    assert typed(code, ENTER, ENTER) == [code]


def test_keypad_can_correct_and_an_unknown_key_spoils_the_code():
    assert typed("19", BACKSPACE, "2", ENTER, "7", ESCAPE, "34", ENTER) == ["12", "34"]
    assert not typed("1", F5, "2", ENTER)[0].isprintable()


def test_keys_left_from_long_ago_do_not_join_a_code():
    typing = scanner.Typing()
    typing.key(2, 1, now_s=100)
    typing.key(3, 1, now_s=200)
    assert typing.key(ENTER, 1, now_s=201) == "2"


@pytest.mark.parametrize(("gap_s", "codes"), [(0.016, ["A-12", "A-13"]), (0.12, [])])
def test_scanner_needs_no_enter_but_fingers_do(gap_s, codes):
    typing, heard, now_s = scanner.Typing(), [], 0
    for code in ("A-12", "A-13"):
        now_s += 2
        for key, action in strokes(code):
            now_s += gap_s * action
            heard.append(typing.key(key, action, now_s))
    assert list(filter(None, [*heard, typing.silence(), typing.silence()])) == codes


@pytest.mark.parametrize("ending", [[(ENTER, 1)], []])
def test_scanner_is_found_when_it_is_plugged_in(tmp_path, ending):
    heard, stop = [], Event()
    listening = Thread(target=scanner.listen, args=(tmp_path, heard.append, stop), daemon=True)
    listening.start()
    os.mkfifo(tmp_path / "unplugged")
    keyboard = os.open(tmp_path / "unplugged", os.O_RDWR)
    (tmp_path / "unplugged").rename(tmp_path / "usb-scanner-event-kbd")
    for key, action in [*strokes("Ab-1"), *ending]:
        os.write(keyboard, scanner.EVENT.pack(0, 0, 1, key, action))
    wait_until(lambda: heard)
    stop.set()
    listening.join()
    os.close(keyboard)
    assert heard == ["Ab-1"]
