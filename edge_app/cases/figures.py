"""A month's figures. Each woman counts once, in the month of her first scan, by her state today."""

from collections.abc import Callable, Iterable, Sequence
from statistics import median

from edge_app.cases.case import load
from edge_app.cases.next_step import cytology_step
from edge_app.cases.steps import FOR_A_REVIEWER, Step
from edge_app.cases.worklist import Entry, entry_for
from edge_app.store.database import Store
from edge_app.store.history import Hpv, Kind
from edge_app.store.reviews import ABNORMAL

BANDS = {
    "under 30": range(30),
    "30-39": range(30, 40),
    "40-49": range(40, 50),
    "50+": range(50, 200),
}
NO_AGE, ALL_AGES = "unknown", "all"
DAYS = "median_days_to_result"

_SEEN = (Kind.COLPOSCOPY, Kind.TREATED, Kind.DECLINED, Kind.RETURNED)
_COUNTS: dict[str, Callable[[Entry], object]] = {
    "screened": lambda entry: True,
    "awaiting_result": lambda entry: _waits(entry),
    "unsatisfactory": lambda entry: (
        not entry.case.is_abnormal and cytology_step(entry.case) is Step.REPEAT
    ),
    "positive": lambda entry: entry.case.is_abnormal or entry.case.hpv == Hpv.TYPES_16_18,
    "informed": lambda entry: entry.next.informed or entry.case.events(*_SEEN),
    "treated": lambda entry: entry.case.events(Kind.TREATED),
    "lost": lambda entry: entry.next.ending and entry.next.ending.kind is Kind.LOST,
}
MEASURES = (*_COUNTS, DAYS)

Figures = dict[str, dict[str, float | None]]
"""By age band, and then by measure."""


def figures(entries: Sequence[Entry]) -> Figures:
    table: Figures = {}
    for band in (*BANDS, NO_AGE, ALL_AGES):
        women = [entry for entry in entries if band in (_band(entry.case.age), ALL_AGES)]
        days = [days for days in map(days_to_result, women) if days is not None]
        table[band] = {name: sum(map(bool, map(holds, women))) for name, holds in _COUNTS.items()}
        table[band][DAYS] = round(median(days), 1) if days else None
    return table


def days_to_result(entry: Entry) -> float | None:
    """From her first scan until the device knew the result. `None` unless its clock was set."""
    case = entry.case
    if _waits(entry):
        return None
    standing = [review for scan in case.scans for review in scan.standing]
    abnormal = [review for review in standing if review.finding in ABNORMAL]
    arrivals = [case.arrival(review) for review in abnormal or standing]
    times = [event.at for event in arrivals if event and event.clock_trusted]
    if len(times) < len(arrivals) or not all(scan.slide.clock_trusted for scan in case.scans):
        return None
    first, last = case.scans[0].slide, case.scans[-1].slide
    known = min(times) if abnormal else max([*times, last.finished_at or last.started_at])
    return (
        (known - first.started_at).total_seconds() / 86_400 if known >= first.started_at else None
    )


def month_of(entry: Entry) -> str:
    return f"{entry.case.scans[0].slide.started_at:%Y-%m}"


def months(store: Store) -> list[str]:
    """Those with slides, the newest first."""
    rows = store.query(
        "SELECT DISTINCT substr(started_at, 1, 7) FROM slides WHERE outcome IS NOT NULL"
    )
    return sorted((month for (month,) in rows), reverse=True)


def entries_in(store: Store, month: str) -> list[Entry]:
    rows = store.query(
        "SELECT DISTINCT code FROM slides WHERE substr(started_at, 1, 7) = ?",
        [month],
    )
    entries = filter(None, (entry_for(load(store, code)) for (code,) in rows))
    return [entry for entry in entries if entry.case.scans and month_of(entry) == month]


def undated(entries: Iterable[Entry]) -> int:
    """How many may belong to another month."""
    return sum(not entry.case.scans[0].slide.clock_trusted for entry in entries)


def _waits(entry: Entry) -> bool:
    return not entry.case.is_abnormal and cytology_step(entry.case) in FOR_A_REVIEWER


def _band(age: int | None) -> str:
    return next((name for name, years in BANDS.items() if age in years), NO_AGE)
