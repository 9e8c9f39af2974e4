"""What reviewers found, weighted so that the slides that were read stand for those that were not.

Every `review` slide is meant to be read, but only a draw of the clear ones. Counting readings as
they come would hide nine in ten of the device's misses.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from calibration.arrays import Floats
from edge_app.cases.scan import CLEAR, marked_for_glass
from edge_app.field import NORMAL
from edge_app.slide.result import Outcome
from edge_app.store.reviews import ABNORMAL, NEEDS_GLASS
from model_export.evaluation.metrics import Estimate
from model_export.sites.collection import Case

UNKNOWN = Estimate(math.nan, math.nan, math.nan)
_DRAWS = 20_000


@dataclass(frozen=True)
class Reference:
    case: Case
    finding: str
    weight: float
    """How many slides this reading stands for."""


@dataclass(frozen=True)
class References:
    readings: tuple[Reference, ...]
    unread: tuple[Case, ...]
    """Slides of a kind of which none was read, so that nothing stands for them."""

    @property
    def abnormal(self) -> list[Reference]:
        return [reading for reading in self.readings if reading.finding in ABNORMAL]

    @property
    def normal(self) -> list[Reference]:
        return [reading for reading in self.readings if reading.finding == NORMAL]

    def heaviest(self, outcome: Outcome) -> float:
        weights = (r.weight for r in self.readings if r.case.record.outcome == outcome)
        return max(weights, default=1.0)


def weigh(cases: Sequence[Case]) -> References:
    """Slides of one kind had the same chance of being read. Inadequate slides take no part."""
    readings, unread = [], []
    kinds: dict[object, list[Case]] = defaultdict(list)
    for case in cases:
        record = case.record
        if case.review and case.scan.is_overturned and not _is_sampled(case):
            # A miss that came to light some other way counts, but only for itself.
            readings.append(Reference(case, case.review.finding, 1.0))
        elif record.outcome == CLEAR:
            kinds[CLEAR, bool(record.site_reviewed_slides)].append(case)
        elif record.outcome == Outcome.REVIEW:
            kinds[Outcome.REVIEW, record.priority].append(case)
    for kind in kinds.values():
        read = [(case, case.review.finding) for case in kind if case.review and _is_sampled(case)]
        readings += [Reference(case, finding, len(kind) / len(read)) for case, finding in read]
        unread += [] if read else kind
    return References(tuple(readings), tuple(unread))


def share(
    hits: Sequence[float], misses: Sequence[float], heaviest_hit: float, heaviest_miss: float
) -> Estimate:
    """From the weights of both. With all weights 1, this is Jeffreys' interval.

    Each side is given half a slide of the heaviest weight that it could have had: seeing no miss
    in a tenth of the slides says little about the other nine tenths.
    """
    if not hits and not misses:
        return UNKNOWN
    random = np.random.default_rng(0)

    def totals(weights: Sequence[float], heaviest: float) -> Floats:
        counts = [*Counter(weights).items(), (heaviest, 0.5)]
        return np.asarray(sum(weight * random.gamma(n, size=_DRAWS) for weight, n in counts))

    good, bad = totals(hits, heaviest_hit), totals(misses, heaviest_miss)
    low, high = np.percentile(good / (good + bad), [2.5, 97.5]).tolist()
    value = sum(hits) / (sum(hits) + sum(misses))
    return Estimate(value, min(low, value), max(high, value))


def _is_sampled(case: Case) -> bool:
    """A clear slide must have been drawn, and read on the glass: pictures cannot show a miss."""
    if case.review is None or case.review.finding == NEEDS_GLASS:
        return False
    return case.record.outcome != CLEAR or (marked_for_glass(case.record) and case.review.on_glass)
