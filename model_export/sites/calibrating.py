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
from edge_app.inference.manifest import Manifest, Screening, Site
from edge_app.screener.scoring import screening_of
from edge_app.slide.result import Outcome, Reason
from edge_app.slide.rule import evidence
from edge_app.store.slides import read_result
from model_export.evaluation.metrics import Estimate
from model_export.screening.slide_rule import Cells, rule_for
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
    screening_of(manifest)
    scalings = _scalings(manifest, site)
    references = weigh(_usable(cases, scalings))
    _check_enough(references, wanted)
    readings = [*references.abnormal, *references.normal]
    slides = [_cells(reading.case, scalings) for reading in watch(readings)]
    count = len(references.abnormal)

    fitted = _fit_cells(readings, scalings)
    slope, intercept = scaling = fitted or _UNSCALED
    rule = rule_for(Cells.joined(slides[count:]))
    levels = np.array([evidence(*cells, rule) for cells in slides])
    weights = np.array([reading.weight for reading in readings])
    heaviest = references.heaviest(CLEAR)
    alarm = fit_alarm(levels[:count], weights[:count], levels[count:], wanted, heaviest)

    def measured(part: slice, right: Floats) -> Estimate:
        hits, misses = weights[part][right[part]], weights[part][~right[part]]
        return share(hits.tolist(), misses.tolist(), max(hits, default=1), heaviest)

    sensitivity = measured(slice(count), levels >= alarm)
    specificity = measured(slice(count, None), levels < alarm)
    rule = rule.model_copy(update={"cutoffs": _scaled(rule.cutoffs, scaling), "alarm": alarm})
    changes = {
        "site": Site(name=site, slope=slope, intercept=intercept, reviewed_slides=len(readings)),
        "screening": rescaled(manifest, scaling).model_copy(update={"slide_rule": rule}),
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
        whole = set(case.record.reasons) <= {Reason.SUSPICIOUS_CELLS}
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


def _cells(case: Case, scalings: dict[str, Scaling]) -> Cells:
    result = read_result(case.folder, case.record)
    return Cells(_unscaled(result.scores, case, scalings), result.leans_high)


def _unscaled(scores: Floats, case: Case, scalings: dict[str, Scaling]) -> Floats:
    return _undo(scores, scalings[case.record.bundle]).astype(np.float32)


def _undo(scores: Floats, scaling: Scaling) -> Floats:
    slope, intercept = scaling
    return recalibrate(scores, 1 / slope, -intercept / slope)


def _scaled(levels: Sequence[float], scaling: Scaling) -> tuple[float, ...]:
    return tuple(recalibrate(np.array(levels), *scaling).clip(1e-7, 1 - 1e-7).tolist())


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
    """Thresholds and cutoffs move with the scores, so that the same cells pass them."""
    screening = screening_of(manifest)
    rule = screening.slide_rule

    def moved(*levels: float) -> tuple[float, ...]:
        return _scaled(_undo(np.array(levels), _scaling_of(manifest)).tolist(), new)

    if lesion := rule.lesion:
        cutoff, high = moved(lesion.cutoff, lesion.high_grade_cutoff)
        lesion = lesion.model_copy(update={"cutoff": cutoff, "high_grade_cutoff": high})
    rule = rule.model_copy(update={"cutoffs": moved(*rule.cutoffs), "lesion": lesion})
    keep, flag = moved(screening.keep_threshold, screening.flag_threshold)
    return screening.model_copy(
        update={"keep_threshold": keep, "flag_threshold": flag, "slide_rule": rule}
    )


def _copy_float_weights(bundle: Path, out: Path) -> None:
    """So that `train screening --from` can go on from the calibrated bundle."""
    if (weights := Path(f"{bundle}.float")).is_dir():
        shutil.copytree(weights, f"{out}.float", dirs_exist_ok=True)
