"""The way of every method from samples to a bundle: patches, copies, features, fit, int8."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import keras
import numpy as np
from joblib import Memory
from tqdm import trange

from calibration.arrays import Floats, Integers, Pixels
from edge_app.errors import InputError
from edge_app.inference.bundle import Bundle, assemble
from edge_app.inference.manifest import Manifest, Step
from edge_app.screener.steps import run_steps
from model_export import methods
from model_export.datasets import Dataset, Sample
from model_export.datasets.patches import read_patches
from model_export.export import Draft, quantise
from model_export.methods.augment import with_copies
from model_export.methods.examples import Examples
from model_export.methods.settings import Settings
from model_export.methods.stage import Stage

TRIAL_ROWS = 200  # that set the int8 ranges, and on which int8 and float must agree
_BATCH = 64
_CELL_UM = 43.4  # cut around a cell in a field, for a method that takes whole images
_NO_STEP = Step(op="join", inputs=("patches",), output="scores")


@dataclass(frozen=True)
class Described:
    """Samples as a method's feature steps see them, run as on the device."""

    manifest: Manifest
    steps: tuple[Step, ...]
    files: Mapping[str, bytes]
    values: Mapping[str, Floats]
    """A row per patch: first the samples themselves, then their augmented copies."""
    sources: Integers
    """Each row's sample."""
    trial_patches: Pixels

    def examples(self, dataset: Dataset, memory: Memory) -> Examples:
        classes = dataset.classes
        labels = np.array([classes.index(sample.label) for sample in dataset.samples])
        _, groups = np.unique([sample.group for sample in dataset.samples], return_inverse=True)
        return Examples(self.values, labels[self.sources], groups[self.sources], classes, memory)

    def completed(self, stage: Stage, classes: tuple[str, ...]) -> Manifest:
        update = {"steps": self.steps + stage.steps, "classes": classes}
        return self.manifest.model_copy(update=update)


def describe(method: str, settings: Settings, samples: Sequence[Sample]) -> Described:
    """Uses no label, so one result serves every fold."""
    stage, names = methods.module(method).features(settings)
    manifest = Manifest(
        method=method,
        classes=("", ""),  # these and the steps are known after the fit
        steps=(_NO_STEP,),
        patch_px=settings.patch_px,
        patch_um=_patch_um(settings, samples),
    )
    originals = read_patches(manifest, samples)
    patches = with_copies(originals, settings.copies, settings.augment, settings.seed)
    trial = originals[trial_rows(len(originals))]
    files = int8_files(manifest, stage, {"patches": trial})
    values = run(assemble(manifest, files), stage.steps, {"patches": patches}, names)
    sources = np.arange(len(patches)) % len(samples)
    return Described(manifest, stage.steps, files, values, sources, trial)


def fit(method: str, settings: Settings, examples: Examples) -> Stage:
    if len(np.unique(examples.labels)) < 2:
        raise InputError("training needs at least two classes, each in several groups")
    keras.utils.set_random_seed(settings.seed)
    stage: Stage = methods.module(method).fit(examples, settings)
    return stage


def int8_files(manifest: Manifest, stage: Stage, inputs: Mapping[str, Floats]) -> dict[str, bytes]:
    """A stage's networks and arrays as a bundle holds them; `inputs` set the int8 ranges."""

    def trial(bundle: Bundle) -> Floats:
        run_steps(bundle, stage.steps, inputs)
        return np.zeros(1)  # part of a bundle decides nothing

    return dict(quantise(Draft(manifest, stage.networks, stage.arrays), trial).files)


def run(
    bundle: Bundle, steps: Sequence[Step], inputs: Mapping[str, Floats], outputs: Sequence[str]
) -> dict[str, Floats]:
    """In batches, so that only the wanted outputs take up memory."""
    count = len(next(iter(inputs.values())))
    parts = []
    for start in trange(0, count, _BATCH, desc="running", unit="batch", leave=False, delay=1):
        batch = {name: array[start : start + _BATCH] for name, array in inputs.items()}
        values = run_steps(bundle, steps, batch)
        parts.append([values[name] for name in outputs])
    return dict(zip(outputs, map(np.concatenate, zip(*parts, strict=True)), strict=True))


def trial_rows(count: int) -> Integers:
    return np.random.default_rng(0).permutation(count)[:TRIAL_ROWS]


def _patch_um(settings: Settings, samples: Sequence[Sample]) -> float | None:
    scaled = all(sample.um_per_px for sample in samples)
    if not any(sample.point for sample in samples):
        return settings.patch_um if scaled else None
    if not scaled:
        raise InputError("cells in whole fields need a scale: give --um-per-px")
    return settings.patch_um or _CELL_UM
