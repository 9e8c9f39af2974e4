"""The list of cases, each with its one next step. It is an index, and decides nothing."""

from collections.abc import Iterable
from dataclasses import dataclass

from edge_app.cases.case import Case, load
from edge_app.cases.next_step import NextStep, cytology_step, next_step
from edge_app.cases.scan import Scan
from edge_app.cases.steps import FOR_A_REVIEWER, Step
from edge_app.field import NORMAL
from edge_app.store import clock, history, slides
from edge_app.store.database import Store
from edge_app.store.history import Kind
from edge_app.store.reviews import UNSATISFACTORY
from edge_app.table import unaccented

PAGE = 50
_BATCH = 100  # cases to a transaction, so that screening never waits long for the database

_OVERDUE = "(due_at < :now)"
_OPEN = f"(is_open OR {_OVERDUE})"
VIEWS = {
    "open": _OPEN,
    "recall": f"step IN ('{Step.RECALL}', '{Step.TREAT}')",
    "review": "awaits_review",
    "repeat": f"is_open AND step = '{Step.REPEAT}'",
    "tell": f"is_open AND step = '{Step.TELL}'",
    "retest": f"step = '{Step.RETEST}'",
    "informed": "informed",
    "unsent": f"code IN (SELECT code FROM slides WHERE {slides.NOT_COPIED})",
    "all": "1",
}
_URGENCY = " ".join(f"WHEN '{step}' THEN {place}" for place, step in enumerate(Step))
_BY_URGENCY = (
    f"NOT {_OPEN}, iif({_OPEN}, 0, -seq), informed OR NOT overturned, NOT {_OVERDUE},"
    f" CASE step {_URGENCY} END, informed, risk DESC, seq"
)
_BY_RISK = "risk DESC, seq"
_NEVER = "9999"


@dataclass(frozen=True)
class Entry:
    case: Case
    next: NextStep

    @property
    def step(self) -> Step:
        return self.next.step

    @property
    def overdue(self) -> bool:
        return self.next.due is not None and self.next.due < clock.now()

    @property
    def overturned(self) -> bool:
        return any(scan.is_overturned for scan in self.case.scans)

    @property
    def result(self) -> str | None:
        """Her cytology. An abnormal finding is one at once; another waits for all of her scans."""
        gravest, step = self.case.gravest, cytology_step(self.case)
        if gravest and self.case.is_abnormal:
            return gravest.finding
        found = {scan.result.finding for scan in self.case.scans if scan.result}
        wanted = {Step.TELL: NORMAL, Step.REPEAT: UNSATISFACTORY}.get(step) if step else None
        return wanted if wanted in found else None

    @property
    def to_review(self) -> list[Scan]:
        """Also behind a recall for HPV: her cells must still be read."""
        waiting = [scan for scan in self.case.scans if scan.step in FOR_A_REVIEWER]
        return waiting or list(self.case.scans[-1:] if self.step in FOR_A_REVIEWER else ())


def entry_for(case: Case) -> Entry | None:
    plan = next_step(case)
    return Entry(case, plan) if plan else None


def entry(store: Store, key: str) -> Entry | None:
    """By the UUID of any finished scan, or by `Case.key`."""
    slide = slides.find(store, key)
    found = slide if slide and slide.outcome else history.find(store, key)
    return entry_for(load(store, found.code)) if found else None


def scan_and_entry(store: Store, uuid: str) -> tuple[Scan, Entry]:
    """Raises `LookupError` unless this is a finished slide."""
    with store.transaction():  # its code must not be corrected halfway
        found = entry(store, uuid)
    if found is None or uuid not in found.case.uuids:
        raise LookupError(f"there is no finished slide {uuid}")
    return found.case.scans[found.case.uuids.index(uuid)], found


def by_uuid(cases: Iterable[Case]) -> dict[str, tuple[Scan, Entry]]:
    entries = filter(None, map(entry_for, cases))
    return {scan.slide.uuid: (scan, entry) for entry in entries for scan in entry.case.scans}


def page(store: Store, view: str = "open", search: str = "", number: int = 0) -> list[Entry]:
    """Overturned cases first, then overdue ones, then by urgency; closed ones last."""
    refresh(store)
    rows = store.query(
        f"SELECT code FROM worklist WHERE {VIEWS[view]} AND instr(known_as, :search) ORDER BY"
        f" iif(:search = '', 0, length(code)), {_BY_RISK if view == 'review' else _BY_URGENCY}"
        f" LIMIT {PAGE} OFFSET :first",
        {"now": clock.now().isoformat(), "search": unaccented(search), "first": number * PAGE},
    )
    return list(filter(None, (entry_for(load(store, row["code"])) for row in rows)))


def counts(store: Store) -> dict[str, int]:
    refresh(store)
    sums = ", ".join(f"count(*) FILTER (WHERE {condition})" for condition in VIEWS.values())
    (row,) = store.query(f"SELECT {sums} FROM worklist", {"now": clock.now().isoformat()})
    return dict(zip(VIEWS, row, strict=True))


def refresh(store: Store) -> None:
    """Derives the rows of all cases that have changed."""
    while store.query("SELECT 1 FROM stale LIMIT 1"):
        with store.transaction():
            for (code,) in store.query(f"SELECT DISTINCT code FROM stale LIMIT {_BATCH}"):
                store.query("DELETE FROM stale WHERE code = ?", [code])
                store.query("DELETE FROM worklist WHERE code = ?", [code])
                if found := entry_for(load(store, code)):
                    _enter(store, found)


def _enter(store: Store, found: Entry) -> None:
    case, plan = found.case, found.next
    # A mistyped code is still found: it may be the one on the woman's slip.
    codes = [case.code, *(event.code for event in case.events(Kind.CODE))]
    row = [
        case.code,
        plan.step,
        plan.due.isoformat() if plan.due else _NEVER,
        plan.is_open,
        bool(plan.informed),
        found.overturned,
        bool(found.to_review),
        max((scan.slide.risk or 0 for scan in found.to_review or case.scans), default=0),
        case.scans[-1].slide.seq if case.scans else 0,
        "\n".join(map(unaccented, codes)),
    ]
    store.query(f"INSERT INTO worklist VALUES ({', '.join('?' * len(row))})", row)
    for scan in case.scans:
        if scan.slide.wanted != scan.is_left_open:
            slides.set_wanted(store, scan.slide.uuid, scan.is_left_open)
