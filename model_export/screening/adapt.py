"""`train screening --from`: adds a site's own opinion to a bundle's closer looks.

Reviewers label the most suspicious cells, so what they teach is applied to such cells only. It
moves the odds of being abnormal and nothing else: the detector, and what counts as a cell, stay.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import keras
import numpy as np
from sklearn.linear_model import LogisticRegression
from tqdm import trange

from calibration.arrays import Floats, Mask
from edge_app.errors import InputError
from edge_app.inference.bundle import Bundle, open_bundle, read_bundle
from edge_app.inference.layers import log_odds, softmax
from edge_app.inference.manifest import CloserLook
from edge_app.screener.classifier import Classifier
from edge_app.screener.scoring import ABNORMAL, abnormality, screening_of
from edge_app.screener.steps import run_steps
from model_export.datasets import Dataset, Sample, merge
from model_export.datasets.folds import grouped_folds
from model_export.datasets.patches import read_patches
from model_export.datasets.provenance import provenance, was_trained_on
from model_export.errors import ExportError
from model_export.evaluation.metrics import Estimate
from model_export.export import Draft, export, load_draft, quantise
from model_export.methods.stage import Stage, in_turns, step
from model_export.quantise import FloatNetwork
from model_export.screening.augment import Augmenter
from model_export.screening.cells import Pool, train_classifier
from model_export.screening.evaluate import flag_measures, judge_cells
from model_export.screening.figures import plain
from model_export.screening.opinions import TURNED
from model_export.screening.scenes import class_indices, is_abnormal, load_scenes
from model_export.screening.trial import trial
from model_export.sites.calibrating import rescaled

T = TypeVar("T")

_SITE = "site"  # begins the name of every step and file that is added here
_MEMBERS = 3
_STEPS = 300
_MIN_CELLS = 30  # of each kind
_HELD_OUT_PARTS = 4
_ADMITTED = 0.98  # of the site's abnormal cells reach the closer look
_LOWEST_GATE = 0.002


def adapt(
    start_from: str, datasets: Sequence[Dataset], out: Path, seed: int, effort: float
) -> dict[str, dict[str, Estimate]]:
    """Returns the old and the new bundle's figures on groups left out. A worse one is refused."""
    old, base = open_bundle(start_from), _without_site(load_draft(start_from), start_from)
    held_out = _hold_out(old, datasets, seed)
    taught = [dataset.where(~rows) for dataset, rows in zip(datasets, held_out, strict=True)]
    tested = merge(datasets).where(np.concatenate(held_out)).samples

    draft = _with_site(base, replace(old, manifest=base.manifest), merge(taught), seed, effort)
    decisions = trial(taught)
    new = quantise(draft, decisions)
    figures = {"old": _figures(old, tested), "new": _figures(new.bundle, tested)}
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
    export(
        replace(draft, manifest=draft.manifest.model_copy(update=record), int8=new.files),
        decisions,
        out,
    )
    return figures


def _without_site(draft: Draft, name: str) -> Draft:
    """An earlier adaptation and calibration are made anew, not built upon."""
    screening = rescaled(draft.manifest)
    if f"{TURNED}_0.tflite" not in draft.networks:
        raise InputError(f"{name} has no CNN to adapt: start from a bundle of `train screening`")
    steps = draft.manifest.all_steps[len(draft.manifest.steps) :]
    kept = (s for s in steps if not any(name.startswith(_SITE) for name in (s.output, *s.inputs)))
    # The looks become one, so that the site's opinion is heard on all that pass the first.
    look = screening.closer_looks[0].model_copy(update={"steps": tuple(kept)})
    changes = {"screening": screening.model_copy(update={"closer_looks": (look,)}), "site": None}
    parts = _not_own(draft.networks), _not_own(draft.arrays), _not_own(read_bundle(name)[1])
    return Draft(draft.manifest.model_copy(update=changes), *parts)


def _not_own(files: Mapping[str, T]) -> dict[str, T]:
    return {name: content for name, content in files.items() if not name.startswith(_SITE)}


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


def _with_site(base: Draft, int8: Bundle, cells: Dataset, seed: int, effort: float) -> Draft:
    screening, abnormal = screening_of(base.manifest), is_abnormal(class_indices(cells.samples))
    (look,) = screening.closer_looks
    seen = Classifier(int8).observe(read_patches(base.manifest, cells.samples))
    first = run_steps(int8, base.manifest.steps, seen)
    usual = log_odds(run_steps(int8, look.steps, first)["scores"], marked=ABNORMAL)

    folds = grouped_folds(abnormal, np.array([s.group for s in cells.samples]), _MEMBERS, seed)
    members, own = [], np.zeros_like(usual)
    for fold in trange(_MEMBERS, desc="networks", leave=False):
        parent = base.networks[f"{TURNED}_0.tflite"]
        members.append(_fine_tuned(parent, cells.where(folds != fold), seed + fold, effort))
        logits = FloatNetwork(members[-1])(first["standard"][folds == fold])
        own[folds == fold] = log_odds(softmax(logits), marked=ABNORMAL)

    stage = (
        in_turns(members, "standard", range(_MEMBERS), f"{_SITE}_logits")
        + step("softmax", f"{_SITE}_logits", output=f"{_SITE}_scores")
        + step("log_odds", f"{_SITE}_scores", output=f"{_SITE}_own", marked=ABNORMAL)
        + step("log_odds", "scores", output=f"{_SITE}_usual", marked=ABNORMAL)
        + step("join", f"{_SITE}_usual", f"{_SITE}_own", output=f"{_SITE}_both")
        + _weighing(np.hstack([usual, own]), abnormal)
        + step("with_odds", "scores", f"{_SITE}_odds", output=f"{_SITE}_final", marked=ABNORMAL)
        + step("join", f"{_SITE}_final", output="scores")
    )
    gate = np.quantile(abnormality(first["scores"])[abnormal], 1 - _ADMITTED)
    threshold = min(max(float(gate), _LOWEST_GATE), look.threshold)
    changes = {"closer_looks": (CloserLook(threshold=threshold, steps=look.steps + stage.steps),)}
    manifest = base.manifest.model_copy(update={"screening": screening.model_copy(update=changes)})
    return Draft(
        manifest, {**base.networks, **stage.networks}, {**base.arrays, **stage.arrays}, base.int8
    )


def _fine_tuned(parent: keras.Model, cells: Dataset, seed: int, effort: float) -> keras.Model:
    keras.utils.set_random_seed(seed)
    model = keras.models.clone_model(parent)
    model.set_weights(parent.get_weights())
    pool = Pool([(load_scenes([cells], folds=1), 1.0)])
    augmenter = Augmenter(np.random.default_rng(seed), strength=0.3)  # one site has one stain
    train_classifier(model, pool, max(round(effort * _STEPS), 10), augmenter, rate=1e-3)
    return model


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
