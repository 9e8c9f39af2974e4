"""All that changes a case. Each action adds to its history, and takes nothing away."""

import re
from datetime import date

from edge_app.cases.case import Case, load
from edge_app.cases.next_step import NextStep, next_step
from edge_app.cases.steps import TO_TELL_HER, Step
from edge_app.errors import InputError
from edge_app.messages import _
from edge_app.store import clock, history, reviews, slides
from edge_app.store.database import Store
from edge_app.store.history import Event, Histology, Hpv, Kind
from edge_app.store.reviews import Review
from edge_app.store.slides import SlideRecord

MIN_AGE, MAX_AGE = 10, 110
_AFTER_A_RECALL = (Kind.COLPOSCOPY, Kind.TREATED, Kind.DECLINED, Kind.LOST)
VISITS_AT = {
    Step.RECALL: _AFTER_A_RECALL,
    Step.TREAT: _AFTER_A_RECALL,
    Step.CLOSED: _AFTER_A_RECALL,  # a woman who was lost may turn up, and histology comes late
    Step.RETEST: (Kind.RETURNED, Kind.DECLINED, Kind.LOST),
}


def file_review(store: Store, slide: SlideRecord, review: Review) -> bool:
    """False if it was here already."""
    with store.transaction():
        if not reviews.add(store, slide, review):
            return False
        others = (scan.uuid for scan in slides.with_code(store, slide.code) if scan.outcome)
        uuids = tuple(dict.fromkeys([slide.uuid, *others]))
        history.record(store, Kind.REVIEWED, slide.code, id=review.identity, slides=uuids)
    return True


def correct_code(store: Store, slide: SlideRecord, code: str, corrected_by: str) -> None:
    """`code` has passed `codes.checked`. The slide is exported, and its woman informed, anew."""
    with store.transaction():
        history.record(
            store, Kind.CODE, slide.code, value=code, slides=[slide.uuid], by=corrected_by
        )
        slides.change_code(store, slide, code)


def inform(store: Store, code: str, shown: str) -> None:
    """`shown` is the `fingerprint` of the step that the operator saw."""
    with store.transaction():
        case, plan = _still(store, code, shown)
        if plan.step in TO_TELL_HER and not plan.informed:
            _answer(store, case, plan, Kind.INFORMED, value=plan.step)


def add_visit(
    store: Store, code: str, shown: str, kind: Kind, day: date, histology: Histology | None = None
) -> None:
    with store.transaction():
        value = histology if kind is Kind.COLPOSCOPY else ""
        held = load(store, code)
        last = [(event.kind, event.value, event.day, event.slides) for event in held.history[-1:]]
        if last == [(kind, value, day, held.uuids)]:
            return  # a double tap
        case, plan = _still(store, code, shown)
        if kind not in VISITS_AT.get(plan.step, ()):
            raise InputError(_("Choose what happened, and on which day."))
        if kind is Kind.COLPOSCOPY and not histology:
            raise InputError(_("Give the histology, or say that it is awaited."))
        _check_day(store, case, day)
        _answer(store, case, plan, kind, value=value, day=day)


def replace_detail(store: Store, code: str, kind: Kind, old: str, new: str, months: int) -> None:
    """An age or HPV result as typed in place of the `old` one. Either may be empty."""
    with store.transaction():
        case = load(store, code)
        held = str((case.age if kind is Kind.AGE else case.hpv) or "")
        if held not in (old, new):
            raise InputError(_("Her age or HPV result has just changed. Read it again."))
        if held != new:
            for event in case.events(kind):
                undo(store, event)
            if new:
                add_detail(store, case.code, kind, new, months, case.uuids)


def add_detail(
    store: Store, code: str, kind: Kind, value: str, months: int, uuids: tuple[str, ...] = ()
) -> None:
    """`months` is the interval until a retest. It is kept, so that a date once given stays."""
    interval = months if value == Hpv.OTHER else None
    history.record(store, kind, code, value=value, slides=uuids, months=interval)


def undo(store: Store, event: Event) -> None:
    history.record(store, Kind.UNDONE, event.code, value=event.id, slides=event.slides)


def checked_age(typed: str) -> int | None:
    """`None` for an empty text. Spreadsheets write 34 as 34.0, too."""
    if not typed.strip():
        return None
    years = re.fullmatch(
        r"([0-9]{1,3})(?:[.,]0{1,2})? ?(?:y|yrs?|years?|ans?)?", typed.strip().lower()
    )
    if not (years and MIN_AGE <= int(years[1]) <= MAX_AGE):
        raise InputError(
            _("Give the age in whole years, from %(low)s to %(high)s.", low=MIN_AGE, high=MAX_AGE)
        )
    return int(years[1])


def fingerprint(plan: NextStep) -> str:
    return " ".join([plan.step, *plan.grounds])


def _still(store: Store, code: str, shown: str) -> tuple[Case, NextStep]:
    """A page that was left open must not answer for news that came after it was drawn."""
    case = load(store, code)
    plan = next_step(case)
    if plan is None or fingerprint(plan) != shown:
        raise InputError(_("The next step for this woman has just changed. Read it again."))
    return case, plan


def _check_day(store: Store, case: Case, day: date) -> None:
    """A day's leeway, as the clinic's date may not be that of UTC. Only a set clock can object."""
    dated = [scan.slide.started_at.date() for scan in case.scans if scan.slide.clock_trusted]
    if not 2020 <= day.year < 2100 or (dated and (dated[0] - day).days > 1):
        raise InputError(_("Give a date that is not before her slide was screened."))
    if clock.is_trusted(store) and (day - clock.now().date()).days > 1:
        raise InputError(_("This date is in the future. Enter a visit once it has taken place."))


def _answer(store: Store, case: Case, plan: NextStep, kind: Kind, **details: object) -> None:
    history.record(store, kind, case.code, slides=case.uuids, grounds=plan.grounds, **details)
