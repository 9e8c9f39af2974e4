"""The two things that the operator may ask of the operating system. A polkit rule allows them."""

import logging
import subprocess
from datetime import UTC, datetime

from edge_app.errors import InputError
from edge_app.messages import _
from edge_app.store import clock
from edge_app.store.database import Store

log = logging.getLogger(__name__)


def set_clock(store: Store, moment: datetime) -> None:
    """`moment` carries its time zone."""
    _run("timedatectl", "set-ntp", "false")  # timedated refuses to set a clock that NTP manages
    _run("timedatectl", "set-time", f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC")
    clock.confirm(store)


def power_off() -> None:
    _run("systemctl", "poweroff")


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
