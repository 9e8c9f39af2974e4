"""The time, and whether to believe it. Without a battery, a Pi wakes up at the time it stopped."""

import time
from datetime import UTC, datetime
from pathlib import Path

from edge_app.store.database import Store

SYNCHRONISED = Path("/run/systemd/timesync/synchronized")
HARDWARE_CLOCK = Path("/sys/class/rtc/rtc0/since_epoch")
_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
_TOLERANCE_S = 120


def now() -> datetime:
    return datetime.fromtimestamp(int(time.time()), UTC)


def boot_id() -> str:
    return _BOOT_ID.read_text().strip() if _BOOT_ID.exists() else ""


def confirm(store: Store) -> None:
    """Notes that the operator has just set the clock."""
    store.put("secret.clock", {"boot_id": boot_id(), "booted_at": _booted_at()})


def is_trusted(store: Store) -> bool:
    """True if the clock was set and has run since, with no jump."""
    confirmed = store.get("secret.clock")
    if confirmed and confirmed["boot_id"] == boot_id():
        return bool(abs(confirmed["booted_at"] - _booted_at()) < _TOLERANCE_S)
    latest = store.query(
        "SELECT started_at FROM slides WHERE clock_trusted ORDER BY seq DESC LIMIT 1"
    )
    if latest and now() < datetime.fromisoformat(latest[0]["started_at"]):
        return False
    return SYNCHRONISED.exists() or (confirmed is not None and _hardware_clock_agrees())


def _booted_at() -> float:
    return time.time() - time.monotonic()


def _hardware_clock_agrees() -> bool:
    try:
        return abs(int(HARDWARE_CLOCK.read_text()) - time.time()) < _TOLERANCE_S
    except OSError:  # there is none, or it lost its time
        return False
