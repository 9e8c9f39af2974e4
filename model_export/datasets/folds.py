"""Splits samples into folds that never part a group."""

import warnings
from collections.abc import Sequence

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

from calibration.arrays import Integers
from edge_app.errors import InputError
from model_export.datasets.sample import Sample


def assign_folds(samples: Sequence[Sample], count: int = 5, seed: int = 0) -> Integers:
    """Each sample's fold: the data set's own if it has that many, else balanced by class."""
    prescribed = [sample.fold for sample in samples]
    if set(prescribed) == set(range(count)):
        return np.array(prescribed)
    labels, groups = [s.label for s in samples], [s.group for s in samples]
    return grouped_folds(np.array(labels), np.array(groups), count, seed)


def grouped_folds(labels: Integers, groups: Integers, count: int, seed: int = 0) -> Integers:
    largest_class = int(np.unique(labels, return_counts=True)[1].max())
    if min(len(set(groups)), largest_class) < count:
        raise InputError(f"{count} folds need at least {count} groups, and as many of one class")
    folds = np.empty(len(labels), int)
    splitter = StratifiedGroupKFold(count, shuffle=True, random_state=seed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a rare class may well be absent from some folds
        for fold, (_, members) in enumerate(splitter.split(labels, labels, groups)):
            folds[members] = fold
    return folds
