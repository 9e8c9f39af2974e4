"""Moves a bundle's thresholds and slide rule along with its scores."""

from collections.abc import Callable, Iterable

import numpy as np

from calibration.arrays import Floats
from calibration.scores import recalibrate
from edge_app.inference.manifest import Criterion, Manifest, Screening, SlideRule
from edge_app.screener.scoring import screening_of

Scaling = tuple[float, float]
"""Platt's slope and intercept."""
UNSCALED = (1.0, 0.0)


def scaling_of(manifest: Manifest) -> Scaling:
    return (manifest.site.slope, manifest.site.intercept) if manifest.site else UNSCALED


def shifted(screening: Screening, by: float) -> Screening:
    """The rule, so many log-odds higher. A high priority may get easier, but never harder."""
    lowered = _moved(screening, lambda level: _scaled(level, (1, min(by, 0))))
    review = _criteria(lowered.slide_rule.review, lambda level: _scaled(level, (1, max(by, 0))))
    rule = lowered.slide_rule.model_copy(update={"review": review})
    return lowered.model_copy(update={"slide_rule": rule})


def undo(scores: Floats, scaling: Scaling) -> Floats:
    slope, intercept = scaling
    return recalibrate(scores, 1 / slope, -intercept / slope)


def _scaled(level: float, scaling: Scaling) -> float:
    return float(recalibrate(np.array(level), *scaling).clip(1e-7, 1 - 1e-7))


def rescaled(manifest: Manifest, new: Scaling = UNSCALED) -> Screening:
    """Thresholds and criteria move with the scores, so that the same cells pass them."""
    old = scaling_of(manifest)
    return _moved(
        screening_of(manifest), lambda level: _scaled(float(undo(np.array(level), old)), new)
    )


def _moved(screening: Screening, move: Callable[[float], float]) -> Screening:
    rule = SlideRule(**{name: _criteria(criteria, move) for name, criteria in screening.slide_rule})
    names = ("keep_threshold", "flag_threshold", "high_grade_threshold", "group_threshold")
    thresholds = {name: move(getattr(screening, name)) for name in names}
    return screening.model_copy(update={**thresholds, "slide_rule": rule})


def _criteria(
    criteria: Iterable[Criterion], move: Callable[[float], float]
) -> tuple[Criterion, ...]:
    return tuple(Criterion(count=one.count, score=move(one.score)) for one in criteria)
