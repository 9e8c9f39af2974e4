"""What the service asks of Pi OS, against stand-ins that behave as its sources say."""

import os
import subprocess
import sys
import threading
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from gpiozero.pins.local import LocalPiFactory

from edge_app.console import header, system
from edge_app.console.controls import StickState
from edge_app.errors import InputError
from edge_app.service import stick_watch
from edge_app.store import clock
from tests.clinic import Clinic
from tests.device import Device

SOC = "gpio-brcmstb@107d508500"


class Lgpio:
    """Stands under gpiozero's own driver. A chip with no label may not be opened."""

    error = LookupError

    def __init__(self, labels):
        self.labels, self.open = labels, []

    def gpiochip_open(self, number):
        if not self.labels.get(number):
            raise self.error("can not open gpiochip")
        self.open.append(number)
        return number

    def gpiochip_close(self, handle):
        self.open.remove(handle)

    def gpio_get_chip_info(self, handle):
        return [0, 54, f"gpiochip{handle}", self.labels[handle]]

    def __getattr__(self, constant):
        if not constant.isupper():
            raise AttributeError(constant)
        return constant


@pytest.mark.parametrize(
    ("labels", "chip"),
    [
        ({0: "pinctrl-bcm2711", 1: "raspberrypi-exp-gpio"}, 0),
        ({0: SOC, 1: SOC, 4: "pinctrl-rp1"}, 4),
        ({11: None, 12: SOC, 15: "pinctrl-rp1"}, 15),
    ],
)
def test_header_is_found_whatever_number_the_kernel_gave_it(tmp_path, monkeypatch, labels, chip):
    for number in labels:
        (tmp_path / f"gpiochip{number}").touch()
    monkeypatch.setattr(header, "DEVICES", tmp_path)
    monkeypatch.setattr(LocalPiFactory, "_get_revision", lambda self: 0xD04170)
    monkeypatch.setitem(sys.modules, "lgpio", lgpio := Lgpio(labels))
    sys.modules.pop("gpiozero.pins.lgpio", None)
    with header.header_pins():
        assert lgpio.open == [chip]
    assert lgpio.open == []


@pytest.fixture
def timedated(monkeypatch):
    """Bookworm's, which answers `set-ntp` before the NTP service has stopped."""
    state = SimpleNamespace(has_ntp=True, ntp=True, stopping=0, time=None, allowed=True)

    def run(words, **_options):
        verb, value = words[2:]
        if verb == "set-ntp" and state.has_ntp:
            state.ntp, state.stopping = value == "true", 3
        elif verb == "set-time" and state.allowed and not (state.ntp or state.stopping):
            state.time = value
        else:
            state.stopping = max(state.stopping - 1, 0)
            raise subprocess.CalledProcessError(1, words)

    monkeypatch.setattr(subprocess, "run", run)
    monkeypatch.setattr(system, "_PAUSE_S", 0)
    return state


@pytest.mark.parametrize("has_ntp", [True, False])
def test_clock_is_set_once_ntp_has_stopped_and_ntp_goes_on_saving_it(tmp_path, timedated, has_ntp):
    timedated.has_ntp = timedated.ntp = has_ntp
    store = Clinic(tmp_path).store
    system.set_clock(store, datetime(2027, 1, 2, 3, 4, tzinfo=UTC))
    assert (timedated.time, timedated.ntp) == ("2027-01-02 03:04:00 UTC", has_ntp)
    assert clock.is_trusted(store)


def test_clock_that_was_refused_leaves_ntp_on(tmp_path, timedated):
    timedated.allowed = False
    with pytest.raises(InputError, match="refused"):
        system.set_clock(Clinic(tmp_path).store, clock.now())
    assert timedated.ntp


def test_stick_in_another_format_is_reported_until_it_is_pulled(tmp_path, monkeypatch):
    monkeypatch.setattr(stick_watch, "UNUSABLE", links := tmp_path / "unusable")
    sticks = Device(tmp_path).sticks
    links.mkdir()
    (links / "sda1").symlink_to(os.devnull)
    sticks.poll()
    assert sticks.status.state is StickState.WRONG_FORMAT
    (links / "sda1").unlink()
    sticks.poll()
    assert sticks.status.state is StickState.ABSENT


def test_stick_is_enrolled_off_the_thread_that_feeds_the_watchdog(tmp_path, monkeypatch):
    clinic, writers = Clinic(tmp_path, source=str(tmp_path)), []
    (clinic.settings.sticks / "sda1").mkdir(parents=True)
    monkeypatch.setattr(
        stick_watch, "enrol", lambda *_: writers.append(threading.current_thread()) or 1
    )
    with clinic.running():
        clinic.controls.enrol_stick()
    assert writers == [threading.current_thread()]


def test_models_loaded_side_by_side_say_nothing_and_leave_the_log_alone():
    program = (
        "import sys; from concurrent.futures import ThreadPoolExecutor; import edge_app\n"
        "edge_app.Screener.load('lenet-lsvm')\n"
        "import os; os.dup2 = None\n"
        "list(ThreadPoolExecutor(2).map(edge_app.Screener.load, ['lenet-lsvm'] * 2))\n"
        "print('still heard', file=sys.stderr)"
    )
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert ended.stderr == "still heard\n"
