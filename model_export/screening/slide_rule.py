"""Fits the slide rule to out-of-fold scores, and tries it on slides resampled from them."""

import math
from dataclasses import dataclass

import numpy as np

from calibration.arrays import Floats
from calibration.scores import logit
from edge_app.inference.manifest import SlideRule
from edge_app.slide.rule import PLAIN_EVIDENCE, SMALL_SLIDE, alarm_at, evidence_of

CUTOFFS = (0.2, 0.35, 0.5, 0.65, 0.8, 0.9)

_TAIL_SHARE = 0.05
_SLIDES = 10_000
_LESION_SHARE = 0.0025
_LARGE_SLIDE = 50_000
# The share of slides with a lesion that must reach review: the aims, with a margin for chance.
_WANTED = {"abnormal": 0.96, "high-grade": 0.993}


@dataclass(frozen=True)
class Scores:
    """Of distinct cells. An abnormal cell that was missed scores 0."""

    normal: Floats
    abnormal: Floats
    high_grade: Floats


def fit_rates(normal_scores: Floats) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """The cutoffs, and the share of normal cells that reach each.

    Where too few reach one to count, the log-odds are taken to tail off exponentially.
    """
    log_odds = logit(normal_scores)
    start = np.quantile(log_odds, 1 - _TAIL_SHARE)
    decay = max(float((log_odds[log_odds >= start] - start).mean()), 0.1)
    tail = _TAIL_SHARE * np.exp(-np.maximum(logit(np.array(CUTOFFS)) - start, 0) / decay)
    counted = _reach(normal_scores, CUTOFFS)
    rates = np.where(counted * len(normal_scores) >= 3, counted, np.maximum(counted, tail))
    return CUTOFFS, tuple(np.minimum.accumulate(rates).clip(1e-6, 0.999).tolist())


def fit_rule(scores: Scores) -> SlideRule:
    """The alarm is as high as sensitivity allows, on a small and on a large slide."""
    cutoffs, rates = fit_rates(scores.normal)
    rule = SlideRule(cutoffs=cutoffs, normal_rates=rates, alarm=PLAIN_EVIDENCE)
    lesions = {"abnormal": scores.abnormal, "high-grade": scores.high_grade}

    def highest(cells: int) -> float:
        levels = (
            np.quantile(
                _evidence(rule, scores.normal, some, cells, _LESION_SHARE), 1 - _WANTED[kind]
            )
            for kind, some in lesions.items()
            if len(some)
        )
        return float(min([PLAIN_EVIDENCE, *levels]))

    small, large = highest(SMALL_SLIDE), highest(_LARGE_SLIDE)
    growth = max(large - small, 0) / (math.sqrt(_LARGE_SLIDE / SMALL_SLIDE) - 1)
    return rule.model_copy(update={"alarm": min(small, large), "alarm_growth": growth})


def simulate(rule: SlideRule, scores: Scores) -> dict[str, dict[str, float]]:
    """The share of slides sent to review, by what is on them and by their number of cells."""
    cases = {"normal": (scores.normal, 0.0, 0, 1.0)}
    for share in (_LESION_SHARE, 0.001, 0.0005):
        cases[f"{share:.2%} abnormal"] = (scores.abnormal, share, 0, 1.0)
        cases[f"{share:.2%} high-grade"] = (scores.high_grade, share, 0, 1.0)
    for clusters, seen in ((4, 0.8), (1, 0.8), (4, 0.4)):
        name = f"{_LESION_SHARE:.2%} abnormal, clusters: {clusters}, examined: {seen:.0%}"
        cases[name] = (scores.abnormal, _LESION_SHARE, clusters, seen)

    def reviewed(cells: int, lesion: Floats, share: float, clusters: int, seen: float) -> float:
        found = _evidence(rule, scores.normal, lesion, cells, share, clusters, seen, seed=1)
        return float((found >= alarm_at(round(cells * seen), rule)).mean())

    return {
        name: {f"{cells:,} cells": reviewed(cells, *case) for cells in (SMALL_SLIDE, _LARGE_SLIDE)}
        for name, case in cases.items()
        if len(case[0])
    }


def _evidence(
    rule: SlideRule,
    normal: Floats,
    lesion: Floats,
    cells: int,
    share: float,
    clusters: int = 0,
    seen: float = 1.0,
    seed: int = 0,
) -> Floats:
    """For each of many slides. A cluster lies on examined ground either whole or not at all."""
    rng = np.random.default_rng(seed)
    abnormal = np.full(_SLIDES, round(cells * share))
    if clusters:
        abnormal = abnormal * rng.binomial(clusters, seen, _SLIDES) // clusters
    others = np.full(_SLIDES, round(cells * (1 - share) * seen))
    counts = np.zeros((_SLIDES, len(rule.cutoffs)))
    for pool, count in ((normal, others), (lesion, abnormal)):
        bands = -np.diff([1, *_reach(pool, rule.cutoffs), 0])
        counts += rng.multinomial(count, bands)[:, :0:-1].cumsum(axis=1)[:, ::-1]
    return evidence_of(counts, others + abnormal, rule)


def _reach(scores: Floats, cutoffs: tuple[float, ...]) -> Floats:
    return np.asarray((scores[:, None] >= np.array(cutoffs)).mean(axis=0))
