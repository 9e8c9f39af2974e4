"""Fits a bundle's probabilities and slide rule to reviewed slides."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from calibration.arrays import Floats
from edge_app.cases.scan import CLEAR
from edge_app.errors import InputError
from edge_app.inference.bundle import Bundle, read_bundle, write_bundle
from edge_app.inference.manifest import Manifest, Site, SlideRule
from edge_app.scan.tiles import has_scan
from edge_app.screener.scoring import abnormality
from edge_app.slide.result import REVIEW_REASONS, Reason
from edge_app.slide.rule import margins
from edge_app.store.reviews import NEEDS_GLASS, UNSATISFACTORY
from edge_app.store.slides import read_result
from model_export.evaluation.metrics import Estimate
from model_export.sites.collection import Case, by_site
from model_export.sites.fitting import fit_alarm, fit_scaling, slides_needed
from model_export.sites.guard import is_high_grade
from model_export.sites.references import Reference, References, share, weigh
from model_export.sites.rescreening import Rescreener, Scores
from model_export.sites.signing import for_site
from model_export.sites.site_folds import Weights
from model_export.sites.thresholds import UNSCALED, Scaling, rescaled, scaling_of, shifted, undo
from model_export.sites.training_set import cell_labels, is_abnormal

MIN_ABNORMAL, MIN_NORMAL = 20, 30
EARLIER = "site_calibration"
"""The key in a manifest's `training` of the scalings of earlier bundles with the same weights."""

Watch = Callable[[Sequence[Case]], Iterable[Case]]
_FOR_A_PERSON = REVIEW_REASONS - {Reason.SUSPICIOUS_CELLS}  # whatever the rule says
_MAX_SHIFT = 3.0  # in log-odds, however many of the site's lesions have a high priority anyway
_NO_EVIDENCE = -20.0
_SPARE = 0.05  # in log-odds, under the weakest high-grade slide


@dataclass(frozen=True)
class Calibration:
    abnormal_slides: int
    normal_slides: int
    screened_again: int
    scaling: Scaling | None
    """`None` if the labelled cells could not give one."""
    sensitivity: Estimate
    specificity: Estimate


class _Scorer:
    """A slide's scores before any site's scaling, by weights that were not fitted on it."""

    def __init__(self, bundle: str, manifest: Manifest, site: str, cases: Sequence[Case]) -> None:
        earlier = TypeAdapter(dict[str, Scaling]).validate_python(
            manifest.training.get(EARLIER, {})
        )
        forms = (manifest, *(for_site(manifest, name) for name in _open_to(manifest, site, cases)))
        self.scalings = earlier | {Bundle(one, {}, {}).identity: scaling_of(one) for one in forms}
        """By identity, each bundle whose scores come from these weights."""
        self._weights, self._again = Weights.read(bundle), Rescreener(cases)

    def has_stored_scores(self, case: Case) -> bool:
        is_unseen = self._again.unseen_by(self._weights, case) is self._weights
        return is_unseen and case.record.bundle in self.scalings

    def can_score(self, case: Case) -> bool:
        return self.has_stored_scores(case) or has_scan(case.folder)

    def slide(self, case: Case) -> Scores:
        if not self.has_stored_scores(case):
            return self._again.scores(case, self._again.unseen_by(self._weights, case))
        result = read_result(case.folder, case.record)
        stored = result.scores, result.high_scores, result.group_scores
        return Scores(*(self._unscaled(scores, case) for scores in stored))

    def cells(self, case: Case, ids: Sequence[int]) -> Floats:
        assert case.summary
        if ids and not self.has_stored_scores(case):
            weights = self._again.unseen_by(self._weights, case)
            return abnormality(self._again.chances(case, weights, ids))
        stored = np.array([case.summary.gallery[number].score for number in ids])
        return self._unscaled(stored, case) if ids else stored

    def _unscaled(self, scores: Floats, case: Case) -> Floats:
        return undo(scores, self.scalings[case.record.bundle]).astype(np.float32)


def calibrate(
    cases: Sequence[Case], site: str, bundle: str, wanted: float, out: Path, watch: Watch = iter
) -> Calibration:
    """Writes a bundle with the same weights to `out`. `cases` may be of further sites too."""
    if out.exists() and any(out.iterdir()):
        raise InputError(f"{out} is not empty: choose a new folder")
    manifest, contents = read_bundle(bundle)
    rule, scorer = rescaled(manifest).slide_rule, _Scorer(bundle, manifest, site, cases)
    references, left_out = _references(cases, scorer)
    _check_enough(references, wanted, left_out)
    readings, count = [*references.abnormal, *references.normal], len(references.abnormal)
    grave = [case for case in cases if is_high_grade(case) and scorer.can_score(case)]
    needed = {case.record.uuid: case for case in (*(one.case for one in readings), *grave)}
    level_of = {c.record.uuid: _level(scorer.slide(c), rule) for c in watch([*needed.values()])}

    fitted = _fit_cells(readings, scorer)
    slope, intercept = scaling = fitted or UNSCALED
    levels = np.array([level_of[reading.case.record.uuid] for reading in readings])
    weights = np.array([reading.weight for reading in readings])
    heaviest = references.heaviest(CLEAR)
    alarm = fit_alarm(levels[:count], weights[:count], levels[count:], wanted, heaviest)
    caught = (level for case in grave if (level := level_of[case.record.uuid]) >= 0)
    alarm = min(alarm, min(caught, default=np.inf) - _SPARE)

    def measured(part: slice, right: Floats) -> Estimate:
        hits, misses = weights[part][right[part]], weights[part][~right[part]]
        return share(hits.tolist(), misses.tolist(), max(hits, default=1), heaviest)

    sent = (levels >= alarm) | [bool(_FOR_A_PERSON & {*r.case.record.reasons}) for r in readings]
    sensitivity = measured(slice(count), sent)
    specificity = measured(slice(count, None), ~sent)
    changes = {
        "site": Site(name=site, slope=slope, intercept=intercept, reviewed_slides=len(readings)),
        "screening": shifted(rescaled(manifest, scaling), slope * alarm),
        "training": manifest.training | {EARLIER: {k: list(v) for k, v in scorer.scalings.items()}},
        "figures": manifest.figures
        | {"site": {"sensitivity": str(sensitivity), "specificity": str(specificity)}},
    }
    write_bundle(out, manifest.model_copy(update=changes), contents)
    again = sum(not scorer.has_stored_scores(reading.case) for reading in readings)
    return Calibration(count, len(readings) - count, again, fitted, sensitivity, specificity)


def _open_to(manifest: Manifest, site: str, cases: Sequence[Case]) -> set[str]:
    """The sites for which this bundle may have been signed as it is."""
    return set() if manifest.site else {site, *by_site(cases)}


def _references(cases: Sequence[Case], scorer: _Scorer) -> tuple[References, Counter[str]]:
    """From the first whole scan of each glass slide; and why the others do not count.

    Each site is weighed by itself, since each has its own share of slides read.
    """
    first: dict[object, Case] = {}
    why: dict[str, str] = {}
    for case in cases:
        uuid = case.record.uuid
        if fault := _fault(case, scorer):
            why[uuid] = fault
        elif case.glass in first:
            why[uuid] = "repeat a glass slide"
        elif scorer.can_score(case):
            first[case.glass] = case
        else:  # it was there to be read, so the slides that were stand for it
            first[case.glass] = replace(case, reviews=())
            why[uuid] = "need screening again by this bundle, but their scan was not collected"
    sites = [weigh(members) for members in by_site(first.values()).values()]
    references = References(
        sum((site.readings for site in sites), ()), sum((site.unread for site in sites), ())
    )
    counted = {one.case.record.uuid for one in (*references.abnormal, *references.normal)}
    others = (case for case in cases if case.record.uuid not in counted)
    return references, Counter(why.get(c.record.uuid) or _why_unread(c) for c in others)


def _fault(case: Case, scorer: _Scorer) -> str | None:
    """A partial scan is read only if the rule fired, so such scans would flatter the rule."""
    if case.scan.is_superseded:
        return "were screened anew by `validate`"
    if not case.summary:
        return "have a damaged result"
    if not scorer.can_score(case) and read_result(case.folder, case.record).layout is None:
        return "were screened by papscreen 0.1.0, which kept no scan to screen again"
    reasons = sorted(set(case.record.reasons) - REVIEW_REASONS)
    return f"fell short ({', '.join(reasons)})".replace("_", " ") if reasons else None


def _why_unread(case: Case) -> str:
    if not case.review:
        return "have no review"
    if case.record.outcome == CLEAR and not case.review.on_glass:
        return "were clear, and were not read on the glass"
    if case.review.finding in (NEEDS_GLASS, UNSATISFACTORY):
        return f"were reviewed as {case.review.finding}"
    return "were clear, and were not drawn to be read"


def _check_enough(references: References, wanted: float, left_out: Counter[str]) -> None:
    abnormal, normal = references.abnormal, references.normal
    if len(abnormal) < MIN_ABNORMAL or len(normal) < MIN_NORMAL:
        causes = "; ".join(f"{count:,} {why}" for why, count in left_out.most_common())
        raise InputError(
            f"too few adequate slides were read: {len(abnormal)} abnormal and {len(normal)} "
            f"normal, where {MIN_ABNORMAL} and {MIN_NORMAL} are needed"
            + (f". Of the others, {causes}" if causes else "")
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


def _level(scores: Scores, rule: SlideRule) -> float:
    """The largest shift of the rule under which this slide still goes to review."""
    low, high = margins(*scores, rule)
    return _MAX_SHIFT if high >= 0 else float(np.clip(max(low, high), _NO_EVIDENCE, _MAX_SHIFT))


def _fit_cells(readings: Sequence[Reference], scorer: _Scorer) -> Scaling | None:
    scores, abnormal, weights = [], [], []
    for reading in readings:
        labels = cell_labels(reading.case)
        scores += scorer.cells(reading.case, list(labels)).tolist()
        abnormal += [is_abnormal(label) for label in labels.values()]
        weights += [reading.weight] * len(labels)
    return fit_scaling(np.array(scores), np.array(abnormal, bool), np.array(weights))
