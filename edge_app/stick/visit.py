"""What a stick took and brought while it was plugged in."""

from dataclasses import dataclass, field
from typing import Any

from edge_app.store import clock
from edge_app.store.database import Store

_LAST = "stick.last_visit"


@dataclass
class Visit:
    copied: set[str] = field(default_factory=set)
    """The UUIDs of the slides that were written anew."""
    reviews: int = 0
    receipts: int = 0
    recovered: int = 0
    """Slides that are newer than the backup which this device was restored from."""
    verified: set[str] = field(default_factory=set)
    """The UUIDs of the slides that were read back, and need not be again."""
    history_length: int | None = None
    """The stick is out of date once the device's history is longer."""

    def keep(self, store: Store, number: int) -> None:
        counts = {name: getattr(self, name) for name in ("reviews", "receipts", "recovered")}
        when = {"number": number, "at": clock.now().isoformat()}
        store.put(_LAST, when | counts | {"copied": len(self.copied)})


def last_visit(store: Store) -> dict[str, Any] | None:
    """The counts of a `Visit`, with the stick's `number` and the time."""
    return store.get(_LAST) or None
