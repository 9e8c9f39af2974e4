"""From a machine's result and its reviews to the next thing to do for the woman."""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from uuid import UUID

from edge_app.field import NORMAL
from edge_app.slide.result import Outcome, Reason
from edge_app.store.reviews import ABNORMAL, NEEDS_GLASS, UNSATISFACTORY, Review
from edge_app.store.slides import SlideRecord

CLEAR = Outcome.NO_SUSPICIOUS_CELLS
GLASS_ONE_IN = 10


class Step(StrEnum):
    """In the order of urgency."""

    RECALL = "recall"
    REVIEW = "review"
    GLASS = "glass"
    REPEAT = "repeat"
    TELL = "tell"
    """The result is normal, and she can be told."""
    OTHER_SCAN = "other-scan"
    """Another scan of the same code decides."""


TO_TELL_HER = (Step.RECALL, Step.REPEAT, Step.TELL)


def marked_for_glass(slide: SlideRecord) -> bool:
    """Every clear slide until the site is calibrated, then a tenth, drawn by the random UUID."""
    drawn = not slide.site_reviewed_slides or UUID(slide.uuid).int % GLASS_ONE_IN == 0
    return slide.outcome == CLEAR and drawn


def latest(reviews: Iterable[Review]) -> list[Review]:
    """Each reviewer's last word on one slide."""
    in_order = sorted(reviews, key=lambda review: (review.reviewed_at, _weight(review)))
    return list({review.reviewer.casefold(): review for review in in_order}.values())


def deciding(reviews: Iterable[Review]) -> Review | None:
    """Where reviewers differ, the gravest finding stands; short of one, the glass."""
    return max(latest(reviews), key=_weight, default=None)


def is_overturned(slide: SlideRecord, review: Review | None) -> bool:
    return slide.outcome == CLEAR and review is not None and review.finding in ABNORMAL


def next_step(slide: SlideRecord, review: Review | None) -> Step:
    if review and review.finding != NORMAL:
        others = {NEEDS_GLASS: Step.GLASS, UNSATISFACTORY: Step.REPEAT}
        return others.get(review.finding, Step.RECALL)
    if review and review.on_glass:
        return Step.TELL
    if slide.outcome == Outcome.REVIEW and not review:
        return Step.REVIEW
    if slide.outcome == Outcome.INADEQUATE or set(slide.reasons) - {Reason.SUSPICIOUS_CELLS}:
        return Step.REPEAT  # normal pictures cannot vouch for ground that was not examined
    return Step.GLASS if marked_for_glass(slide) else Step.TELL


def next_steps(scans: Sequence[tuple[SlideRecord, Review | None]]) -> list[Step]:
    """For all scans of one code, oldest first. Good news waits while another scan is in doubt."""
    steps = [next_step(slide, review) for slide, review in scans]
    in_doubt = bool({Step.RECALL, Step.REVIEW, Step.GLASS} & set(steps))
    for place, (_, review) in enumerate(scans):
        was_repeated = steps[place] == Step.REPEAT and not review and place < len(scans) - 1
        if was_repeated or (steps[place] == Step.TELL and in_doubt):
            steps[place] = Step.OTHER_SCAN
    return steps


def _weight(review: Review) -> tuple[int, int]:
    if review.finding in ABNORMAL:
        return 3, ABNORMAL.index(review.finding)
    if review.finding == NEEDS_GLASS:
        return 1, 0
    return 2 * review.on_glass, review.finding == UNSATISFACTORY
