"""`train screening --from`: adds a site's own opinion to a bundle's second reading.

That opinion is an LDA and boosted SVM on the features of the bundle's large network, which fit in
seconds. It moves the odds of being abnormal and nothing else: the networks, and what counts as a
cell, stay as they are.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from tqdm import tqdm

from calibration.arrays import Floats, Mask
from edge_app.errors import InputError
from edge_app.inference.bundle import Bundle, assemble, open_bundle, pack_arrays, read_bundle
from edge_app.inference.manifest import Manifest, Reading
from edge_app.screener.classifier import Classifier
from edge_app.screener.scoring import ABNORMAL, abnormality, screening_of
from edge_app.screener.steps import run_steps
from edge_app.vision.patches import turn
from model_export.datasets import Dataset, Sample, merge
from model_export.datasets.folds import grouped_folds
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
from model_export.sites.calibrating import rescaled

_SITE = "site"  # begins the name of every step and file that is added here
_FEATURES = ("reader", "cnn")  # the second is that of a format 1 bundle
_MIN_CELLS = 30  # of each kind
_HELD_OUT_PARTS = 4
_INNER_PARTS = 3
_ADMITTED = 0.98  # of the site's abnormal cells reach the second reading
_LOWEST_GATE = 0.002


def adapt(
    start_from: str, datasets: Sequence[Dataset], out: Path, seed: int, effort: float
) -> dict[str, dict[str, Estimate]]:
    """Returns the old and the new bundle's figures on groups left out. A worse one is refused."""
    old = open_bundle(start_from)
    base, files = _without_site(start_from)
    held_out = _hold_out(old, datasets, seed)
    taught = [dataset.where(~rows) for dataset, rows in zip(datasets, held_out, strict=True)]
    tested = merge(datasets).where(np.concatenate(held_out)).samples

    manifest, added = _with_site(assemble(base, files), merge(taught).samples, seed, effort)
    files |= added
    figures = {"old": _figures(old, tested), "new": _figures(assemble(manifest, files), tested)}
    before, after = (row["AUC"].value for row in figures.values())
    if not after >= before:
        raise ExportError(
            f"the new model is worse on the slides left out (AUC {after:.3f}, was {before:.3f}), "
            "so it was not written; collect more reviewed cells"
        )
    record = {
        "training": provenance(taught, old.manifest.training),
        "figures": {"adapted_from": old.identity, "held_out": plain(figures)},
    }
    write_tested(out, manifest.model_copy(update=record), files)
    return figures


def _without_site(name: str) -> tuple[Manifest, dict[str, bytes]]:
    """An earlier adaptation and calibration are made anew, not built upon."""
    manifest, files = read_bundle(name)
    screening = rescaled(manifest)
    steps = manifest.all_steps[len(manifest.steps) :]
    if not any(one.output in _FEATURES for one in steps):
        raise InputError(f"{name} has no second reading: start from a bundle of `train screening`")
    kept = (s for s in steps if not any(name.startswith(_SITE) for name in (s.output, *s.inputs)))
    reading = screening.second_reading[0].model_copy(update={"steps": tuple(kept)})
    changes = {
        "screening": screening.model_copy(update={"second_reading": (reading,)}),
        "site": None,
    }
    return manifest.model_copy(update=changes), {
        file: data for file, data in files.items() if not file.startswith(_SITE)
    }


def _hold_out(old: Bundle, datasets: Sequence[Dataset], seed: int) -> list[Mask]:
    """For each data set: a share of the groups that the old bundle has not seen either."""
    samples = merge(datasets).samples
    abnormal, groups = is_abnormal(class_indices(samples)), np.array([s.group for s in samples])
    fresh = ~np.concatenate([was_trained_on(old.manifest, dataset) for dataset in datasets])
    for kind, rows in (("abnormal", fresh & abnormal), ("other", fresh & ~abnormal)):
        if rows.sum() < _MIN_CELLS or len(set(groups[rows])) < _HELD_OUT_PARTS:
            raise InputError(
                f"too few new {kind} cells to adapt on: {rows.sum()} from {len(set(groups[rows]))} "
                f"slides, where {_MIN_CELLS} from {_HELD_OUT_PARTS} are needed"
            )
    held_out = np.zeros(len(samples), bool)
    held_out[fresh] = grouped_folds(abnormal[fresh], groups[fresh], _HELD_OUT_PARTS, seed) == 0
    return np.split(held_out, np.cumsum([len(dataset.samples) for dataset in datasets])[:-1])


def _with_site(
    base: Bundle, cells: Sequence[Sample], seed: int, effort: float
) -> tuple[Manifest, dict[str, bytes]]:
    """The new manifest, and the files that it adds."""
    screening, ways = screening_of(base.manifest), int(np.clip(round(8 * effort), 1, 8))
    values = _readings(base, cells, ways)
    abnormal = np.repeat(is_abnormal(class_indices(cells)), ways)
    groups = np.repeat([cell.group for cell in cells], ways)

    def fitted(rows: Mask) -> Stage:
        learned = {name: values[name][rows] for name in _FEATURES if name in values}
        labels, scores = abnormal[rows].astype(int), f"{_SITE}_scores"
        return (
            fit_fusion({}, learned, labels, groups[rows], 2, output=scores, seed=seed)
            + step("log_odds", scores, output=f"{_SITE}_own", marked=np.array([0, 1]))
            + step("log_odds", "scores", output=f"{_SITE}_usual", marked=ABNORMAL)
            + step("join", f"{_SITE}_usual", f"{_SITE}_own", output=f"{_SITE}_both")
        )

    folds, both = grouped_folds(abnormal, groups, _INNER_PARTS, seed), np.zeros((len(groups), 2))
    for fold in range(_INNER_PARTS):
        own = fitted(folds != fold)
        opinions = run_steps(Bundle(base.manifest, {}, own.arrays), own.steps, values)
        both[folds == fold] = opinions[f"{_SITE}_both"][folds == fold]
    stage = (
        fitted(np.ones_like(abnormal))
        + _weighing(both, abnormal)
        + step("with_odds", "scores", f"{_SITE}_odds", output=f"{_SITE}_final", marked=ABNORMAL)
        + step("join", f"{_SITE}_final", output="scores")
    )
    (reading,) = screening.second_reading
    gate = float(np.quantile(values["first"][abnormal], 1 - _ADMITTED))
    threshold = min(max(gate, _LOWEST_GATE), reading.threshold)
    changes = {"second_reading": (Reading(threshold=threshold, steps=reading.steps + stage.steps),)}
    manifest = base.manifest.model_copy(update={"screening": screening.model_copy(update=changes)})
    return manifest, {name: pack_arrays(arrays) for name, arrays in stage.arrays.items()}


def _readings(bundle: Bundle, cells: Sequence[Sample], ways: int) -> dict[str, Floats]:
    """The first score, the second's `scores` and the features of each cell, turned several ways."""
    classifier, parts = Classifier(bundle), []
    (reading,) = screening_of(bundle.manifest).second_reading
    for cell in tqdm(cells, "cells", leave=False, disable=None):
        picture = read_patches(bundle.manifest, [cell])
        turned = np.concatenate([turn(picture, way=way) for way in range(ways)])
        first = run_steps(bundle, bundle.manifest.steps, classifier.observe(turned))
        second = run_steps(bundle, reading.steps, first)
        kept = {name: second[name] for name in ("scores", *_FEATURES) if name in second}
        parts.append(kept | {"first": abnormality(first["scores"])})
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _weighing(opinions: Floats, abnormal: Mask) -> Stage:
    """The slide rule stays, so the typical abnormal cell may not score lower than it did."""
    weights = LogisticRegression().fit(opinions, abnormal).coef_.T.clip(0)
    weighed = opinions @ weights
    fitted = LogisticRegression().fit(weighed, abnormal).intercept_
    floor = np.median(opinions[abnormal, 0]) - np.median(weighed[abnormal])
    bias = np.maximum(fitted, floor)
    return step("linear", f"{_SITE}_both", output=f"{_SITE}_odds", weights=weights, bias=bias)


def _figures(bundle: Bundle, samples: Sequence[Sample]) -> dict[str, Estimate]:
    chosen, scores = judge_cells(bundle, samples)
    found = flag_measures(samples, is_abnormal(chosen), scores)
    return {name: found[name] for name in ("AUC", "sensitivity", "specificity")}
