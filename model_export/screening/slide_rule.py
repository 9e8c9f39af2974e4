"""Fits the slide rule to out-of-fold scores, and tries it on slides resampled from them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np

from calibration.arrays import Floats
from edge_app.inference.manifest import Criterion, Screening, SlideRule
from edge_app.slide.rule import Assessment, Priority, assess
from model_export.evaluation.metrics import auc
from model_export.screening.conditions import Kind
from model_export.screening.measures import Comparison
from model_export.screening.scenes import is_abnormal, is_high_grade

_FALSE_ALARMS = 0.07  # of normal samples may meet each criterion
_PLAIN_COUNT = 5  # so many flagged cells are shown to a person, whatever normal samples hold
_SURE = 0.9  # and so is one cell with this score
_SIZES = (1000, 8000, 50_000, 300_000)
_SLIDES = 200
_FIRST_ROW = 6
_GROUP_CELLS = 4
_FIELDS_OF_A_SLIDE = 6


class Scores(NamedTuple):
    """Of the distinct findings on a slide."""

    cells: Floats
    high_grade: Floats
    groups: Floats

    @classmethod
    def of(cls, fields: Iterable[Comparison]) -> Self:
        parts = [(field.scores, field.high_scores, field.group_scores) for field in fields]
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def fit_rule(fields: Sequence[Comparison], screening: Screening) -> SlideRule:
    """Each criterion is set where few normal samples meet it. A sample is a group's fields."""
    samples = [Scores.of(some) for some in _by_group(f for f in fields if f.truth.is_normal)]

    def criterion(kind: int, count: int, floor: float) -> Criterion:
        reached = [np.sort(np.pad(sample[kind], (count, 0)))[-count] for sample in samples]
        level = float(np.quantile(reached or [0], 1 - _FALSE_ALARMS))
        return Criterion(count=count, score=max(min(level, _SURE), floor))

    flag, high = screening.flag_threshold, screening.high_grade_threshold
    return SlideRule(
        review=(
            criterion(0, 1, flag),
            criterion(0, 3, flag),
            Criterion(count=_PLAIN_COUNT, score=flag),
        ),
        high_grade=(criterion(1, 1, high), criterion(1, 3, high)),
        groups=(criterion(2, 1, screening.group_threshold),),
    )


def simulate(rule: SlideRule, fields: Sequence[Comparison]) -> dict[str, dict[str, float]]:
    """The shares that go to review and that get a high priority.

    More cells never lower a slide, so what one field does alone, it does on a slide of any size.
    """
    rng, normal = np.random.default_rng(0), [f for f in fields if f.truth.is_normal]
    high = [f for f in fields if is_high_grade(f.truth.labels).sum() >= _GROUP_CELLS]
    low = [f for f in fields if is_abnormal(f.truth.labels).sum() >= _GROUP_CELLS]
    kinds = {
        "one field of a high-grade lesion": [Scores.of([field]) for field in high],
        "one field of a low-grade lesion": [
            Scores.of([field]) for field in low if not is_high_grade(field.truth.labels).any()
        ],
        "normal samples, as published": [Scores.of(some) for some in _by_group(normal)],
    }
    table = {
        name: _shares([assess(*s, rule) for s in slides])
        for name, slides in kinds.items()
        if slides
    }
    for size in _SIZES if normal else ():
        pool = Scores.of(normal)
        slides = (_resampled(pool, size, rng) for _ in range(_SLIDES))
        results, bars = zip(*((assess(*s, rule), _bar(s.high_grade)) for s in slides), strict=True)
        tops = np.array([field.high_scores.max(initial=0) for field in high])
        shown = (
            {"high-grade field in the first row": float((tops[:, None] > bars).mean())}
            if high
            else {}
        )
        table[f"{size:,} normal cells"] = _shares(results) | shown
    return table


def graded_slides(rule: SlideRule, fields: Sequence[Comparison]) -> dict[str, float]:
    """Real slides, each cut to the same number of fields, so that size cannot tell them apart."""
    graded = (field for field in fields if field.truth.kind in (Kind.NORMAL, Kind.ABNORMAL))
    slides = [
        some[:_FIELDS_OF_A_SLIDE] for some in _by_group(graded) if len(some) >= _FIELDS_OF_A_SLIDE
    ]
    abnormal = np.array([some[0].truth.kind is Kind.ABNORMAL for some in slides])
    if len(set(abnormal)) < 2:
        return {}
    results = [assess(*Scores.of(some), rule) for some in slides]
    is_high = np.array([result.priority is Priority.HIGH for result in results])
    return {
        "abnormal": int(abnormal.sum()),
        "normal": int((~abnormal).sum()),
        "abnormal at high priority": int(is_high[abnormal].sum()),
        "normal at high priority": int(is_high[~abnormal].sum()),
        "auc_of_risk": auc(abnormal, np.array([result.risk for result in results])),
    }


def _by_group(fields: Iterable[Comparison]) -> list[list[Comparison]]:
    groups = defaultdict(list)
    for field in fields:
        groups[field.truth.kind, field.truth.group].append(field)
    return list(groups.values())


def _resampled(pool: Scores, size: int, rng: np.random.Generator) -> Scores:
    rows = rng.integers(len(pool.cells), size=size)
    groups = rng.choice(pool.groups, round(size * len(pool.groups) / len(pool.cells)))
    return Scores(pool.cells[rows], pool.high_grade[rows], groups)


def _bar(scores: Floats) -> float:
    """What a cell must beat to be in the gallery's first row."""
    return float(np.partition(scores, -_FIRST_ROW)[-_FIRST_ROW])


def _shares(results: Sequence[Assessment]) -> dict[str, float]:
    return {
        "slides": len(results),
        "review": float(np.mean([result.priority is not None for result in results])),
        "high priority": float(np.mean([result.priority is Priority.HIGH for result in results])),
    }
