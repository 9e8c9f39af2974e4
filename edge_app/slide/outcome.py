"""From all that was found, and all that was not examined, to an outcome.

A slide is clear only when no reason at all is left.
"""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from edge_app.field import Rejection
from edge_app.slide.result import MAX_OBSCURED, MIN_COVERAGE, REVIEW_REASONS, Outcome, Reason, Tally
from edge_app.slide.rule import LOW_RISK, Assessment, Priority
from edge_app.slide.view import Skip, View

FEW = 0.05
"""Of the views: what may be dim, or show nuclei of the wrong size, by chance."""

_MANY = 0.2  # of the views: enough to name as a cause
_DIM_RUN = 20  # so many dim views in a row are the lamp, and not a thick part of the smear
_FEW_FIELDS = 3  # so few in another stain never outweigh a lesion
_MAX_QUIET_RISK = 0.99 * LOW_RISK


@dataclass
class Conditions:
    """How the views went, apart from what they showed."""

    accepted: int = 0
    rejected: Counter[Rejection] = field(default_factory=Counter)
    skipped: Counter[Skip] = field(default_factory=Counter)
    dim_accepted: int = 0
    dim_rejected: int = 0
    dim_run: int = 0
    kept_nuclei: int = 0
    discarded_nuclei: int = 0
    second_readings: int = 0
    unread: int = 0
    synthetic: bool = False

    def note(self, view: View) -> None:
        if view.skipped:
            self.skipped[view.skipped] += 1
        elif view.rejection:
            self.rejected[view.rejection] += 1
            self.dim_rejected += view.dim
        else:
            self.accepted += 1
            self.dim_accepted += view.dim
            if self.dim_run < _DIM_RUN:
                self.dim_run = self.dim_run + 1 if view.dim else 0
        self.kept_nuclei += len(view.cells)
        self.discarded_nuclei += view.discarded
        self.second_readings += view.second_readings
        self.unread += view.unread
        self.synthetic |= view.synthetic

    @property
    def discarded_share(self) -> float:
        return self.discarded_nuclei / max(self.discarded_nuclei + self.kept_nuclei, 1)


class Decision(NamedTuple):
    outcome: Outcome
    priority: Priority | None
    risk: float
    reasons: tuple[Reason, ...]


def decide(
    assessment: Assessment, tally: Tally, conditions: Conditions, noted: Collection[Reason]
) -> Decision:
    """`noted` are the reasons that the rule, the tally and the conditions cannot show."""
    holding = {*noted, *(reason for reason, holds in _faults(tally, conditions).items() if holds)}
    if assessment.priority:
        holding.add(Reason.SUSPICIOUS_CELLS)
    # What is no Pap smear, or shows not one usable view, must be screened anew and not read.
    if Reason.WRONG_STAIN in holding or not conditions.accepted:
        holding -= {Reason.THICK_GROUPS, Reason.NOT_RETAKEN}
        if conditions.rejected[Rejection.NOT_PAP] > _FEW_FIELDS:
            holding.discard(Reason.SUSPICIOUS_CELLS)

    reasons = tuple(reason for reason in Reason if reason in holding)
    if holding & REVIEW_REASONS:
        priority = assessment.priority or Priority.LOW
        return Decision(Outcome.REVIEW, priority, max(assessment.risk, LOW_RISK), reasons)
    outcome = Outcome.INADEQUATE if reasons else Outcome.NO_SUSPICIOUS_CELLS
    return Decision(outcome, None, min(assessment.risk, _MAX_QUIET_RISK), reasons)


def _faults(tally: Tally, conditions: Conditions) -> dict[Reason, bool]:
    rejected = conditions.rejected
    many = _MANY * (conditions.accepted + rejected.total())
    blurred, other_stain = rejected[Rejection.BLURRED], rejected[Rejection.NOT_PAP]
    # Rejected views that were made good by another pass are no fault of the slide.
    short = tally.scant or not tally.covered
    return {
        Reason.WRONG_STAIN: other_stain > conditions.accepted,
        Reason.SCANT: tally.scant,
        Reason.PARTLY_EXAMINED: not tally.covered,
        Reason.BLURRED: short and blurred > many,
        Reason.POOR_IMAGES: short and rejected.total() - blurred - other_stain > many,
        Reason.OBSCURED: tally.obscured_share > (1 - MIN_COVERAGE if short else MAX_OBSCURED),
        Reason.DIM_LAMP: conditions.dim_accepted > FEW * conditions.accepted
        or conditions.dim_run >= _DIM_RUN
        or (short and conditions.dim_rejected > many),
        Reason.UNREADABLE: conditions.skipped[Skip.UNREADABLE] > 0,
        Reason.PHOTOS_WAITING: conditions.skipped[Skip.WAITING] > 0,
        Reason.UNREAD: conditions.unread > 0,
    }
