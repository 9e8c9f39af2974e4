"""The one next step for a woman. It follows from her case alone, and from no clock."""

import calendar
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta

from edge_app.cases.case import VISITS, Case
from edge_app.cases.scan import Scan
from edge_app.cases.steps import FOR_A_REVIEWER, Step
from edge_app.store.history import Event, Histology, Hpv, Kind
from edge_app.store.reviews import ABNORMAL, UNSATISFACTORY, Review

DAYS_TO_TELL_OF_A_RECALL = 7
DAYS_TO_REVIEW = 14
DAYS_FOR_OTHER_STEPS = 28

_HARMLESS = (Histology.NO_BIOPSY, Histology.NORMAL, Histology.CIN1)
_HPV_GROUND = "HPV 16/18"


@dataclass(frozen=True)
class NextStep:
    step: Step
    due: datetime | None = None
    """`None` when nothing is left to do."""
    grounds: tuple[str, ...] = ()
    """What it rests on: findings and HPV for a recall, and otherwise the scans."""
    informed: Event | None = None
    """When she was told of this step, on these grounds."""
    ending: Event | None = None
    """The visit that closed her follow-up."""
    retest_on: date | None = None

    @property
    def is_open(self) -> bool:
        """A retest that she knows of waits for its date."""
        return self.due is not None and not (self.retest_on and self.informed)


def next_step(case: Case) -> NextStep | None:
    """`None` for a code that has no scan yet, and needs nothing."""
    visits, grounds = _visits(case), _grounds_for_recall(case)
    ending = _ending(case)
    call = Step.TREAT if untreated_lesion(case) else Step.RECALL
    told = _told(case, call, grounds)
    if visits and not ending:
        day = datetime.combine(visits[-1].day or visits[-1].at, time(), UTC)
        return NextStep(call, _after(day), grounds, told)
    if grounds and not _covers(ending, grounds):
        due = _after(told.at) if told else _after(_recalled_at(case), DAYS_TO_TELL_OF_A_RECALL)
        return NextStep(call, due, grounds, told)
    step = cytology_step(case)
    if step in FOR_A_REVIEWER:
        days = DAYS_TO_REVIEW if step is Step.REVIEW else DAYS_FOR_OTHER_STEPS
        return NextStep(step, _after(_last_news(case), days), case.uuids)
    if ending and step is Step.REPEAT and case.uuids[-1] not in ending.slides:
        return _without_recall(case, step, ending)  # the sample of a check-up
    if grounds or any(_shows_disease(visit) and _knew_all(visit, case) for visit in visits):
        told = _told(case, Step.TREAT, grounds) or _told(case, Step.RECALL, grounds)
        return NextStep(Step.CLOSED, None, grounds, told, ending)
    return _without_recall(case, step, ending) if step else None


def is_closed_as_normal(case: Case) -> bool:
    """She has been told that her result is normal, and nothing more is due."""
    plan = next_step(case)
    return bool(plan and plan.step is Step.TELL and plan.informed)


def _without_recall(case: Case, step: Step, ending: Event | None) -> NextStep:
    grounds, test, due = case.uuids, case.hpv_test, _after(_last_news(case))
    if test is None or test.value != Hpv.OTHER:
        told = _told(case, step, grounds)
        return NextStep(step, None if told else due, grounds, told)
    told = _told(case, step if step is Step.REPEAT else Step.RETEST, grounds)
    if _covers(ending, grounds):
        return NextStep(Step.CLOSED, None, grounds, told, ending)
    if step is Step.REPEAT:  # she has HPV and no cytology, so telling her is not enough
        return NextStep(step, _after(told.at) if told else due, grounds, told)
    day = _months_later(case.scans[-1].slide.started_at.date(), test.months or 12)
    due = datetime.combine(day, time.max, UTC) if told else due
    return NextStep(Step.RETEST, due, grounds, told, retest_on=day)


def cytology_step(case: Case) -> Step | None:
    """What her scans call for, short of a recall. Good news waits while any scan is in doubt."""
    steps = {scan.step for scan in case.scans if not _was_repeated(scan, case)} - {Step.RECALL}
    was_refused = any(scan.finding == UNSATISFACTORY for scan in case.scans)
    if steps == {Step.TELL} and was_refused and not case.scans[-1].deciding:
        return Step.GLASS  # the machine alone does not overrule a cytologist
    return min(steps, key=list(Step).index, default=None)


def _was_repeated(scan: Scan, case: Case) -> bool:
    """A reviewer's call for a repeat is met only by a scan that was made after it came."""
    if scan.step is not Step.REPEAT or scan is case.scans[-1]:
        return False
    calls = [case.arrival(review) for review in scan.standing if review.finding == UNSATISFACTORY]
    return all(call and case.uuids[-1] not in call.slides for call in calls)


def _grounds_for_recall(case: Case) -> tuple[str, ...]:
    findings = [f"{s.slide.uuid}={s.finding}" for s in case.scans if s.finding in ABNORMAL]
    return (*findings, _HPV_GROUND) if case.hpv == Hpv.TYPES_16_18 else tuple(findings)


def _visits(case: Case) -> list[Event]:
    """A woman who was lost, or had declined, is back once her code is screened again."""
    return [
        visit
        for visit in case.events(*VISITS)
        if visit.kind not in (Kind.DECLINED, Kind.LOST) or set(case.uuids) <= set(visit.slides)
    ]


def _ending(case: Case) -> Event | None:
    """A colposcopy ends a recall only if it leaves nothing to treat."""
    last = next(reversed(_visits(case)), None)
    if last is None or last.kind is not Kind.COLPOSCOPY:
        return last
    if untreated_lesion(case):
        return None
    return last if last.value in _HARMLESS else _treatment_of(last, case)


def untreated_lesion(case: Case) -> Event | None:
    """The colposcopy that found it. A later, milder one does not take that back."""
    lesions = filter(_shows_disease, reversed(case.events(Kind.COLPOSCOPY)))
    return next((lesion for lesion in lesions if not _treatment_of(lesion, case)), None)


def _treatment_of(colposcopy: Event, case: Case) -> Event | None:
    """The histology of an excision is entered after the treatment. A cancer needs more."""
    for treatment in reversed(case.events(Kind.TREATED)):
        was_excised = treatment.day and colposcopy.day and treatment.day >= colposcopy.day
        if treatment.number > colposcopy.number or (
            was_excised and colposcopy.value != Histology.CANCER
        ):
            return treatment
    return None


def _shows_disease(visit: Event) -> bool:
    if visit.kind is Kind.COLPOSCOPY:
        return visit.value not in (*_HARMLESS, Histology.AWAITED)
    return visit.kind is Kind.TREATED


def _knew_all(event: Event, case: Case) -> bool:
    return bool(case.scans) and set(case.uuids) <= set(event.slides)


def _covers(event: Event | None, grounds: Iterable[str]) -> bool:
    return event is not None and set(grounds) <= set(event.grounds)


def _told(case: Case, step: Step, grounds: Iterable[str]) -> Event | None:
    """Only the last thing that she was told counts."""
    last = next(reversed(case.events(Kind.INFORMED)), None)
    return last if last and last.value == step and _covers(last, grounds) else None


def _recalled_at(case: Case) -> datetime:
    abnormal = (r for scan in case.scans for r in scan.standing if r.finding in ABNORMAL)
    times = [_arrived_at(case, review) for review in abnormal]
    if case.hpv_test and case.hpv == Hpv.TYPES_16_18:
        times.append(case.hpv_test.at)
    return min(times)


def _last_news(case: Case) -> datetime:
    scanned = [scan.slide.finished_at or scan.slide.started_at for scan in case.scans]
    return max(scanned + [_arrived_at(case, r) for scan in case.scans for r in scan.standing])


def _arrived_at(case: Case, review: Review) -> datetime:
    arrival = case.arrival(review)
    return arrival.at if arrival else review.reviewed_at


def _after(moment: datetime, days: int = DAYS_FOR_OTHER_STEPS) -> datetime:
    return moment + timedelta(days=days)


def _months_later(day: date, months: int) -> date:
    year, month = divmod(12 * day.year + day.month - 1 + months, 12)
    return date(year, month + 1, min(day.day, calendar.monthrange(year, month + 1)[1]))
