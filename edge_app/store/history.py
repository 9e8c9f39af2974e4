"""All that happened in each woman's case. Events are added, and never changed or deleted."""

import secrets
from collections.abc import Iterable
from datetime import date
from enum import StrEnum
from typing import Self

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, model_validator

from edge_app.store import clock
from edge_app.store.database import Store

_FLOOR = "history.floor"
_ROOM = 10**6  # more events than a device makes between two backups


class Kind(StrEnum):
    """Each with what `Event.value` holds."""

    REVIEWED = "reviewed"
    """Nothing: the event's id is the identity of the review that arrived."""
    CODE = "code"
    """The corrected code."""
    AGE = "age"
    """In years."""
    HPV = "hpv"
    """An `Hpv`."""
    INFORMED = "informed"
    """The step that she was told."""
    COLPOSCOPY = "colposcopy"
    """A `Histology`."""
    TREATED = "treated"
    DECLINED = "declined"
    LOST = "lost"
    RETURNED = "returned"
    UNDONE = "undone"
    """The id of an event that was entered by mistake."""


class Hpv(StrEnum):
    TYPES_16_18 = "16/18"
    OTHER = "other"
    NEGATIVE = "negative"


class Histology(StrEnum):
    AWAITED = "awaited"
    NO_BIOPSY = "no-biopsy"
    NORMAL = "normal"
    CIN1 = "CIN1"
    CIN2 = "CIN2"
    CIN3 = "CIN3"
    AIS = "AIS"
    CANCER = "cancer"


class Event(BaseModel):
    model_config = ConfigDict(frozen=True)

    id: str
    number: int = Field(ge=0, lt=2**53)
    """Gives the order, as the clock can step backwards."""
    kind: Kind
    code: str
    value: str = ""
    slides: tuple[str, ...] = ()
    """The scans that had this code then; first the one it is about. None for an imported value."""
    grounds: tuple[str, ...] = ()
    """Those of the step that it answered. A step with further grounds needs a new answer."""
    at: AwareDatetime
    clock_trusted: bool = False
    day: date | None = None
    """When a visit took place, as opposed to when it was entered."""
    months: int | None = Field(None, ge=1, le=120)
    """With an HPV result: the interval until a retest, as the settings gave it then."""
    by: str = ""

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        """Events also come from sticks, where files rot."""
        words = {Kind.HPV: Hpv, Kind.COLPOSCOPY: Histology}.get(self.kind)
        if words:
            words(self.value)
        if self.kind is Kind.AGE:
            int(self.value)
        if self.kind is Kind.CODE and not self.slides:
            raise ValueError("a correction names its slide")
        return self


def record(store: Store, kind: Kind, code: str, **details: object) -> None:
    """Adds an event that happens now."""
    with store.transaction():
        now = {"at": clock.now(), "clock_trusted": clock.is_trusted(store)}
        new = {"id": secrets.token_hex(8), "number": _last_number(store) + 1}
        add(store, [Event.model_validate({"kind": kind, "code": code} | now | new | details)])


def add(store: Store, events: Iterable[Event]) -> None:
    """Those that are here already stay as they are."""
    with store.transaction():
        for event in events:
            store.query(
                "INSERT OR IGNORE INTO history (event) VALUES (?)",
                [event.model_dump_json(exclude_defaults=True)],
            )


def leave_room(store: Store) -> None:
    """After a restore: new events must follow those that sticks have yet to bring back."""
    by_the_clock = int(clock.now().timestamp()) * 1000  # for a backup that is restored twice
    store.put(_FLOOR, max(_last_number(store) + _ROOM, by_the_clock))


def is_since_restore(store: Store, event: Event) -> bool:
    return bool(event.number > (store.get(_FLOOR) or 0))


def near(store: Store, code: str) -> list[Event]:
    """Those entered under this code, or about a slide that has it now."""
    slides = "SELECT uuid FROM slides WHERE code = ?1"
    return _select(store, f"WHERE code = ?1 OR slide IN ({slides})", code)


def find(store: Store, event_id: str) -> Event | None:
    return next(iter(_select(store, "WHERE id = ?", event_id)), None)


def everything(store: Store) -> list[Event]:
    return _select(store, "ORDER BY rowid")


def length(store: Store) -> int:
    """Grows with every change to any case."""
    return int(store.query("SELECT coalesce(max(rowid), 0) FROM history")[0][0])


def _last_number(store: Store) -> int:
    (last,) = store.query("SELECT max(number) FROM history")[0]
    return int(max(last or 0, store.get(_FLOOR) or 0))


def _select(store: Store, clause: str, *parameters: str) -> list[Event]:
    rows = store.query(f"SELECT event FROM history {clause}", parameters)
    return [Event.model_validate_json(row["event"]) for row in rows]
