"""Which labels mean disease, and which belong together."""

from collections.abc import Sequence
from dataclasses import replace

from edge_app.errors import InputError
from edge_app.field import HIGH_GRADE, LOW_GRADE
from edge_app.table import spelling
from model_export.datasets.published import HERLEV_ABNORMAL, SIPAKMED_ABNORMAL
from model_export.datasets.sample import Dataset

TWO_CLASSES = ("abnormal", "normal")

_LOW_GRADE = (*LOW_GRADE, "light_dysplastic", "moderate_dysplastic")
_PLAIN_WORDS = ("abnormal", "positive", "high", "cancer", "malignant", "adenocarcinoma")
_ABNORMAL = {
    spelling(label)
    for label in (*LOW_GRADE, *HIGH_GRADE, *HERLEV_ABNORMAL, *SIPAKMED_ABNORMAL, *_PLAIN_WORDS)
}


def is_abnormal(label: str) -> bool:
    return spelling(label) in _ABNORMAL


def in_two_classes(dataset: Dataset) -> Dataset:
    samples = (replace(s, label=TWO_CLASSES[not is_abnormal(s.label)]) for s in dataset.samples)
    merged = replace(dataset, samples=tuple(samples))
    if merged.classes != TWO_CLASSES:
        names = ", ".join(dataset.classes)
        raise InputError(f"cannot part {names} into normal and abnormal: rename the classes so")
    return merged


def decisions(classes: Sequence[str]) -> dict[str, list[list[str]]]:
    """The choices that lead to a class, coarse to fine: by name, the classes behind each answer."""
    normal = [name for name in classes if not is_abnormal(name)]
    low = [name for name in classes if name in _LOW_GRADE]
    high = [name for name in classes if name not in normal + low]
    choices = {
        "normal or abnormal": [normal, low + high],
        "low or high grade": [low, high],
        "which high grade" if low else "which abnormal class": [[name] for name in high],
        "which low grade": [[name] for name in low],
        "which normal class": [[name] for name in normal],
    }
    return {name: answers for name, answers in choices.items() if len(answers) > 1 and all(answers)}
