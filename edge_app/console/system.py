"""The two things that the operator may ask of the operating system. A polkit rule allows them."""

import subprocess
from datetime import UTC, datetime

from edge_app.errors import InputError
from edge_app.store import clock
from edge_app.store.database import Store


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
    except subprocess.CalledProcessError as error:
        raise InputError(f"{program} refused: {error.stderr.strip()}") from error
    except (OSError, subprocess.TimeoutExpired) as error:
        raise InputError(f"{program} did not run: {error}") from error
