"""Reads slide codes from USB barcode scanners and keypads, which both act as US keyboards."""

import fcntl
import logging
import os
import select
import struct
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from threading import Event

log = logging.getLogger(__name__)

# From linux/input.h. The evdev package would do this, but needs a compiler to install.
EVENT = struct.Struct("llHHi")
_KEY_EVENT, _RELEASED, _PRESSED = 1, 0, 1
_OVERRUN, _NO_KEY = (0, 3), 0  # the kernel has dropped keys, so the code is spoilt
_GRAB = 0x40044590
_ESCAPE, _BACKSPACE, _F1 = 1, 14, 59
_SHIFTS, _ENDS, _LOCKS = {42, 54}, {15, 28, 96}, {58, 69}
_ROWS = {
    2: ("1234567890-=", "!@#$%^&*()_+"),
    16: ("qwertyuiop[]", "QWERTYUIOP{}"),
    30: ("asdfghjkl;'`", 'ASDFGHJKL:"~'),
    43: ("\\zxcvbnm,./", "|ZXCVBNM<>?"),
    55: ("*", "*"),
    57: (" ", " "),
    71: ("789-456+1230.",) * 2,
    98: ("/", "/"),
}
KEYS = {
    first + offset: pair
    for first, row in _ROWS.items()
    for offset, pair in enumerate(zip(*row, strict=True))
}
_FORGET_AFTER_S = 15
# Many scanners send no Enter. Their keys come faster than fingers can type, and then stop.
_BURST_KEYS, _BURST_GAP_S, _SILENCE_S = 4, 0.06, 0.5


class Typing:
    """Gathers one keyboard's keys into codes."""

    def __init__(self) -> None:
        self._text = ""
        self._shift = False
        self._last_key_s = 0.0
        self._is_burst = False

    def key(self, key: int, action: int, now_s: float) -> str | None:
        """The code, when this key ends one."""
        if key in _SHIFTS:
            self._shift = action != _RELEASED
        if action != _PRESSED or key in _SHIFTS | _LOCKS:
            return None
        gap_s, self._last_key_s = abs(now_s - self._last_key_s), now_s
        scanned = self.silence() if gap_s >= _SILENCE_S else None
        text = self._text if gap_s < _FORGET_AFTER_S else ""
        self._is_burst = not text or (self._is_burst and gap_s <= _BURST_GAP_S)
        if key in _ENDS or key == _ESCAPE:
            self._text = ""
            return text if text and key != _ESCAPE else scanned
        # An unknown key spoils the code. Leaving it out could make another woman's code.
        typed = KEYS.get(key, "\0\0")[self._shift]
        self._text = text[:-1] if key == _BACKSPACE else text[-200:] + typed
        return scanned

    def silence(self) -> str | None:
        """The code, if a scanner has sent one with nothing to end it."""
        if not self._is_burst or len(self._text) < _BURST_KEYS:
            return None
        code, self._text = self._text, ""
        return code


def listen(folder: Path, on_code: Callable[[str], None], stop: Event) -> None:
    """Follows every keyboard that is or gets plugged in, until `stop`."""
    seen: set[tuple[Path, int]] = set()
    keyboards: dict[int, Typing] = {}
    while not stop.is_set():
        present = set(_plugged_in(folder))
        keyboards |= {fd: Typing() for path, _ in present - seen if (fd := _open(path)) is not None}
        seen = present
        ready = select.select(list(keyboards), [], [], _SILENCE_S)[0]
        if not ready:
            for code in filter(None, map(Typing.silence, keyboards.values())):
                on_code(code)
        for descriptor in ready:
            if not _read(descriptor, keyboards[descriptor], on_code):
                del keyboards[descriptor]
                os.close(descriptor)
    for descriptor in keyboards:
        os.close(descriptor)


def _plugged_in(folder: Path) -> Iterator[tuple[Path, int]]:
    """With its inode, which tells a keyboard that was pulled and put back between two looks."""
    for path in folder.glob("*-event-kbd"):
        with suppress(OSError):
            yield path, path.stat().st_ino


def _open(path: Path) -> int | None:
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    except OSError as error:
        log.warning("cannot read the scanner %s: %s", path.name, error.strerror)
        return None
    with suppress(OSError):
        fcntl.ioctl(descriptor, _GRAB, 1)  # or the codes are typed at the login prompt as well
    log.info("taking codes from %s", path.name)
    return descriptor


def _read(descriptor: int, typing: Typing, on_code: Callable[[str], None]) -> bool:
    """False once the keyboard is unplugged, or F1 gives it back to the login prompt."""
    try:
        data = os.read(descriptor, 64 * EVENT.size)
    except OSError:
        return False
    for seconds, microseconds, kind, key, action in EVENT.iter_unpack(data):
        at_s = seconds + microseconds / 1e6  # the kernel's, as keys may be read long after
        if (kind, key) == (_KEY_EVENT, _F1):
            return False
        if (kind, key) == _OVERRUN:
            kind, key, action = _KEY_EVENT, _NO_KEY, _PRESSED
        if kind == _KEY_EVENT and (code := typing.key(key, action, at_s)):
            on_code(code)
    return bool(data)
