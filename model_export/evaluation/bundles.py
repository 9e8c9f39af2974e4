"""Measures a bundle that gives one label per picture."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import binary_fill_holes, binary_opening

from calibration.arrays import Floats, Integers, Mask
from edge_app.capture.images import read_image
from edge_app.errors import InputError
from edge_app.inference.bundle import Bundle
from edge_app.vision.patches import whole
from model_export.datasets import Dataset, Sample
from model_export.datasets.classes import TWO_CLASSES, decisions, in_two_classes
from model_export.datasets.patches import read_patches
from model_export.datasets.provenance import was_trained_on
from model_export.evaluation import plots
from model_export.evaluation.metrics import Predictions, bootstrap, confusion, estimate
from model_export.evaluation.page import Section
from model_export.methods.pipeline import run

INTERVALS = (
    "In brackets: 95% intervals, bootstrapped over groups. Accuracy is over all classes. The other "
    "measures are of abnormal against normal or, where the class names do not tell which is which, "
    "the mean of each class against the rest."
)


def evaluate(bundle: Bundle, dataset: Dataset) -> list[Section]:
    dataset, scope = unseen_part(bundle, dataset)
    predictions = predict(bundle, dataset)
    text = f"{len(dataset.samples)} samples in {len(set(predictions.groups))} groups. {INTERVALS}"
    sections = [Section(dataset.name, text, {scope: estimate(predictions)})]
    sections.append(details("Classes", predictions))
    masked = [sample for sample in dataset.samples if sample.mask]
    if masked and any(step.output == "region" for step in bundle.manifest.steps):
        sections += _regions(bundle, masked)
    return sections


def unseen_part(bundle: Bundle, dataset: Dataset) -> tuple[Dataset, str]:
    """Without the groups that the bundle was trained on, unless there are no others; and which."""
    unseen = dataset.where(~was_trained_on(bundle.manifest, dataset))
    if unseen.samples:
        return unseen, "groups not trained on"
    return dataset, "TRAINING DATA, so too good to be true"


def predict(bundle: Bundle, dataset: Dataset) -> Predictions:
    classes = bundle.manifest.classes
    if classes == TWO_CLASSES and not set(dataset.classes) <= set(classes):
        dataset = in_two_classes(dataset)
    if unknown := sorted(set(dataset.classes) - set(classes)):
        raise InputError(
            f"{dataset.name} has the class {unknown[0]}, but the bundle knows {', '.join(classes)}"
        )
    truth = np.array([classes.index(sample.label) for sample in dataset.samples])
    groups = np.array([sample.group for sample in dataset.samples])
    return Predictions(classes, truth, _output(bundle, dataset.samples, "scores"), groups)


def details(title: str, predictions: Predictions) -> Section:
    """The accuracy of each choice on the way to a class, the confusion matrix and ROC curves."""
    classes = predictions.classes
    stages = {name: _stage(predictions, answers) for name, answers in decisions(classes).items()}
    counts = confusion(predictions.truth, predictions.chosen, len(classes))
    return Section(
        title,
        "Each choice is judged on the samples that truly belong to one of its answers.",
        {name: row for name, row in stages.items() if row},
        [plots.confusion_matrix(counts, classes), plots.roc(predictions.questions())],
    )


def _stage(predictions: Predictions, answers: list[list[str]]) -> dict[str, object]:
    route = np.array([np.isin(predictions.classes, answer) for answer in answers])
    rows = np.asarray(route[:, predictions.truth].any(axis=0))
    right = route[(predictions.scores @ route.T).argmax(axis=1), predictions.truth][rows]
    if not rows.any():
        return {}
    figures = bootstrap(lambda some: {"accuracy": right[some].mean()}, predictions.groups[rows])
    return {"samples": len(right), **figures}


def _regions(bundle: Bundle, samples: Sequence[Sample]) -> list[Section]:
    truths = np.array([_region(sample, bundle.manifest.patch_px) for sample in samples])
    drawn = truths.any(axis=(1, 2))
    if not drawn.any():
        return []
    found = _output(bundle, samples, "region")[drawn]
    counts = np.array(
        [confusion(t.ravel(), f.ravel(), 2) for t, f in zip(truths[drawn], found, strict=True)]
    )

    def measure(rows: Integers) -> dict[str, float]:
        (passes, false_alarms), (misses, hits) = total = counts[rows].sum(axis=0)
        return {
            "accuracy": (hits + passes) / total.sum(),
            "sensitivity": hits / (hits + misses),
            "specificity": passes / max(passes + false_alarms, 1),
            "Dice": 2 * hits / (2 * hits + misses + false_alarms),
        }

    figures = bootstrap(measure, np.array([sample.group for sample in samples])[drawn])
    text = f"Per pixel, on the {drawn.sum()} images whose mask is a region or a closed outline."
    return [Section("Region", text, {"all": figures})]


def _region(sample: Sample, side_px: int) -> Mask:
    """A mask with its outlines filled. An open outline is a thin line, and encloses nothing."""
    filled = binary_fill_holes(read_image(sample.mask or sample.path).any(axis=2))
    solid = binary_opening(filled, iterations=max(filled.shape) // 100 + 1)
    return np.asarray(whole(solid * np.uint8(255), side_px) > 127)


def _output(bundle: Bundle, samples: Sequence[Sample], name: str) -> Floats:
    patches = read_patches(bundle.manifest, samples)
    return run(bundle, bundle.manifest.steps, {"patches": patches}, [name])[name]
