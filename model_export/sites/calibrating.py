"""Fits a bundle's probabilities and slide rule to one site's reviewed slides."""

import shutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from calibration.arrays import Floats
from calibration.scores import recalibrate
from edge_app.cases.scan import CLEAR
from edge_app.errors import InputError
from edge_app.inference.bundle import Bundle, locate, read_bundle, write_bundle
from edge_app.inference.manifest import Criterion, Manifest, Screening, Site, SlideRule
from edge_app.screener.scoring import screening_of
from edge_app.slide.result import Outcome, Reason
from edge_app.slide.rule import margins
from edge_app.store.slides import read_result
from model_export.evaluation.metrics import Estimate
from model_export.screening.slide_rule import Scores
from model_export.sites.collection import Case
from model_export.sites.fitting import fit_alarm, fit_scaling, slides_needed
from model_export.sites.references import Reference, References, share, weigh
from model_export.sites.signing import for_site
from model_export.sites.training_set import cell_labels, is_abnormal

MIN_ABNORMAL, MIN_NORMAL = 20, 30
_EARLIER = "site_calibration"
"""The key in a manifest's `training` of the scalings of earlier bundles with the same weights."""

Scaling = tuple[float, float]
Watch = Callable[[Sequence[Reference]], Iterable[Reference]]
_UNSCALED = (1.0, 0.0)
_MAX_SHIFT = 3.0  # in log-odds, however many of the site's lesions have a high priority anyway
_NO_EVIDENCE = -20.0


@dataclass(frozen=True)
class Calibration:
    abnormal_slides: int
    normal_slides: int
    scaling: Scaling | None
    """`None` if the labelled cells could not give one."""
    sensitivity: Estimate
    specificity: Estimate


def calibrate(
    cases: Sequence[Case], site: str, bundle: str, wanted: float, out: Path, watch: Watch = iter
) -> Calibration:
    """`cases` are the site's. Writes a bundle with the same weights to `out`."""
    if out.exists() and any(out.iterdir()):
        raise InputError(f"{out} is not empty: choose a new folder")
    manifest, contents = read_bundle(bundle)
    rule = rescaled(manifest).slide_rule
    scalings = _scalings(manifest, site)
    references = weigh(_usable(cases, scalings))
    _check_enough(references, wanted)
    readings = [*references.abnormal, *references.normal]
    slides = [_scores(reading.case, scalings) for reading in watch(readings)]
    count = len(references.abnormal)

    fitted = _fit_cells(readings, scalings)
    slope, intercept = scaling = fitted or _UNSCALED
    levels = np.array([_level(scores, rule) for scores in slides])
    weights = np.array([reading.weight for reading in readings])
    heaviest = references.heaviest(CLEAR)
    alarm = fit_alarm(levels[:count], weights[:count], levels[count:], wanted, heaviest)

    def measured(part: slice, right: Floats) -> Estimate:
        hits, misses = weights[part][right[part]], weights[part][~right[part]]
        return share(hits.tolist(), misses.tolist(), max(hits, default=1), heaviest)

    sensitivity = measured(slice(count), levels >= alarm)
    specificity = measured(slice(count, None), levels < alarm)
    changes = {
        "site": Site(name=site, slope=slope, intercept=intercept, reviewed_slides=len(readings)),
        "screening": _shifted(rescaled(manifest, scaling), slope * alarm),
        "training": manifest.training | {_EARLIER: {k: list(v) for k, v in scalings.items()}},
        "figures": manifest.figures
        | {"site": {"sensitivity": str(sensitivity), "specificity": str(specificity)}},
    }
    _copy_float_weights(locate(bundle), out)
    write_bundle(out, manifest.model_copy(update=changes), contents)
    return Calibration(count, len(readings) - count, fitted, sensitivity, specificity)


def _scalings(manifest: Manifest, site: str) -> dict[str, Scaling]:
    """By identity, each bundle whose scores come from these weights."""
    earlier = TypeAdapter(dict[str, Scaling]).validate_python(manifest.training.get(_EARLIER, {}))
    forms = (manifest, for_site(manifest, site))
    return earlier | {Bundle(form, {}, {}).identity: _scaling_of(form) for form in forms}


def _scaling_of(manifest: Manifest) -> Scaling:
    return (manifest.site.slope, manifest.site.intercept) if manifest.site else _UNSCALED


def _usable(cases: Sequence[Case], scalings: dict[str, Scaling]) -> list[Case]:
    """The first whole scan of each glass slide. Partial ones are read only if the rule fired."""
    if not (scored := [case for case in cases if case.record.bundle in scalings]):
        used = ", ".join(sorted({case.record.bundle for case in cases}))
        raise InputError(f"this bundle screened none of the site's slides; give --bundle as {used}")
    first: dict[object, Case] = {}
    for case in scored:
        whole = set(case.record.reasons) <= {Reason.SUSPICIOUS_CELLS, Reason.THICK_GROUPS}
        if whole and case.summary and case.record.outcome != Outcome.INADEQUATE:
            first.setdefault(case.glass, case)
    return list(first.values())


def _check_enough(references: References, wanted: float) -> None:
    abnormal, normal = references.abnormal, references.normal
    if len(abnormal) < MIN_ABNORMAL or len(normal) < MIN_NORMAL:
        raise InputError(
            f"too few adequate slides were read: {len(abnormal)} abnormal and {len(normal)} "
            f"normal, where {MIN_ABNORMAL} and {MIN_NORMAL} are needed. A clear slide counts once "
            "it is read on the glass"
        )
    if references.unread:
        outcome = references.unread[0].record.outcome
        raise InputError(
            f"too few reviewed slides: none can stand for {len(references.unread)} that ended as "
            f"{outcome}. Have some of them read, clear ones on the glass"
        )
    have = sum(reading.weight for reading in abnormal)
    if have < (needed := slides_needed(wanted, references.heaviest(CLEAR))):
        raise InputError(
            f"too few abnormal slides for a sensitivity of {wanted:g}: {have:.0f}, where {needed} "
            "are needed. Reading more of the clear slides on the glass lowers that number"
        )


def _scores(case: Case, scalings: dict[str, Scaling]) -> Scores:
    result = read_result(case.folder, case.record)
    stored = result.scores, result.high_scores, result.group_scores
    return Scores(*(_unscaled(scores, case, scalings) for scores in stored))


def _level(scores: Scores, rule: SlideRule) -> float:
    """The largest shift of the rule under which this slide still goes to review."""
    low, high = margins(*scores, rule)
    return _MAX_SHIFT if high >= 0 else float(np.clip(max(low, high), _NO_EVIDENCE, _MAX_SHIFT))


def _shifted(screening: Screening, by: float) -> Screening:
    """The rule, so many log-odds higher. A high priority may get easier, but never harder."""
    lowered = _moved(screening, lambda level: _scaled(level, (1, min(by, 0))))
    review = _criteria(lowered.slide_rule.review, lambda level: _scaled(level, (1, max(by, 0))))
    rule = lowered.slide_rule.model_copy(update={"review": review})
    return lowered.model_copy(update={"slide_rule": rule})


def _unscaled(scores: Floats, case: Case, scalings: dict[str, Scaling]) -> Floats:
    return _undo(scores, scalings[case.record.bundle]).astype(np.float32)


def _undo(scores: Floats, scaling: Scaling) -> Floats:
    slope, intercept = scaling
    return recalibrate(scores, 1 / slope, -intercept / slope)


def _scaled(level: float, scaling: Scaling) -> float:
    return float(recalibrate(np.array(level), *scaling).clip(1e-7, 1 - 1e-7))


def _fit_cells(readings: Sequence[Reference], scalings: dict[str, Scaling]) -> Scaling | None:
    scores, abnormal, weights = [], [], []
    for reading in readings:
        case = reading.case
        for number, label in cell_labels(case).items():
            assert case.summary
            scores.append(_unscaled(np.array(case.summary.gallery[number].score), case, scalings))
            abnormal.append(is_abnormal(label))
            weights.append(reading.weight)
    return fit_scaling(np.array(scores), np.array(abnormal, bool), np.array(weights))


def rescaled(manifest: Manifest, new: Scaling = _UNSCALED) -> Screening:
    """Thresholds and criteria move with the scores, so that the same cells pass them."""
    old = _scaling_of(manifest)
    return _moved(
        screening_of(manifest), lambda level: _scaled(float(_undo(np.array(level), old)), new)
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


def _copy_float_weights(bundle: Path, out: Path) -> None:
    """So that `train screening --from` can go on from the calibrated bundle."""
    if (weights := Path(f"{bundle}.float")).is_dir():
        shutil.copytree(weights, f"{out}.float", dirs_exist_ok=True)
