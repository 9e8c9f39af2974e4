"""The device's PIN, and the browsers that have given it.

Every interval is on the monotonic clock, because the operator can set the other one.
"""

import math
import secrets
import threading
import time
from collections.abc import Callable

from edge_app.store.database import Store
from edge_app.store.identity import identity

_KEY = "secret.pin"
_DIGITS = 6
_FREE_TRIES = 5
_FIRST_WAIT_S = 30
_LONGEST_WAIT_S = 900  # about 100 guesses a day, at a million PINs
_RESET_WINDOW_S = 300
_SESSION_S = 12 * 3600


class Pin:
    """May be shared between threads. Wrong tries count for the device, not for each phone."""

    def __init__(self, store: Store, now: Callable[[], float] = time.monotonic) -> None:
        self._store = store
        self._now = now
        self._lock = threading.Lock()
        self._wrong_tries = 0
        self._locked_until = self._reset_until = -math.inf
        self._sessions: dict[str, float] = {}

    @property
    def value(self) -> str:
        """Made on first use. It is kept readable, so that the card can be printed again."""
        identity(self._store)  # a cloned card forgets its PIN
        with self._store.transaction():
            return str(self._store.get(_KEY) or self._renew())

    @property
    def wait_s(self) -> int:
        """How long until the next try is heard."""
        return math.ceil(max(0, self._locked_until - self._now()))

    def sign_in(self, typed: str) -> str | None:
        """A session's token, or `None` if the PIN is wrong or came too soon after wrong ones."""
        with self._lock:
            if self.wait_s:
                return None
            if not secrets.compare_digest("".join(typed.split()).encode(), self.value.encode()):
                self._wrong_tries += 1
                if self._wrong_tries >= _FREE_TRIES:
                    wait_s = _FIRST_WAIT_S * 2 ** (self._wrong_tries - _FREE_TRIES)
                    self._locked_until = self._now() + min(wait_s, _LONGEST_WAIT_S)
                return None
            self._wrong_tries = 0
            token = secrets.token_urlsafe()
            self._sessions[token] = self._now() + _SESSION_S
            return token

    def admits(self, token: str) -> bool:
        return self._now() < self._sessions.get(token, -math.inf)

    def sign_out(self, token: str) -> None:
        self._sessions.pop(token, None)

    def allow_reset(self) -> None:
        """For the button: holding it proves that the operator stands at the device."""
        self._reset_until = self._now() + _RESET_WINDOW_S

    @property
    def may_reset(self) -> bool:
        return self._now() < self._reset_until

    def reset(self) -> str | None:
        """A new PIN, once per `allow_reset`. Every browser must sign in again."""
        with self._lock:
            if not self.may_reset:
                return None
            self._locked_until = self._reset_until = -math.inf
            self._wrong_tries = 0
            self._sessions.clear()
            return self._renew()

    def _renew(self) -> str:
        pin = f"{secrets.randbelow(10**_DIGITS):0{_DIGITS}}"
        self._store.put(_KEY, pin)
        return pin
