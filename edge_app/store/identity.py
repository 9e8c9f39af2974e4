"""What makes one device itself. A card that is cloned into another board becomes a new device."""

import secrets
from dataclasses import dataclass
from pathlib import Path

from edge_app.store.database import Store

BOARD_SERIAL = Path("/sys/firmware/devicetree/base/serial-number")
PREDECESSORS = "secret.predecessors"  # a clone must not take up the slides of a living device
_READABLE = "abcdefghjkmnpqrstuvwxyz23456789"  # no pairs that look alike in print


@dataclass(frozen=True)
class Identity:
    device: str
    """Twelve digits, so that a part of it can be typed on a keypad."""
    wifi_password: str

    @property
    def wifi_name(self) -> str:
        return f"papscreen-{self.device[:4]}"


def identity(store: Store) -> Identity:
    """Made on first use. On another board, every `secret.` value is forgotten and made anew."""
    board = BOARD_SERIAL.read_text().strip("\0\n") if BOARD_SERIAL.exists() else ""
    if store.get("secret.board") != board:
        with store.transaction():
            if store.get("secret.board") != board:
                _renew(store, board)
    return Identity(**store.get("secret.identity"))


def lineage(store: Store) -> list[str]:
    """The devices whose backups this one was restored from, oldest first, and then itself."""
    device = identity(store).device
    return [*(store.get(PREDECESSORS) or ()), device]


def forget_secrets(store: Store) -> None:
    store.query("DELETE FROM state WHERE key LIKE 'secret.%'")


def _renew(store: Store, board: str) -> None:
    forget_secrets(store)
    device = str(10**11 + secrets.randbelow(9 * 10**11))
    password = "".join(secrets.choice(_READABLE) for _ in range(14))
    store.put("secret.identity", {"device": device, "wifi_password": password})
    store.put("secret.board", board)
