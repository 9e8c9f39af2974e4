"""Trains a method into a bundle, with figures from groups that it left out."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
from joblib import Memory

from edge_app.inference.bundle import read_bundle, write_bundle
from model_export import methods
from model_export.datasets import Dataset, merge
from model_export.datasets.folds import assign_folds
from model_export.datasets.provenance import provenance
from model_export.evaluation.bundles import predict
from model_export.evaluation.metrics import Estimate, estimate
from model_export.export import Draft, export, labelling
from model_export.methods import pipeline
from model_export.methods.settings import Settings


def train(
    method: str, settings: Settings, datasets: Sequence[Dataset], out: Path, hold_out: bool
) -> dict[str, Estimate]:
    """Returns the figures on the fifth of the groups that was held out, if one was."""
    everything = merge(datasets)
    is_taught = np.ones(len(everything.samples), bool)
    if hold_out:
        is_taught = assign_folds(everything.samples, seed=settings.seed) != 0
    taught = everything.where(is_taught)
    described = pipeline.describe(method, settings, taught.samples)
    stage = pipeline.fit(method, settings, described.examples(taught, Memory()))
    whole = methods.module(method).features(settings)[0] + stage
    kept = np.split(is_taught, np.cumsum([len(dataset.samples) for dataset in datasets]))
    training = provenance(list(map(Dataset.where, datasets, kept)))
    training["settings"] = settings.model_dump(mode="json")
    manifest = described.completed(stage, taught.classes).model_copy(update={"training": training})
    draft = Draft(manifest, whole.networks, whole.arrays)
    result = export(draft, labelling(described.trial_patches), out)
    if not hold_out:
        return {}
    figures = estimate(predict(result.bundle, everything.where(~is_taught)))
    _record(out, figures)
    return figures


def _record(out: Path, figures: dict[str, Estimate]) -> None:
    manifest, files = read_bundle(out)
    held_out = {
        name: {key: round(value, 4) for key, value in asdict(figure).items()}
        for name, figure in figures.items()
        if not math.isnan(figure.value)
    }
    write_bundle(out, manifest.model_copy(update={"figures": manifest.figures | held_out}), files)
