"""`train screening --from`: adds a site's own opinion to a bundle's second reading.

That opinion is an LDA and boosted SVM on the features of the bundle's large network, which fit in
seconds. It moves the odds of being abnormal and nothing else: the networks, and what counts as a
cell, stay as they are.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import compress
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from tqdm import tqdm

from calibration.arrays import Floats, Integers, Mask
from edge_app.errors import InputError
from edge_app.inference.bundle import Bundle, pack_arrays, read_bundle
from edge_app.inference.manifest import Manifest, Reading, Step
from edge_app.screener.classifier import Classifier
from edge_app.screener.scoring import ABNORMAL, abnormality, screening_of
from edge_app.screener.steps import run_steps
from edge_app.vision.patches import turn
from model_export.datasets import Dataset, Sample
from model_export.datasets.patches import read_patches
from model_export.datasets.provenance import provenance, was_trained_on
from model_export.errors import ExportError
from model_export.evaluation.metrics import Estimate
from model_export.export import write_tested
from model_export.methods.fusion import fit_fusion
from model_export.methods.stage import Stage, step
from model_export.screening.evaluate import flag_measures, judge_cells
from model_export.screening.figures import plain
from model_export.screening.scenes import class_indices, is_abnormal
from model_export.sites.collection import Case
from model_export.sites.guard import lost_groups, lost_slides
from model_export.sites.site_folds import FOLDS, SITE, Weights, digest, fold_file, glass_name

_FEATURES = ("reader", "cnn")  # the second is that of a format 1 bundle
_MIN_CELLS = 30  # of each kind
_ENOUGH_ROWS = 2000  # fewer cells are also shown turned and mirrored
_MIN_SLIDES = 8  # which leaves three for the innermost of three nested splits
_ADMITTED = 0.98  # of the site's abnormal cells get the second reading
_LOWEST_GATE = 0.002
_FOLDS = 4
_INNER_FOLDS = 3


def adapt(
    start_from: str,
    datasets: Sequence[Dataset],
    out: Path,
    seed: int,
    effort: float,
    cases: Sequence[Case] = (),
) -> dict[str, dict[str, Estimate]]:
    """Returns the old and the new bundle's figures, out of fold. A worse one is refused.

    `cases` are the slides of the collection that the cells come from, if they come from one.
    """
    manifest, old = read_bundle(start_from)[0], Weights.read(start_from)
    base, cells = _without_site(old), [cell for dataset in datasets for cell in dataset.samples]
    fresh = ~np.concatenate([was_trained_on(manifest, dataset) for dataset in datasets])
    _check_enough(list(compress(cells, fresh)))
    glass = {case.record.uuid: glass_name(*case.glass) for case in cases}
    new = _with_site(base, cells, glass, seed, effort)

    tested = list(compress(cells, fresh))
    figures = {"old": _figures(old, tested), "new": _figures(new, tested)}
    before, after = (row["AUC"].value for row in figures.values())
    if not after >= before:
        raise ExportError(
            f"the new model is worse on the slides left out (AUC {after:.3f}, was {before:.3f}), "
            "so it was not written; collect more reviewed cells"
        )
    others = (cell for cell in cells if cell.group not in glass)
    if lost := [*lost_slides(cases, old, new), *lost_groups(others, old, new)]:
        raise ExportError(
            f"the new model lowers the priority of reviewed high-grade slides ({', '.join(lost)}), "
            "so it was not written; have their abnormal cells labelled or marked"
        )
    record = {
        "training": provenance(datasets, manifest.training) | {FOLDS: new.manifest.training[FOLDS]},
        "figures": {"adapted_from": Bundle(manifest, {}, {}).identity, "held_out": plain(figures)},
    }
    write_tested(out, new.manifest.model_copy(update=record), new.files)
    return figures


def _without_site(old: Weights) -> Weights:
    """An earlier adaptation is made anew, not built upon."""
    screening = screening_of(old.manifest)
    steps = old.manifest.all_steps[len(old.manifest.steps) :]
    if not any(one.output in _FEATURES for one in steps):
        raise InputError(
            "this bundle's second reading has no network whose features could be fitted to a site: "
            "give --from screening"
        )
    kept = (s for s in steps if not any(name.startswith(SITE) for name in (s.output, *s.inputs)))
    files = {name: data for name, data in old.files.items() if not name.startswith(SITE)}
    return Weights(_reading(old.manifest, screening.second_reading[0].threshold, kept), files)


def _reading(manifest: Manifest, gate: float, steps: Iterable[Step]) -> Manifest:
    reading = {"second_reading": (Reading(threshold=gate, steps=tuple(steps)),)}
    screening = screening_of(manifest).model_copy(update=reading)
    return manifest.model_copy(update={"screening": screening})


def _check_enough(fresh: Sequence[Sample]) -> None:
    abnormal = is_abnormal(class_indices(fresh))
    for kind, rows in (("abnormal", abnormal), ("other", ~abnormal)):
        slides = len({cell.group for cell in compress(fresh, rows)})
        if rows.sum() < _MIN_CELLS or slides < _FOLDS:
            raise InputError(
                f"too few new {kind} cells to adapt on: {rows.sum()} from {slides} "
                f"slides, where {_MIN_CELLS} from {_FOLDS} are needed"
            )
    if (slides := len({cell.group for cell in fresh})) < _MIN_SLIDES:
        raise InputError(
            f"too few new slides to adapt on: {slides}, where {_MIN_SLIDES} are needed"
        )


def _dealt(abnormal: Mask, groups: Integers, count: int, seed: int) -> Integers:
    """Each cell's fold. Slides are dealt out by their share of abnormal cells, and not by their
    size, so that every fit keeps slides of both kinds however few there are."""
    slide = np.unique(groups, return_inverse=True)[1]
    shares = np.bincount(slide, abnormal) / np.bincount(slide)
    order = np.lexsort((np.random.default_rng(seed).random(len(shares)), shares))
    return np.asarray(np.argsort(order)[slide] % count)


def _with_site(
    base: Weights, cells: Sequence[Sample], glass: Mapping[str, str], seed: int, effort: float
) -> Weights:
    """Fitted on all the cells, and once more without each fold. `glass` names some groups."""
    ways = int(np.clip(round(effort * min(8, _ENOUGH_ROWS / len(cells))), 1, 8))
    names = [glass.get(cell.group, cell.group) for cell in cells]
    values, kinds = _readings(base.open(), cells, ways), is_abnormal(class_indices(cells))
    folds = _dealt(kinds, np.array(names), _FOLDS, seed)
    abnormal, groups = np.repeat(kinds, ways), np.repeat(names, ways)

    def fitted(rows: Mask) -> Stage:
        some = {name: value[rows] for name, value in values.items()}
        return _site_stage(base.manifest, some, abnormal[rows], groups[rows], seed)

    stage = fitted(np.ones_like(abnormal))
    arrays = stage.arrays | {
        fold_file(fold, name): own
        for fold in range(_FOLDS)
        for name, own in fitted(np.repeat(folds != fold, ways)).arrays.items()
    }
    (reading,) = screening_of(base.manifest).second_reading
    gate = float(np.quantile(abnormality(values["first"])[abnormal], 1 - _ADMITTED))
    gate = min(max(gate, _LOWEST_GATE), reading.threshold)
    manifest = _reading(base.manifest, gate, reading.steps + stage.steps)
    fold_of = dict(zip(names, folds.tolist(), strict=True))
    fold_of |= {group: fold_of[name] for group, name in glass.items() if name in fold_of}
    training = {FOLDS: {digest(name): fold for name, fold in fold_of.items()}}
    files = {**base.files, **{name: pack_arrays(own) for name, own in arrays.items()}}
    return Weights(manifest.model_copy(update={"training": training}), files)


def _site_stage(
    manifest: Manifest, values: Mapping[str, Floats], abnormal: Mask, groups: Integers, seed: int
) -> Stage:
    """The site's opinion, weighed against the usual one on cells that it was not fitted on."""

    def opinion(rows: Mask) -> Stage:
        learned = {name: values[name][rows] for name in _FEATURES if name in values}
        labels, scores = abnormal[rows].astype(int), f"{SITE}_scores"
        try:
            fusion = fit_fusion({}, learned, labels, groups[rows], 2, output=scores, seed=seed)
        except ValueError as error:  # AdaBoost's, when its first SVM is no better than chance
            raise ExportError(
                "a fit on some slides does not tell the cells of the others apart, so nothing was "
                "written; have cells of both kinds labelled on more slides"
            ) from error
        return (
            fusion
            + step("log_odds", scores, output=f"{SITE}_own", marked=np.array([0, 1]))
            + step("log_odds", "scores", output=f"{SITE}_usual", marked=ABNORMAL)
            + step("join", f"{SITE}_usual", f"{SITE}_own", output=f"{SITE}_both")
        )

    folds, both = _dealt(abnormal, groups, _INNER_FOLDS, seed), np.zeros((len(groups), 2))
    for fold in range(_INNER_FOLDS):
        own = opinion(folds != fold)
        opinions = run_steps(Bundle(manifest, {}, own.arrays), own.steps, values)
        both[folds == fold] = opinions[f"{SITE}_both"][folds == fold]
    return (
        opinion(np.ones_like(abnormal))
        + _weighing(both, abnormal)
        + step("with_odds", "scores", f"{SITE}_odds", output=f"{SITE}_final", marked=ABNORMAL)
        + step("join", f"{SITE}_final", output="scores")
    )


def _readings(bundle: Bundle, cells: Sequence[Sample], ways: int) -> dict[str, Floats]:
    """The `first` and second `scores`, and the features of each cell, turned several ways."""
    classifier, parts = Classifier(bundle), []
    (reading,) = screening_of(bundle.manifest).second_reading
    for cell in tqdm(cells, "cells", leave=False, disable=None):
        picture = read_patches(bundle.manifest, [cell])
        turned = np.concatenate([turn(picture, way=way) for way in range(ways)])
        first = run_steps(bundle, bundle.manifest.steps, classifier.observe(turned))
        second = run_steps(bundle, reading.steps, first)
        kept = {name: second[name] for name in ("scores", *_FEATURES) if name in second}
        parts.append(kept | {"first": first["scores"]})
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _weighing(opinions: Floats, abnormal: Mask) -> Stage:
    """The slide rule stays, so the typical abnormal cell may not score lower than it did."""
    weights = LogisticRegression().fit(opinions, abnormal).coef_.T.clip(0)
    weighed = opinions @ weights
    fitted = LogisticRegression().fit(weighed, abnormal).intercept_
    floor = np.median(opinions[abnormal, 0]) - np.median(weighed[abnormal])
    bias = np.maximum(fitted, floor)
    return step("linear", f"{SITE}_both", output=f"{SITE}_odds", weights=weights, bias=bias)


def _figures(weights: Weights, cells: Sequence[Sample]) -> dict[str, Estimate]:
    """Each cell is judged by the fit that did not see its slide."""
    fits = [weights.without([cell.group]) for cell in cells]
    chosen, scores = np.zeros(len(cells), int), np.zeros(len(cells))
    for fit in {fit.key: fit for fit in fits}.values():
        rows = np.array([other.key == fit.key for other in fits])
        chosen[rows], scores[rows] = judge_cells(fit.open(), list(compress(cells, rows)))
    found = flag_measures(cells, is_abnormal(chosen), scores)
    return {name: found[name] for name in ("AUC", "sensitivity", "specificity")}
