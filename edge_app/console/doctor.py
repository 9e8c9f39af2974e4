"""Checks what a device needs in order to be trusted, for the page and for `papscreen doctor`."""

import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Literal

from edge_app.capture.calibrating import warnings_for
from edge_app.capture.profiles import profile_for
from edge_app.console.controls import State, Status
from edge_app.errors import InputError
from edge_app.messages import _
from edge_app.screener import Screener
from edge_app.settings import Settings
from edge_app.stick.updates import Models
from edge_app.store import clock
from edge_app.store.database import Store

THERMAL = Path("/sys/class/thermal/thermal_zone0/temp")
_HOT_C = 80  # where a Pi starts to slow down
_UNDERVOLTAGE_NOW, _UNDERVOLTAGE_EARLIER = 1 << 0, 1 << 16

Level = Literal["ok", "warning", "fault", "skipped"]
Verdict = tuple[Level, str]


class Topic(StrEnum):
    CAMERA = "camera"
    CALIBRATION = "calibration"
    BUNDLE = "bundle"
    DATABASE = "database"
    DISK = "disk"
    CLOCK = "clock"
    TEMPERATURE = "temperature"
    POWER = "power"


@dataclass(frozen=True)
class Check:
    topic: str
    """A `Topic`, or a part of the guided test."""
    level: Level
    detail: str


def examine(store: Store, settings: Settings, status: Status) -> list[Check]:
    """The camera has one user at a time, so `status` speaks for it."""
    probes: dict[Topic, Callable[[], Verdict]] = {
        Topic.CAMERA: lambda: _camera(status),
        Topic.CALIBRATION: lambda: _calibration(store, settings),
        Topic.BUNDLE: lambda: _bundle(store),
        Topic.DATABASE: lambda: _database(store),
        Topic.DISK: lambda: _disk(store, settings),
        Topic.CLOCK: lambda: _clock(store),
        Topic.TEMPERATURE: _temperature,
        Topic.POWER: _power,
    }
    checks = []
    for topic, probe in probes.items():
        try:
            checks.append(Check(topic, *probe()))
        except InputError as error:
            checks.append(Check(topic, "fault", str(error)))
    return checks


def _camera(status: Status) -> Verdict:
    if status.state is State.NO_CAMERA:
        return "fault", status.detail
    if status.state is State.STARTING:
        return "warning", _("no picture has arrived yet")
    return "ok", _("pictures are arriving")


def _calibration(store: Store, settings: Settings) -> Verdict:
    profile = profile_for(store.folder, settings.source)
    if profile is None:
        return "fault", _("no scale is set; calibrate first")
    scale = _(
        "%(objective)s, %(scale).3g µm per pixel",
        objective=profile.objective,
        scale=profile.um_per_px,
    )
    if warnings := warnings_for(profile.exposure):
        return "warning", _("%(first)s; %(second)s", first=scale, second=warnings[0])
    if profile.flat is None:
        return "warning", _("%(scale)s; no empty view was taken", scale=scale)
    return "ok", scale


def _bundle(store: Store) -> Verdict:
    try:
        name = Screener.load(Models(store).current).bundle.identity
    except InputError as error:
        return "fault", _("it does not work as a model (%(cause)s)", cause=error)
    return "ok", _("%(model)s passed its self-test", model=name)


def _database(store: Store) -> Verdict:
    store.check()
    ((total, waiting),) = store.query(
        "SELECT count(*), count(*) - total(acknowledged) FROM slides WHERE outcome IS NOT NULL"
    )
    return "ok", _("%(total)s slides, %(count)s without a receipt", total=total, count=int(waiting))


def _disk(store: Store, settings: Settings) -> Verdict:
    free_mb = shutil.disk_usage(store.folder).free // 10**6
    can_purge = store.query(
        "SELECT 1 FROM slides WHERE acknowledged AND NOT purged AND NOT wanted LIMIT 1"
    )
    if can_purge or free_mb >= 2 * settings.reserve_mb:
        return "ok", _("%(size)s MB free", size=free_mb)
    level: Level = "fault" if free_mb < settings.reserve_mb else "warning"
    return level, _("%(size)s MB free; receipts on a stick make room", size=free_mb)


def _clock(store: Store) -> Verdict:
    shown = f"{clock.now():%Y-%m-%d %H:%M}"
    if clock.is_trusted(store):
        return "ok", _("%(time)s UTC", time=shown)
    return "warning", _("%(time)s UTC; not confirmed", time=shown)


def _temperature() -> Verdict:
    try:
        celsius = int(THERMAL.read_text()) / 1000
    except OSError:
        return "warning", _("no sensor was found")
    if celsius >= _HOT_C:
        return "warning", _(
            "%(degrees)s °C slows the board down; give it air", degrees=round(celsius)
        )
    return "ok", _("%(degrees)s °C", degrees=round(celsius))


def _power() -> Verdict:
    try:
        answer = subprocess.check_output(["vcgencmd", "get_throttled"], text=True, timeout=5)
        flags = int(answer.partition("=")[2], 16)
    except (OSError, ValueError, subprocess.SubprocessError):
        return "warning", _("the supply cannot be measured on this board")
    if flags & _UNDERVOLTAGE_NOW:
        return "fault", _("undervoltage; use the official power supply")
    if flags & _UNDERVOLTAGE_EARLIER:
        return "warning", _("there was undervoltage since the last start")
    return "ok", _("no undervoltage since the last start")
