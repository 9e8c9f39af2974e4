"""All that changes a case. Each action adds to its history, and takes nothing away."""

import re
from datetime import date
from enum import StrEnum

from edge_app.cases.case import DETAILS, VISITS, Case, load, same_code
from edge_app.cases.next_step import NextStep, next_step, untreated_lesion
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


class Whose(StrEnum):
    """Whom the entries under a mistyped code were about. Only the clinic can tell."""

    THIS_WOMAN = "this"
    ANOTHER_WOMAN = "another"
    UNKNOWN = "unknown"


def possible_visits(case: Case, step: Step) -> tuple[Kind, ...]:
    """Also in a closed case: a woman who was lost may turn up, and histology comes late."""
    if step in (Step.RECALL, Step.TREAT, Step.CLOSED):
        return _AFTER_A_RECALL
    is_awaited = step in (Step.RETEST, Step.REPEAT) and case.hpv == Hpv.OTHER
    return (Kind.RETURNED, Kind.DECLINED, Kind.LOST) if is_awaited else ()


def file_review(store: Store, slide: SlideRecord, review: Review) -> bool:
    """False if it was here already."""
    with store.transaction():
        if not reviews.add(store, slide, review):
            return False
        others = (scan.uuid for scan in slides.with_code(store, slide.code) if scan.outcome)
        uuids = tuple(dict.fromkeys([slide.uuid, *others]))
        history.record(store, Kind.REVIEWED, slide.code, id=review.identity, slides=uuids)
    return True


def entries_in_doubt(case: Case) -> list[Event]:
    """What was typed on the page of a code's only scan, should that code prove to be wrong."""
    typed = case.events(Kind.INFORMED, *VISITS, *DETAILS) if len(case.scans) == 1 else []
    return [event for event in typed if event.slides]


def correct_code(
    store: Store, slide: SlideRecord, code: str, corrected_by: str, whose: Whose = Whose.UNKNOWN
) -> None:
    """`code` has passed `codes.checked`. The slide is exported anew."""
    with store.transaction():
        case = load(store, slide.code)
        if slide.uuid in case.uuids and not same_code(code, slide.code):
            for event in entries_in_doubt(case):
                _assign(store, event, whose, slide, code)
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
        if kind not in possible_visits(case, plan.step):
            raise InputError(_("Choose what happened, and on which day."))
        if kind is Kind.COLPOSCOPY and not histology:
            raise InputError(_("Give the histology, or say that it is awaited."))
        _check_day(store, case, kind, day)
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


def _assign(store: Store, event: Event, whose: Whose, slide: SlideRecord, new_code: str) -> None:
    """Left alone, an age or HPV result goes with the slide, and the rest stays with the code."""
    if whose is Whose.THIS_WOMAN:
        undo(store, event)
        _enter_again(store, event, new_code, (slide.uuid,))
    elif whose is Whose.ANOTHER_WOMAN and event.kind in DETAILS:
        undo(store, event)
        _enter_again(store, event, slide.code, ())
    elif whose is Whose.UNKNOWN and event.value == Hpv.TYPES_16_18:
        _enter_again(store, event, slide.code, ())  # either may have it, so both are recalled


def _enter_again(store: Store, event: Event, code: str, uuids: tuple[str, ...]) -> None:
    same = event.model_dump(exclude={"id", "number", "kind", "code", "slides"})
    history.record(store, event.kind, code, slides=uuids, **same)


def _check_day(store: Store, case: Case, kind: Kind, day: date) -> None:
    """A day's leeway, as the clinic's date may not be that of UTC. Only a set clock can object."""
    times = (scan.slide.started_at for scan in case.scans if scan.slide.clock_trusted)
    dated = [time.date() for time in times if time <= clock.now()]  # or it was set wrongly then
    if not 2020 <= day.year < 2100 or (dated and (dated[0] - day).days > 1):
        raise InputError(_("Give a date that is not before her slide was screened."))
    if clock.is_trusted(store) and (day - clock.now().date()).days > 1:
        raise InputError(_("This date is in the future. Enter a visit once it has taken place."))
    lesion = untreated_lesion(case)
    if kind is not Kind.COLPOSCOPY and lesion and lesion.day and day < lesion.day:
        raise InputError(
            _(
                "Her lesion was found on %(day)s, so an earlier visit cannot end her follow-up. "
                "If that date is wrong, undo the colposcopy and enter the day of the biopsy.",
                day=lesion.day,
            )
        )


def _answer(store: Store, case: Case, plan: NextStep, kind: Kind, **details: object) -> None:
    history.record(store, kind, case.code, slides=case.uuids, grounds=plan.grounds, **details)
