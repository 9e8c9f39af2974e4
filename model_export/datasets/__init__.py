"""Loaders for the published sets, folders per class and label tables."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from edge_app.errors import InputError
from model_export.datasets.labels import read_class_folders, read_labels
from model_export.datasets.published import read_bttfa, read_cric, read_herlev, read_sipakmed
from model_export.datasets.sample import Dataset, Sample

__all__ = ["Dataset", "Sample", "load", "merge"]


def load(path: Path | str, um_per_px: float | None = None) -> Dataset:
    """Recognises a data set by its layout. `um_per_px` is for samples that state no scale."""
    dataset = _read(Path(path))
    if not dataset.samples:
        raise InputError(
            f"{path} holds no labelled images: give a published set, one folder per class, "
            "or a folder with a labels.csv"
        )
    samples = (replace(s, um_per_px=s.um_per_px or um_per_px) for s in dataset.samples)
    return replace(dataset, samples=tuple(samples))


def merge(datasets: Sequence[Dataset]) -> Dataset:
    """Group 1 of one set is not group 1 of another."""
    samples = (replace(s, group=f"{d.name}/{s.group}") for d in datasets for s in d.samples)
    return Dataset(" + ".join(dataset.name for dataset in datasets), tuple(samples))


def _read(path: Path) -> Dataset:
    if not path.exists():
        raise InputError(f"there is no data set at {path}")
    if path.is_file():
        return Dataset(path.resolve().parent.name, tuple(read_labels(path)))
    for file in path.iterdir():
        if file.name.lower() == "labels.csv":
            return _read(file)
    for reader in (read_cric, read_herlev, read_sipakmed, read_bttfa):
        if dataset := reader(path):
            return dataset
    return Dataset(path.resolve().name, tuple(read_class_folders(path)))
