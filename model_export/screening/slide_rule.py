"""Fits the slide rule to out-of-fold scores, and tries it on slides resampled from them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from calibration.arrays import Floats, Mask
from calibration.scores import logit
from edge_app.inference.manifest import Lesion, SlideRule
from edge_app.slide.rule import (
    PLAIN_EVIDENCE,
    SMALLEST_LESION,
    evidence_of,
    fires,
    reaching,
    telling,
)

CUTOFFS = (0.2, 0.35, 0.5, 0.65, 0.8, 0.9)

_TAIL_CELLS = 10
_SLIDES = 10_000
_SIZES = (8000, 50_000)
_TELLING = Lesion(cutoff=0.8, high_grade_cutoff=0.35, telling_share=0)


class Cells(NamedTuple):
    """Distinct cells. An abnormal one that was missed scores 0."""

    scores: Floats
    leans_high: Mask

    @classmethod
    def joined(cls, parts: Iterable["Cells"]) -> "Cells":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def only(self, rows: Mask) -> "Cells":
        return Cells(self.scores[rows], self.leans_high[rows])


_FLAWLESS = Cells(np.zeros(1), np.zeros(1, bool))


@dataclass(frozen=True)
class Scores:
    normal: Cells
    abnormal: Cells
    high_grade: Cells


def rule_for(normal: Cells) -> SlideRule:
    """It fires on a plain excess over the rates of these cells."""
    return SlideRule(
        cutoffs=CUTOFFS,
        normal_rates=_rates(normal.scores),
        high_grade_rates=_rates(normal.scores * normal.leans_high),
        alarm=PLAIN_EVIDENCE,
    )


def _rates(scores: Floats) -> tuple[float, ...]:
    """Where too few reach a cutoff to count, the log-odds are taken to tail off exponentially."""
    counts = (scores[:, None] >= CUTOFFS).sum(axis=0)
    top = np.sort(logit(scores[scores > 0]))[-_TAIL_CELLS:]
    tail = np.zeros(len(CUTOFFS))
    if len(top):
        decay = max(float((top - top[0]).mean()), 0.1)
        tail = len(top) * np.exp(-np.maximum(logit(np.array(CUTOFFS)) - top[0], 0) / decay)
    rates = np.where(counts >= 3, counts, np.maximum(counts, tail)) / len(scores)
    return tuple(np.minimum.accumulate(rates).clip(1e-6, 0.999).tolist())


def fit_rule(scores: Scores) -> SlideRule:
    """The kind of lesion that shows fewer telling cells sets the limit for both."""
    shares = [
        float(telling(*cells, _TELLING).mean())
        for cells in (scores.abnormal, scores.high_grade)
        if len(cells.scores)
    ]
    lesion = _TELLING.model_copy(update={"telling_share": min(shares, default=0.0)})
    return rule_for(scores.normal).model_copy(update={"lesion": lesion})


def simulate(rule: SlideRule, scores: Scores) -> dict[str, dict[str, float]]:
    """The share of slides sent to review, by what is on them and by their number of cells."""
    usual, small = scores.normal, f"{SMALLEST_LESION:.2%}"
    cases = {"normal": _Slides(usual, usual, 0.0)}
    for kind, lesion in (("abnormal", scores.abnormal), ("high-grade", scores.high_grade)):
        for share in (SMALLEST_LESION, 0.001, 0.0005):
            cases[f"{share:.2%} {kind}"] = _Slides(usual, lesion, share)
        cases[f"{small} {kind}, no false scores"] = _Slides(_FLAWLESS, lesion, SMALLEST_LESION)
    for clusters, seen in ((4, 0.8), (1, 0.8), (4, 0.4)):
        name = f"{small} abnormal, clusters: {clusters}, examined: {seen:.0%}"
        cases[name] = _Slides(usual, scores.abnormal, SMALLEST_LESION, clusters, seen)
    return {
        name: {f"{cells:,} cells": slides.reviewed(cells, rule) for cells in _SIZES}
        for name, slides in cases.items()
        if len(slides.lesion.scores)
    }


@dataclass(frozen=True)
class _Slides:
    normal: Cells
    lesion: Cells
    share: float
    clusters: int = 0
    """Each lies on examined ground either whole or not at all."""
    seen: float = 1.0

    def reviewed(self, cells: int, rule: SlideRule) -> float:
        rng = np.random.default_rng(0)
        abnormal = np.full(_SLIDES, round(cells * self.share))
        if self.clusters:
            abnormal = abnormal * rng.binomial(self.clusters, self.seen, _SLIDES) // self.clusters
        others = np.full(_SLIDES, round(cells * (1 - self.share) * self.seen))
        counts = np.zeros((_SLIDES, 1 + 2 * len(rule.cutoffs)), int)
        for pool, count in ((self.normal, others), (self.lesion, abnormal)):
            marks = telling(*pool, rule.lesion or _TELLING), reaching(*pool, rule.cutoffs)
            kinds, sizes = np.unique(np.column_stack(marks), axis=0, return_counts=True)
            counts += rng.multinomial(count, sizes / sizes.sum()) @ kinds
        levels = evidence_of(counts[:, 1:], others + abnormal, rule)
        return float(fires(levels, counts[:, 0], round(cells * self.seen), rule).mean())
