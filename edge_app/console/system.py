"""The two things that the operator may ask of the operating system. A polkit rule allows them."""

import logging
import subprocess
import time
from contextlib import suppress
from datetime import UTC, datetime

from edge_app.errors import InputError
from edge_app.messages import _
from edge_app.store import clock
from edge_app.store.database import Store

log = logging.getLogger(__name__)

_TRIES, _PAUSE_S = 10, 0.5


def set_clock(store: Store, moment: datetime) -> None:
    """`moment` carries its time zone.

    timedated refuses to set a clock that NTP manages. NTP is turned on again afterwards, even with
    no network, because its service is what keeps the time over a restart.
    """
    _use_ntp("false")
    try:
        _set_time(moment.astimezone(UTC))
    finally:
        _use_ntp("true")
    clock.confirm(store)


def power_off() -> None:
    _run("systemctl", "poweroff")


def _use_ntp(switch: str) -> None:
    with suppress(InputError):  # a system with no NTP service refuses both
        _run("timedatectl", "set-ntp", switch)


def _set_time(utc: datetime) -> None:
    """It is refused until the NTP service has stopped, for which Bookworm does not wait."""
    words = ("timedatectl", "set-time", f"{utc:%Y-%m-%d %H:%M:%S} UTC")
    for _try in range(_TRIES - 1):
        with suppress(InputError):
            return _run(*words)
        time.sleep(_PAUSE_S)
    return _run(*words)


def _run(program: str, *arguments: str) -> None:
    try:
        subprocess.run(
            [program, "--no-ask-password", *arguments],
            check=True,
            capture_output=True,
            text=True,
            timeout=15,
        )
    except (OSError, subprocess.SubprocessError) as error:
        log.warning("%s: %s", program, getattr(error, "stderr", None) or error)
        raise InputError(_("The operating system refused. The device’s log says why.")) from error
