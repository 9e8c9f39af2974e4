"""From counts and faults to an outcome. A slide is clear only when no reason at all is left."""

from collections import Counter
from dataclasses import dataclass, field

from edge_app.field import Rejection
from edge_app.slide.look import Look
from edge_app.slide.result import MAX_OBSCURED, MIN_COVERAGE, Outcome, Reason, Tally
from edge_app.slide.rule import Doubt, Priority

_MANY = 0.25  # of the views: enough to name as a cause
_DOUBTS = {Doubt.WRONG_SCALE: Reason.WRONG_SCALE, Doubt.MANY_DISCARDED: Reason.MANY_DISCARDED}


@dataclass
class Conditions:
    """How the views went, apart from the cells that they added."""

    rejected: Counter[Rejection] = field(default_factory=Counter)
    accepted: int = 0
    unreadable: int = 0
    dim: int = 0
    kept_nuclei: int = 0
    discarded_nuclei: int = 0
    synthetic: bool = False

    def note(self, look: Look) -> None:
        if look.rejection:
            self.rejected[look.rejection] += 1
        elif look.record.accepted:
            self.accepted += 1
        else:
            self.unreadable += 1
        self.dim += look.dim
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
    interrupted: bool,
) -> tuple[Outcome, tuple[Reason, ...]]:
    found = _shortcomings(tally, conditions) | {_DOUBTS[doubt] for doubt in doubts}
    if interrupted:
        found.add(Reason.INTERRUPTED)
    # Under a wrong scale or stain the scores mean nothing.
    if priority and not found & {Reason.WRONG_SCALE, Reason.WRONG_STAIN}:
        outcome = Outcome.REVIEW
        found.add(Reason.SUSPICIOUS_CELLS)
    else:
        outcome = Outcome.INADEQUATE if found else Outcome.NO_SUSPICIOUS_CELLS
    return outcome, tuple(reason for reason in Reason if reason in found)


def _shortcomings(tally: Tally, conditions: Conditions) -> set[Reason]:
    rejected = conditions.rejected
    views = conditions.accepted + rejected.total()
    blurred, not_pap = rejected[Rejection.BLURRED], rejected[Rejection.NOT_PAP]
    # Rejected views that were made good by another pass are no fault of the slide.
    short = tally.scant or not tally.covered
    obscured_limit = 1 - MIN_COVERAGE if short else MAX_OBSCURED
    holds = {
        Reason.WRONG_STAIN: not_pap > conditions.accepted,
        Reason.SCANT: tally.scant,
        Reason.PARTLY_EXAMINED: not tally.covered,
        Reason.BLURRED: short and blurred > _MANY * views,
        Reason.POOR_IMAGES: short and rejected.total() - blurred - not_pap > _MANY * views,
        Reason.OBSCURED: tally.obscured_share > obscured_limit,
        Reason.DIM_LAMP: conditions.dim > 0.1 * views,
        Reason.UNREADABLE: conditions.unreadable > 0,
    }
    return {reason for reason, found in holds.items() if found}
