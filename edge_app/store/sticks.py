"""The USB sticks that may take slides from this device. Each carries a random token."""

from dataclasses import dataclass
from datetime import datetime

from edge_app.store import clock, files
from edge_app.store.database import Store


@dataclass(frozen=True)
class Stick:
    number: int
    """To be written on the stick, so that a lost one can be named."""
    enrolled_at: datetime
    revoked: bool
    in_doubt: bool
    """It was enrolled before a restore, and may have been revoked after the backup was made."""

    @property
    def in_use(self) -> bool:
        return not (self.revoked or self.in_doubt)


def enrol(store: Store, token: str) -> int:
    """Returns the stick's number. A revoked stick that turns up again gets its old one back."""
    if known := find(store, token):
        store.query("UPDATE sticks SET revoked = 0, in_doubt = 0 WHERE number = ?", [known.number])
        return known.number
    (added,) = store.query(
        "INSERT INTO sticks (token_sha256, enrolled_at) VALUES (?, ?) RETURNING number",
        [_digest(token), clock.now().isoformat()],
    )
    return int(added["number"])


def revoke(store: Store, number: int) -> bool:
    """False if there is no such stick."""
    return bool(store.query("UPDATE sticks SET revoked = 1 WHERE number = ? RETURNING 1", [number]))


def doubt_all(store: Store) -> None:
    """Each gets nothing until it is enrolled again."""
    store.query("UPDATE sticks SET in_doubt = NOT revoked")


def any_in_doubt(store: Store) -> bool:
    return any(stick.in_doubt and not stick.revoked for stick in all_sticks(store))


def find(store: Store, token: str) -> Stick | None:
    return next(iter(_select(store, "WHERE token_sha256 = ?", _digest(token))), None)


def all_sticks(store: Store) -> list[Stick]:
    return _select(store, "ORDER BY number")


def _select(store: Store, clause: str, *parameters: str) -> list[Stick]:
    return [
        Stick(
            row["number"],
            datetime.fromisoformat(row["enrolled_at"]),
            bool(row["revoked"]),
            bool(row["in_doubt"]),
        )
        for row in store.query(f"SELECT * FROM sticks {clause}", parameters)
    ]


def _digest(token: str) -> str:
    return files.sha256(token.encode())
