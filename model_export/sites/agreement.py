"""A site's report: how well the device agrees with its reviewers, and whether that is changing."""

from collections import Counter
from collections.abc import Sequence

from edge_app.cases.scan import CLEAR
from edge_app.slide.result import Outcome
from edge_app.store.reviews import FINDINGS, SEVERE
from model_export.evaluation.metrics import Estimate
from model_export.evaluation.page import Section
from model_export.sites.collection import Case
from model_export.sites.drift import by_month, changes
from model_export.sites.references import UNKNOWN, Reference, References, share, weigh

_METHOD = (
    "Against the reviewers’ results, with 95% intervals. ASC-US or worse is abnormal. A clear "
    "slide counts only if it was drawn and read on the glass, and then stands for the unread ones. "
    "Inadequate slides enter only their own rate."
)
_UNREAD = " No slide has been read yet that could stand for {} others, so figures are withheld."


def figures(cases: Sequence[Case]) -> dict[str, Estimate]:
    references = weigh(cases)
    inadequate = sum(case.record.outcome == Outcome.INADEQUATE for case in cases)
    high_grade = [reading for reading in references.abnormal if reading.finding in SEVERE]
    return {
        "sensitivity": _ended_as(Outcome.REVIEW, references.abnormal, references),
        "… for high grades": _ended_as(Outcome.REVIEW, high_grade, references),
        "specificity": _ended_as(CLEAR, references.normal, references),
        "inadequate rate": share([1] * inadequate, [1] * (len(cases) - inadequate), 1, 1),
    }


def overturned(cases: Sequence[Case]) -> list[Case]:
    return [case for case in cases if case.scan.is_overturned]


def sections(cases: Sequence[Case]) -> list[Section]:
    unread = len(weigh(cases).unread)
    reasons = Counter(
        reason.replace("_", " ")
        for case in cases
        if case.record.outcome == Outcome.INADEQUATE
        for reason in case.record.reasons
    )
    missed = {
        case.record.uuid: {"code": case.record.code, "finding": case.review.finding}
        for case in overturned(cases)
        if case.review
    }
    return [
        Section(
            "Agreement",
            _METHOD + (_UNREAD.format(unread) if unread else ""),
            {name: {"estimate": value} for name, value in figures(cases).items()},
        ),
        Section("Slides", "The device’s outcome and the reviewers’, unweighted.", _counts(cases)),
        Section("Clear slides that were overturned", "" if missed else "None.", missed),
        Section(
            "Why slides were inadequate",
            "" if reasons else "None were.",
            {reason: {"slides": count} for reason, count in reasons.most_common()},
        ),
        Section("Drift", " ".join(changes(cases)) or "No change was found.", by_month(cases)),
    ]


def _ended_as(right: Outcome, readings: Sequence[Reference], references: References) -> Estimate:
    if references.unread:
        return UNKNOWN
    wrong = CLEAR if right == Outcome.REVIEW else Outcome.REVIEW
    return share(
        [reading.weight for reading in readings if reading.case.record.outcome == right],
        [reading.weight for reading in readings if reading.case.record.outcome == wrong],
        references.heaviest(right),
        references.heaviest(wrong),
    )


def _counts(cases: Sequence[Case]) -> dict[str, dict[str, int]]:
    pairs = Counter(
        (case.record.outcome, case.review.finding if case.review else "unread") for case in cases
    )
    return {
        outcome.replace("_", " "): {
            finding: pairs[outcome, finding] for finding in (*FINDINGS, "unread")
        }
        for outcome in Outcome
    }
