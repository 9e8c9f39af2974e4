"""The one file to send with a fault report.

It names what it holds, item by item, so that no slide, code, site, PIN or password can slip in.
The log is left out for the same reason.
"""

import json
import os
import platform
import sqlite3
from collections.abc import Iterable
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from edge_app.capture.profiles import profile_for
from edge_app.console.doctor import Check
from edge_app.console.guided import findings
from edge_app.errors import InputError
from edge_app.settings import Settings
from edge_app.store import clock
from edge_app.store.database import Store

NAME = "papscreen-fault-report.json"
_BOARD = Path("/sys/firmware/devicetree/base/model")
_PACKAGES = ("papscreen", "ai-edge-litert", "numpy", "opencv-python-headless")
_PACKAGES_OF_THE_PI = ("picamera2", "gpiozero", "lgpio")
_FOLDER = "(folder)"


def fault_report(store: Store, settings: Settings, checks: Iterable[Check]) -> bytes:
    """`checks` are the automatic ones. The guided test's are those that it last found."""
    is_path = settings.source not in ("picamera", "simulated") and settings.source[:4] != "usb:"
    private = [str(store.folder), *[settings.source] * is_path]

    def described(check: Check) -> dict[str, str]:
        detail = check.detail
        for path in sorted(private, key=len, reverse=True):
            detail = detail.replace(path, _FOLDER)
        return {"topic": check.topic, "level": check.level, "detail": detail}

    report = {
        "written_at": clock.now().isoformat(),
        "system": _system(),
        "versions": _versions(),
        "source": _FOLDER if is_path else settings.source,
        "pins": settings.pins.model_dump(),
        "calibration": _calibration(store, settings),
        "checks": [*map(described, checks)],
        "guided_test": [*map(described, findings(store))],
    }
    return json.dumps(report, indent=1, ensure_ascii=False).encode() + b"\n"


def _system() -> dict[str, object]:
    system: dict[str, object] = {"kernel": platform.platform(), "cores": os.cpu_count()}
    with suppress(OSError):
        system["release"] = platform.freedesktop_os_release()["PRETTY_NAME"]
    with suppress(OSError):
        system["board"] = _BOARD.read_text().strip("\0\n")
    return system


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version(), "sqlite": sqlite3.sqlite_version}
    for name in (*_PACKAGES, *_PACKAGES_OF_THE_PI):
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    return versions


def _calibration(store: Store, settings: Settings) -> dict[str, object] | None:
    with suppress(InputError):  # the checks say so
        if profile := profile_for(store.folder, settings.source):
            return profile.model_dump(mode="json", include={"um_per_px", "exposure"})
    return None
