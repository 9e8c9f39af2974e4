"""What a bundle's manifest says of the data that it was trained on."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from pydantic import JsonValue

from calibration.arrays import Mask
from edge_app.inference.manifest import Manifest
from model_export.datasets import Dataset, merge


def provenance(
    datasets: Sequence[Dataset], earlier: Mapping[str, Any] | None = None
) -> dict[str, JsonValue]:
    """`earlier` is that of the bundle which this one goes on from."""
    earlier, everything = earlier or {}, merge(datasets)
    groups = {*earlier.get("groups", "").split(), *_digests(everything)}
    return {
        "data": earlier.get("data", {}) | {dataset.name: dataset.credit for dataset in datasets},
        "samples": earlier.get("samples", 0) + len(everything.samples),
        "groups": " ".join(sorted(groups)),
    }


def was_trained_on(manifest: Manifest, dataset: Dataset) -> Mask:
    """For each sample, whether its group was."""
    return np.isin(_digests(merge([dataset])), str(manifest.training.get("groups", "")).split())


def _digests(dataset: Dataset) -> list[str]:
    """A group's own name may be a patient's, and bundles travel."""
    return [hashlib.sha256(sample.group.encode()).hexdigest()[:12] for sample in dataset.samples]
