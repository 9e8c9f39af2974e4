"""Runs methods and their variants over the same folds. All finished work is kept, so it resumes."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

import numpy as np
from joblib import Memory, Parallel, delayed
from tqdm import tqdm

from calibration.arrays import Floats, Integers, Pixels
from edge_app.inference.bundle import Bundle, assemble
from edge_app.screener.classifier import Classifier
from model_export.datasets import Dataset, Sample
from model_export.datasets.folds import assign_folds
from model_export.evaluation import plots
from model_export.evaluation.bundles import INTERVALS, details
from model_export.evaluation.metrics import Predictions, estimate
from model_export.evaluation.page import Section
from model_export.methods import pipeline
from model_export.methods.settings import Settings

_TIMED_IMAGES = 15
_LEAKY = (
    "Rows marked LEAKY were split at random after augmentation, so that copies of a test image, "
    "and its neighbours on the slide, were trained on. They show what that protocol adds, and say "
    "nothing about new patients."
)


@dataclass(frozen=True)
class Entry:
    """One line of the comparison."""

    method: str
    settings: Settings
    leaky: bool = False


@dataclass(frozen=True)
class _Result:
    truth: Integers
    scores: Floats
    groups: Integers
    bundle_bytes: int
    ms_per_image: float


def compare(
    entries: Mapping[str, Entry], dataset: Dataset, folds: int, tested: int, cache: Path, jobs: int
) -> list[Section]:
    """Splits into `folds` and tests on the first `tested` of them."""
    memory = Memory(cache, mmap_mode="r", verbose=0)
    # Part of every key, so that a changed image or program is never answered from the cache.
    files = [sample.path.stat() for sample in dataset.samples]
    stamp = version("papscreen"), [(file.st_size, file.st_mtime_ns) for file in files]
    split = assign_folds(dataset.samples, folds)
    parallel = Parallel(jobs, return_as="generator")

    wanted = {(entry.method, entry.settings.for_features()) for entry in entries.values()}
    described = parallel(delayed(_keep_features)(*one, dataset, stamp, memory) for one in wanted)
    list(tqdm(described, "features", len(wanted)))

    trial = delayed(memory.cache(_try_fold, ignore=["memory"]))
    runs = [(entry, fold) for entry in entries.values() for fold in range(tested)]
    done = parallel(trial(entry, dataset, stamp, split, fold, memory) for entry, fold in runs)
    results = list(tqdm(done, "folds", len(runs)))
    by_name = {name: results[i * tested : (i + 1) * tested] for i, name in enumerate(entries)}
    text = (
        f"{len(dataset.samples)} samples in {len({s.group for s in dataset.samples})} groups, "
        f"tested on {tested} of {folds} folds with the int8 bundles and the device's code. "
        f"{INTERVALS} {_LEAKY if any(entry.leaky for entry in entries.values()) else ''}"
    )
    return _report(by_name, dataset, text)


def _keep_features(
    method: str, settings: Settings, dataset: Dataset, stamp: object, memory: Memory
) -> None:
    _features(method, settings, dataset, stamp, memory)


def _features(
    method: str, settings: Settings, dataset: Dataset, stamp: object, memory: Memory
) -> pipeline.Described:
    unlabelled = [replace(sample, label="") for sample in dataset.samples]
    found: pipeline.Described = memory.cache(_describe)(method, settings, unlabelled, stamp)
    return found


def _describe(
    method: str, settings: Settings, samples: Sequence[Sample], stamp: object
) -> pipeline.Described:
    return pipeline.describe(method, settings, samples)


def _try_fold(
    entry: Entry, dataset: Dataset, stamp: object, split: Integers, fold: int, memory: Memory
) -> _Result:
    described = _features(entry.method, entry.settings.for_features(), dataset, stamp, memory)
    examples = described.examples(dataset, memory)
    taught, left_out = (
        examples[rows] for rows in divide(described.sources, split, fold, entry.leaky)
    )
    stage = pipeline.fit(entry.method, entry.settings, taught)
    manifest = described.completed(stage, dataset.classes)
    some = taught[pipeline.trial_rows(len(taught.labels))]
    files = {**described.files, **pipeline.int8_files(manifest, stage, some.values)}
    bundle = assemble(manifest, files)
    scores = pipeline.run(bundle, stage.steps, left_out.values, ["scores"])["scores"]
    size, ms = sum(map(len, files.values())), _ms_per_image(bundle, described.trial_patches)
    return _Result(left_out.labels, scores, left_out.groups, size, ms)


def divide(sources: Integers, split: Integers, fold: int, leaky: bool) -> tuple[Integers, Integers]:
    """The rows to train on and to test on, given each row's sample and each sample's fold."""
    if leaky:
        drawn = np.random.default_rng(0).permutation(split[sources])
        return np.flatnonzero(drawn != fold), np.flatnonzero(drawn == fold)
    return np.flatnonzero(split[sources] != fold), np.flatnonzero(split == fold)


def _ms_per_image(bundle: Bundle, patches: Pixels) -> float:
    """One image at a time, in processor time, which other jobs do not inflate."""
    classifier, times = Classifier(bundle), []
    for patch in patches[:_TIMED_IMAGES]:
        start = time.process_time()
        classifier.run(np.array([patch]))
        times.append(time.process_time() - start)
    return 1000 * float(np.median(times))


def _report(results: Mapping[str, Sequence[_Result]], dataset: Dataset, text: str) -> list[Section]:
    table, pooled = {}, {}
    for name, folds in results.items():
        columns = zip(*((fold.truth, fold.scores, fold.groups) for fold in folds), strict=True)
        pooled[name] = Predictions(dataset.classes, *map(np.concatenate, columns))
        table[name] = {
            **estimate(pooled[name]),
            "bundle, MB": f"{np.median([fold.bundle_bytes for fold in folds]) / 1e6:.2f}",
            "ms per image": f"{np.median([fold.ms_per_image for fold in folds]):.1f}",
        }
    curves = {name: one.questions().get("abnormal") for name, one in pooled.items()}
    abnormal = {name: curve for name, curve in curves.items() if curve}
    summary = Section(dataset.name, text, table, [plots.roc(abnormal)] if abnormal else [])
    return [summary, *(details(name, predictions) for name, predictions in pooled.items())]
