"""The list that gets each result back to the woman, and all that changes it."""

import sqlite3
import unicodedata
from dataclasses import dataclass
from datetime import datetime, timedelta

from edge_app.cases.follow_up import TO_TELL_HER, Step, deciding, is_overturned, next_steps
from edge_app.store import clock, reviews, slides
from edge_app.store.database import Store
from edge_app.store.reviews import ABNORMAL, Review
from edge_app.store.slides import SlideRecord

PAGE = 50
DAYS_ALLOWED = {
    Step.RECALL: 7,
    Step.REVIEW: 14,
    Step.GLASS: 28,
    Step.REPEAT: 28,
    Step.TELL: 28,
    Step.OTHER_SCAN: 0,
}

_OPEN = f"(informed_at IS NULL AND step != '{Step.OTHER_SCAN}')"
VIEWS = {
    "open": _OPEN,
    "review": f"{_OPEN} AND step IN ('{Step.REVIEW}', '{Step.GLASS}')",
    "recall": f"{_OPEN} AND step = '{Step.RECALL}'",
    "repeat": f"{_OPEN} AND step = '{Step.REPEAT}'",
    "tell": f"{_OPEN} AND step = '{Step.TELL}'",
    "informed": "informed_at IS NOT NULL",
    "all": "1",
}
_URGENCY = " ".join(f"WHEN '{step}' THEN {place}" for place, step in enumerate(Step))


@dataclass(frozen=True)
class Entry:
    slide: SlideRecord
    step: Step
    overturned: bool
    """The machine found nothing suspicious, and a reviewer did."""
    overdue: bool
    informed_at: datetime | None


def page(store: Store, view: str = "open", search: str = "", number: int = 0) -> list[Entry]:
    """Overturned slides first, then overdue ones, then by urgency; closed ones last."""
    enter_new_slides(store)
    exact_first = "iif(?2 = '', 0, length(code))"
    return _entries(
        store,
        f"{VIEWS[view]} AND instr(known_as, ?2)"
        f" ORDER BY {exact_first}, NOT {_OPEN}, iif({_OPEN}, 0, -seq), NOT overturned, NOT overdue,"
        f" CASE step {_URGENCY} END, risk DESC, seq LIMIT {PAGE} OFFSET ?3",
        _plain(search),
        number * PAGE,
    )


def counts(store: Store) -> dict[str, int]:
    enter_new_slides(store)
    sums = ", ".join(f"count(*) FILTER (WHERE {condition})" for condition in VIEWS.values())
    return dict(zip(VIEWS, store.query(f"SELECT {sums} FROM worklist")[0], strict=True))


def entry(store: Store, uuid: str) -> Entry | None:
    enter_new_slides(store)
    return next(iter(_entries(store, "uuid = ?2", uuid)), None)


def file_review(store: Store, slide: SlideRecord, review: Review) -> None:
    """A new step or a new abnormal finding reopens the slide, even if the woman was informed."""
    with store.transaction():
        enter_new_slides(store)
        before = deciding(reviews.of_slide(store, slide.uuid))
        if reviews.add(store, slide, review):
            _refresh(store, slide.code)
            is_news = review.finding in ABNORMAL and before and before.finding != review.finding
            if is_news and review == deciding(reviews.of_slide(store, slide.uuid)):
                _reopen(store, slide)


def set_informed(store: Store, slide: SlideRecord, told: Step, informed: bool = True) -> bool:
    """False if what she was `told` is no longer the next step."""
    return told in TO_TELL_HER and bool(
        store.query(
            "UPDATE worklist SET informed_at = ? WHERE slide_seq = ? AND step = ? RETURNING 1",
            [clock.now().isoformat() if informed else None, slide.seq, told],
        )
    )


def correct_code(store: Store, slide: SlideRecord, code: str, corrected_by: str) -> None:
    """`code` has passed `codes.checked`. The slide is exported, and its woman informed, anew."""
    with store.transaction():
        enter_new_slides(store)
        store.query(
            "INSERT INTO code_corrections (slide, old_code, new_code, corrected_by, corrected_at)"
            " VALUES (?, ?, ?, ?, ?)",
            [slide.uuid, slide.code, code, corrected_by, clock.now().isoformat()],
        )
        slides.change_code(store, slide, code)
        # The mistyped code is still found: it may be the one on the woman's slip.
        store.query(
            "UPDATE worklist SET known_as = known_as || char(10) || ? WHERE slide_seq = ?",
            [_plain(code), slide.seq],
        )
        _reopen(store, slide)
        _refresh(store, slide.code)
        _refresh(store, code)


def corrections(store: Store, uuid: str) -> list[sqlite3.Row]:
    return store.query("SELECT * FROM code_corrections WHERE slide = ? ORDER BY number", [uuid])


def enter_new_slides(store: Store) -> None:
    """Slides finish in the order of `seq`, and the loop need not know of this list."""
    new = (
        "SELECT DISTINCT +code FROM slides WHERE +outcome IS NOT NULL"
        " AND seq > (SELECT coalesce(max(slide_seq), 0) FROM worklist)"
    )
    if store.query(f"{new} LIMIT 1"):
        with store.transaction():
            for (code,) in store.query(new):
                _refresh(store, code)


def _entries(store: Store, condition: str, *parameters: object) -> list[Entry]:
    rows = store.query(
        f"SELECT worklist.*, {_OPEN} AND due_at < ?1 AS overdue"
        f" FROM worklist JOIN slides ON seq = slide_seq WHERE {condition}",
        [clock.now().isoformat(), *parameters],
    )
    return [
        Entry(
            slides.select(store, "WHERE seq = ?", [row["slide_seq"]])[0],
            Step(row["step"]),
            bool(row["overturned"]),
            bool(row["overdue"]),
            row["informed_at"] and datetime.fromisoformat(row["informed_at"]),
        )
        for row in rows
    ]


def _plain(code: str) -> str:
    """Without letter case or accents, which are hard to type on a phone."""
    letters = unicodedata.normalize("NFKD", code.strip().casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def _reopen(store: Store, slide: SlideRecord) -> None:
    store.query("UPDATE worklist SET informed_at = NULL WHERE slide_seq = ?", [slide.seq])


def _refresh(store: Store, code: str) -> None:
    finished = [slide for slide in slides.with_code(store, code) if slide.outcome]
    scans = [(slide, deciding(reviews.of_slide(store, slide.uuid))) for slide in finished]
    for (slide, review), step in zip(scans, next_steps(scans), strict=True):
        allowed = timedelta(days=DAYS_ALLOWED[step])
        due_first = (slide.finished_at or slide.started_at) + allowed
        store.query(
            "INSERT INTO worklist VALUES (?1, ?2, ?3, ?4, NULL, ?6) ON CONFLICT DO UPDATE"
            " SET step = ?2, overturned = ?3, due_at = ?5, informed_at = NULL WHERE step != ?2",
            [
                slide.seq,
                step,
                is_overturned(slide, review),
                due_first.isoformat(),
                (clock.now() + allowed).isoformat(),
                _plain(slide.code),
            ],
        )
