"""Measures a screening bundle on marked fields, on graded fields and on single cells."""

from collections.abc import Sequence

import numpy as np
from tqdm import tqdm

from calibration.arrays import Floats, Integers, Mask
from edge_app.capture.images import read_image
from edge_app.field import CLASSES
from edge_app.inference.bundle import Bundle
from edge_app.screener import Screener
from edge_app.screener.classifier import Classifier
from edge_app.screener.scoring import abnormality
from model_export.datasets import Dataset, Sample
from model_export.datasets.patches import read_patches
from model_export.evaluation import plots
from model_export.evaluation.bundles import unseen_part
from model_export.evaluation.metrics import Estimate, binary_measures, bootstrap, confusion
from model_export.evaluation.page import Section
from model_export.screening.conditions import AS_TAKEN, CONDITIONS, view_of
from model_export.screening.measures import HIT_UM, Comparison, Tally, curve, estimates
from model_export.screening.outlining import outline_dice, outline_overlaps
from model_export.screening.scenes import (
    NOT_A_CELL_INDEX,
    by_image,
    class_indices,
    is_abnormal,
    is_large,
    scale_of,
)

_INTERVALS = "In brackets: 95% intervals, bootstrapped over groups."
_MAX_FALSE_FLAGS = 5
_BATCH = 256


def evaluate(bundle: Bundle, dataset: Dataset) -> list[Section]:
    dataset, scope = unseen_part(bundle, dataset)
    marked, graded, singles = [], [], []
    for samples in by_image(dataset.samples).values():
        if not is_large(samples[0]):
            singles += samples
        elif samples[0].point:
            marked.append(samples)
        else:
            graded.append(samples[0])
    title = f"{dataset.name}, {scope}"
    return [
        *(_marked_fields(title, Screener(bundle), marked) if marked else []),
        *(_graded_fields(title, Screener(bundle), graded) if graded else []),
        *(_single_cells(title, bundle, singles) if singles else []),
    ]


def judge_cells(bundle: Bundle, samples: Sequence[Sample]) -> tuple[Integers, Floats]:
    """The class and score of each cell on its own. One that is discarded scores 0."""
    classifier = Classifier(bundle)
    batches = (samples[start : start + _BATCH] for start in range(0, len(samples), _BATCH))
    progress = tqdm(batches, "cells", -(-len(samples) // _BATCH), leave=False, disable=None)
    chances = np.vstack(
        [classifier.run(read_patches(bundle.manifest, some))["scores"] for some in progress]
    )
    chosen = classifier.choose(chances)
    return chosen, abnormality(chances) * (chosen != NOT_A_CELL_INDEX)


def flag_measures(samples: Sequence[Sample], flagged: Mask, scores: Floats) -> dict[str, Estimate]:
    abnormal = is_abnormal(class_indices(samples))
    return bootstrap(
        lambda rows: binary_measures(abnormal[rows], flagged[rows], scores[rows]),
        np.array([sample.group for sample in samples]),
    )


def _marked_fields(
    title: str, screener: Screener, fields: Sequence[Sequence[Sample]]
) -> list[Section]:
    tallies: dict[str, list[Tally]] = {condition: [] for condition in CONDITIONS}
    chosen, scores = [], []
    for samples in tqdm(fields, "fields", leave=False, disable=None):
        for view in (view_of(samples, condition) for condition in CONDITIONS):
            field = screener.analyse(view.rgb, view.stated_um_per_px, thorough=True)
            compared = Comparison.of(view, field)
            tallies[view.truth.condition].append(Tally.of(compared))
            if view.truth.condition == AS_TAKEN:
                labels = [*(CLASSES.index(cell.label) for cell in field.cells), NOT_A_CELL_INDEX]
                chosen.append(np.take(labels, compared.matches(HIT_UM)))
                scores.append(compared.at_points(compared.scores))
    precision, false_flags = {}, {}
    for condition, some in tallies.items():
        found, right, false = curve(some)
        precision[condition] = found, right
        false_flags[condition] = false[false <= _MAX_FALSE_FLAGS], found[false <= _MAX_FALSE_FLAGS]
    points = [sample for samples in fields for sample in samples]
    return [
        Section(
            title,
            f"{len(fields)} fields with {len(points):,} marked cells. {_INTERVALS}",
            {condition: estimates(some) for condition, some in tallies.items()},
            [
                plots.curves(precision, "sensitivity", "precision"),
                plots.curves(false_flags, "false flags a field", "sensitivity"),
            ],
        ),
        _cells(
            "The marked cells",
            screener.bundle,
            points,
            np.concatenate(chosen),
            np.concatenate(scores),
        ),
    ]


def _graded_fields(title: str, screener: Screener, fields: Sequence[Sample]) -> list[Section]:
    progress = tqdm(fields, "fields", leave=False, disable=None)
    seen = [
        screener.analyse(read_image(field.path), scale_of(field), thorough=True)
        for field in progress
    ]
    top = np.array([max((cell.score for cell in field.cells), default=0) for field in seen])
    abnormal = is_abnormal(class_indices(fields))
    flagged = np.array([any(cell.flagged for cell in field.cells) for field in seen])
    figures = flag_measures(fields, flagged, top)
    rejected = sum(not field.accepted for field in seen)
    text = f"{len(fields)} fields, each judged by its top score; {rejected} rejected. {_INTERVALS}"
    return [Section(title, text, {"fields": figures}, [plots.roc({"fields": (abnormal, top)})])]


def _single_cells(title: str, bundle: Bundle, samples: Sequence[Sample]) -> list[Section]:
    sections = [_cells(title, bundle, samples, *judge_cells(bundle, samples))]
    if masked := [sample for sample in samples if sample.mask]:
        dice = outline_dice(outline_overlaps(bundle, masked))
        sections.append(Section("Outlines", "Of the nucleus, as found.", {"nuclei": dice}))
    return sections


def _cells(
    title: str, bundle: Bundle, samples: Sequence[Sample], chosen: Integers, scores: Floats
) -> Section:
    truth, flagged, lost = class_indices(samples), is_abnormal(chosen), chosen == NOT_A_CELL_INDEX
    abnormal, labels = is_abnormal(truth), np.array([sample.label for sample in samples])
    table: dict[str, dict[str, object]] = {"all": {**flag_measures(samples, flagged, scores)}}
    kinds = {"abnormal": abnormal, "others": ~abnormal}
    for name, rows in (kinds | {label: labels == label for label in np.unique(labels)}).items():
        if rows.any():
            table[name] = {
                "cells": rows.sum(),
                "flagged": f"{flagged[rows].mean():.1%}",
                "missed or discarded": f"{lost[rows].mean():.1%}",
            }
    return Section(
        title,
        f"Flagged against abnormal. A cell that is missed or discarded scores 0. {_INTERVALS}",
        table,
        [
            plots.confusion_matrix(confusion(truth, chosen, len(CLASSES)), CLASSES),
            plots.roc({"cells": (abnormal, scores)}),
        ],
    )
