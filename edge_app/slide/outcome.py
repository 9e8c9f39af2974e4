"""From counts and faults to an outcome. A slide is clear only when no reason at all is left."""

from collections import Counter
from dataclasses import dataclass, field

from edge_app.field import Rejection
from edge_app.slide.result import MAX_OBSCURED, MIN_COVERAGE, Outcome, Reason, Tally
from edge_app.slide.rule import Doubt, Priority
from edge_app.slide.view import Look

_MANY = 0.2  # of the views: enough to name as a cause
_FEW = 0.05  # of the views: what may be dim or of the wrong size by chance
_DIM_RUN = 20  # so many dim views in a row are the lamp, and not a thick part of the smear


@dataclass
class Conditions:
    """How the views went, apart from the cells that they added."""

    rejected: Counter[Rejection] = field(default_factory=Counter)
    accepted: int = 0
    unreadable: int = 0
    dim_accepted: int = 0
    dim_rejected: int = 0
    dim_run: int = 0
    kept_nuclei: int = 0
    discarded_nuclei: int = 0
    synthetic: bool = False

    def note(self, look: Look) -> None:
        if look.rejection:
            self.rejected[look.rejection] += 1
            self.dim_rejected += look.dim
        elif look.record.accepted:
            self.accepted += 1
            self.dim_accepted += look.dim
            if self.dim_run < _DIM_RUN:
                self.dim_run = self.dim_run + 1 if look.dim else 0
        else:
            self.unreadable += 1
        self.kept_nuclei += len(look.record.cells)
        self.discarded_nuclei += look.discarded
        self.synthetic |= look.synthetic

    @property
    def discarded_share(self) -> float:
        return self.discarded_nuclei / max(self.discarded_nuclei + self.kept_nuclei, 1)


def decide(
    tally: Tally,
    conditions: Conditions,
    priority: Priority | None,
    doubts: list[Doubt],
    wrong_scale_share: float,
    interrupted: bool,
) -> tuple[Outcome, tuple[Reason, ...]]:
    """`wrong_scale_share` is that of the views taken while nuclei had the wrong size."""
    # Under a wrong scale or stain the scores mean nothing.
    wrong_scale = Doubt.WRONG_SCALE in doubts or wrong_scale_share > 0.5
    wrong_stain = conditions.rejected[Rejection.NOT_PAP] > conditions.accepted
    holds = _shortcomings(tally, conditions) | {
        Reason.SUSPICIOUS_CELLS: bool(priority) and not (wrong_scale or wrong_stain),
        Reason.WRONG_SCALE: wrong_scale or wrong_scale_share > _FEW,
        Reason.WRONG_STAIN: wrong_stain,
        Reason.MANY_DISCARDED: Doubt.MANY_DISCARDED in doubts,
        Reason.INTERRUPTED: interrupted,
    }
    reasons = tuple(reason for reason in Reason if holds[reason])
    if Reason.SUSPICIOUS_CELLS in reasons:
        return Outcome.REVIEW, reasons
    return Outcome.INADEQUATE if reasons else Outcome.NO_SUSPICIOUS_CELLS, reasons


def _shortcomings(tally: Tally, conditions: Conditions) -> dict[Reason, bool]:
    rejected = conditions.rejected
    many = _MANY * (conditions.accepted + rejected.total())
    blurred = rejected[Rejection.BLURRED]
    # Rejected views that were made good by another pass are no fault of the slide.
    short = tally.scant or not tally.covered
    return {
        Reason.SCANT: tally.scant,
        Reason.PARTLY_EXAMINED: not tally.covered,
        Reason.BLURRED: short and blurred > many,
        Reason.POOR_IMAGES: short
        and rejected.total() - blurred - rejected[Rejection.NOT_PAP] > many,
        Reason.OBSCURED: tally.obscured_share > (1 - MIN_COVERAGE if short else MAX_OBSCURED),
        Reason.DIM_LAMP: conditions.dim_accepted > _FEW * conditions.accepted
        or conditions.dim_run >= _DIM_RUN
        or (short and conditions.dim_rejected > many),
        Reason.UNREADABLE: conditions.unreadable > 0,
    }
