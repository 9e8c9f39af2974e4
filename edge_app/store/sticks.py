"""The USB sticks that may take slides from this device. Each carries a random token."""

import hashlib
from dataclasses import dataclass
from datetime import datetime

from edge_app.store import clock
from edge_app.store.database import Store


@dataclass(frozen=True)
class Stick:
    number: int
    """To be written on the stick, so that a lost one can be named."""
    enrolled_at: datetime
    revoked: bool


def enrol(store: Store, token: str) -> int:
    """Returns the stick's number. A revoked stick that turns up again gets its old one back."""
    store.query(
        "INSERT INTO sticks (token_sha256, enrolled_at) VALUES (?, ?)"
        " ON CONFLICT DO UPDATE SET revoked = 0",
        [_digest(token), clock.now().isoformat()],
    )
    return int(
        store.query("SELECT number FROM sticks WHERE token_sha256 = ?", [_digest(token)])[0][0]
    )


def revoke(store: Store, number: int) -> bool:
    """False if there is no such stick."""
    return bool(store.query("UPDATE sticks SET revoked = 1 WHERE number = ? RETURNING 1", [number]))


def is_enrolled(store: Store, token: str) -> bool:
    return bool(
        store.query("SELECT 1 FROM sticks WHERE token_sha256 = ? AND NOT revoked", [_digest(token)])
    )


def all_sticks(store: Store) -> list[Stick]:
    return [
        Stick(row["number"], datetime.fromisoformat(row["enrolled_at"]), bool(row["revoked"]))
        for row in store.query("SELECT * FROM sticks ORDER BY number")
    ]


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
