"""One scan of a slide with its reviews: which of them stand, and what they call for."""

from dataclasses import dataclass
from functools import cached_property
from uuid import UUID

from edge_app.cases.steps import FOR_A_REVIEWER, Step
from edge_app.field import NORMAL
from edge_app.slide.result import Outcome, Reason
from edge_app.store.reviews import ABNORMAL, NEEDS_GLASS, UNSATISFACTORY, WITHDRAWN, Review
from edge_app.store.slides import SlideRecord
from edge_app.table import spelling

CLEAR = Outcome.NO_SUSPICIOUS_CELLS
GLASS_ONE_IN = 10
_SETTLED_BY_PICTURES = {Reason.SUSPICIOUS_CELLS, Reason.THICK_GROUPS}
ARCHIVE, SUPERSEDED = "Archive", "A later screening replaces this one."
"""The reviewer in whose name `papscreen-lab validate` files its findings, and one of its notes."""
_NO_READING = (NEEDS_GLASS, WITHDRAWN)
GRAVITY = (WITHDRAWN, NORMAL, UNSATISFACTORY, NEEDS_GLASS, *ABNORMAL)
"""Where reviewers differ, the later of these decides."""


@dataclass(frozen=True)
class Scan:
    slide: SlideRecord
    reviews: tuple[Review, ...] = ()

    @cached_property
    def standing(self) -> list[Review]:
        """Only its own reviewer replaces a review, but a reader of the glass answers a request."""
        kept = [old for old in self.reviews if not any(_corrects(new, old) for new in self.reviews)]
        kept = kept or list(self.reviews)  # a ring of corrections was edited by hand
        readers = {_author(r) for r in kept if r.on_glass and r.finding not in _NO_READING}
        answers = [r for r in self.reviews if r.on_glass and _author(r) in readers]
        return [
            review
            for review in kept
            if review.finding != WITHDRAWN
            and not (review.finding == NEEDS_GLASS and any(_names(new, review) for new in answers))
        ]

    @cached_property
    def deciding(self) -> Review | None:
        def weight(review: Review) -> tuple[object, ...]:
            return GRAVITY.index(review.finding), review.on_glass, review.reviewed_at, review.id

        return max(self.standing, key=weight, default=None)

    @property
    def finding(self) -> str | None:
        return self.deciding.finding if self.deciding else None

    @property
    def withdrawn(self) -> list[Review]:
        """Abnormal findings that their reviewers took back, or made milder."""
        gravest = {
            name: max(GRAVITY.index(r.finding) for r in self.standing if _author(r) == name)
            for name in map(_author, self.standing)
        }
        return [
            review
            for review in self.reviews
            if review.finding in ABNORMAL
            and GRAVITY.index(review.finding) > gravest.get(_author(review), 0)
        ]

    @property
    def reviewers_differ(self) -> bool:
        return len({review.finding for review in self.standing}) > 1

    @property
    def is_unconfirmed(self) -> bool:
        """One reviewer's abnormal result stands beside a milder one that does not name it."""
        return any(
            _author(one) == _author(other) and _withdraws(other, one)
            for one in self.standing
            for other in self.standing
        )

    @property
    def is_superseded(self) -> bool:
        """An archive's slide was screened anew, as with a corrected scale."""
        return any(map(supersedes, self.reviews))

    @property
    def is_overturned(self) -> bool:
        """The machine found nothing suspicious, and a reviewer did."""
        return self.slide.outcome == CLEAR and self.finding in ABNORMAL

    @cached_property
    def step(self) -> Step:
        """What this scan alone would call for."""
        slide, review = self.slide, self.deciding
        if review and review.finding != NORMAL:
            others = {NEEDS_GLASS: Step.GLASS, UNSATISFACTORY: Step.REPEAT}
            return others.get(review.finding, Step.RECALL)
        if review and review.on_glass:
            return Step.TELL
        if slide.outcome == Outcome.REVIEW and not review:
            return Step.REVIEW
        if slide.outcome == Outcome.INADEQUATE or set(slide.reasons) - _SETTLED_BY_PICTURES:
            return Step.REPEAT  # normal pictures cannot vouch for ground that was not examined
        return Step.GLASS if marked_for_glass(slide) else Step.TELL

    @property
    def result(self) -> Review | None:
        """The review that gives this scan's final result, if there is one yet."""
        is_final = self.step is Step.TELL or self.finding in (*ABNORMAL, UNSATISFACTORY)
        return self.deciding if is_final else None

    @property
    def is_left_open(self) -> bool:
        """A reviewer has seen it, and it still needs one."""
        return bool(self.reviews) and self.step in FOR_A_REVIEWER


def marked_for_glass(slide: SlideRecord) -> bool:
    """Every clear slide until the site is calibrated, then a tenth, drawn by the random UUID."""
    drawn = not slide.site_reviewed_slides or UUID(slide.uuid).int % GLASS_ONE_IN == 0
    return slide.outcome == CLEAR and drawn


def supersedes(review: Review) -> bool:
    return (review.reviewer, review.note) == (ARCHIVE, SUPERSEDED)


def _corrects(new: Review, old: Review) -> bool:
    return _author(new) == _author(old) and _names(new, old)


def _names(new: Review, old: Review) -> bool:
    if new.id or new.replaces or old.id:
        return new.name != old.name and new.replaces.get(old.name) == old.finding
    # Format 1 has only the clock to go by, and that may withdraw nothing.
    return new.reviewed_at > old.reviewed_at and not _withdraws(new, old)


def _withdraws(new: Review, old: Review) -> bool:
    return old.finding in ABNORMAL and GRAVITY.index(new.finding) < GRAVITY.index(old.finding)


def _author(review: Review) -> str:
    return spelling(review.reviewer)
