"""Labelled images of any data set, at one scale, one white and in one set of classes."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from tqdm import tqdm

from calibration.arrays import Floats, Integers, Mask, Pixels
from edge_app.capture.images import read_image
from edge_app.errors import InputError
from edge_app.field import CLASSES, HIGH_GRADE, NORMAL, NOT_A_CELL
from edge_app.vision.working import resample, white_level, whiten
from model_export.datasets import Dataset, Sample
from model_export.datasets.folds import assign_folds
from model_export.datasets.published import herlev_masks
from model_export.screening.gaps import has_gaps, read_filled

STORED_UM_PER_PX = 0.5  # a little finer than the working scale, so augmentation can zoom in
FOLDS = 5

NORMAL_INDEX = CLASSES.index(NORMAL)
NOT_A_CELL_INDEX = CLASSES.index(NOT_A_CELL)
UNGRADED = len(CLASSES)
"""The label of an epithelial nucleus whose class nobody gave."""

_MIN_FIELD_UM = 120
_BTTFA_UM_PER_PX = 0.8  # not published; it makes the median nucleus, 9 px, 7 µm wide
_BETHESDA_OF = {
    **{name.lower(): name for name in CLASSES},
    **dict.fromkeys(["normal", "nl", "normal_columnar", "normal_intermediate"], NORMAL),
    **dict.fromkeys(["normal_superficiel", "superficial-intermediate"], NORMAL),
    **dict.fromkeys(["parabasal", "metaplastic"], NORMAL),
    **dict.fromkeys(["light_dysplastic", "koilocytotic", "dyskeratotic"], "LSIL"),
    **dict.fromkeys(["moderate_dysplastic", "severe_dysplastic", "carcinoma_in_situ"], "HSIL"),
}


@dataclass(frozen=True)
class Scene:
    """A corrected image at the stored scale, and what is known about it."""

    samples: Sequence[Sample]
    image: Pixels
    points: Floats
    labels: Integers
    fold: int
    is_field: bool
    """A whole field whose nuclei are all marked, so that anything unmarked is a counter-example."""
    nuclei: Floats | None = None
    """The share of each pixel that is nucleus."""
    cell: Floats | None = None
    """The same for a single cell's whole body."""
    grade: int | None = None
    """The class of a field in which no person marked any cell."""
    has_gaps: bool = False
    """Put together from crops of its marked cells."""

    @property
    def source(self) -> Sample:
        return self.samples[0]

    @property
    def is_graded(self) -> bool:
        return bool((self.labels != UNGRADED).any())

    @property
    def hides_lesion(self) -> bool:
        """Whether cells that are not marked as abnormal may be."""
        return self.grade not in (None, NORMAL_INDEX)


def is_abnormal(labels: Integers) -> Mask:
    return np.asarray((labels != NORMAL_INDEX) & (labels < NOT_A_CELL_INDEX))


def is_high_grade(labels: Integers) -> Mask:
    return np.asarray((labels >= CLASSES.index(HIGH_GRADE[0])) & (labels < NOT_A_CELL_INDEX))


def class_indices(samples: Sequence[Sample]) -> Integers:
    if unknown := [s.label for s in samples if s.label.lower() not in _BETHESDA_OF]:
        raise InputError(f"a screener knows no label {unknown[0]!r}; use {', '.join(CLASSES)}")
    return np.array([CLASSES.index(_BETHESDA_OF[sample.label.lower()]) for sample in samples], int)


def by_image(samples: Iterable[Sample]) -> dict[Path, list[Sample]]:
    images = defaultdict(list)
    for sample in samples:
        images[sample.path].append(sample)
    return images


def scale_of(sample: Sample) -> float:
    if sample.um_per_px is None:
        raise InputError(f"{sample.path} has no scale: give --um-per-px")
    return sample.um_per_px


def is_large(sample: Sample) -> bool:
    """Whether its image shows more than one cell and its surroundings."""
    with Image.open(sample.path) as image:
        return min(image.size) * scale_of(sample) > _MIN_FIELD_UM


def is_whole_field(samples: Sequence[Sample]) -> bool:
    """A reviewer's picture of one cell has a point too, but says nothing about its neighbours."""
    return samples[0].point is not None and is_large(samples[0])


def load_scenes(datasets: Sequence[Dataset], seed: int = 0, folds: int = FOLDS) -> list[Scene]:
    scenes = []
    for dataset in datasets:
        split = assign_folds(dataset.samples, folds, seed) if folds > 1 else repeat(0)
        fold_of = {s.path: int(fold) for s, fold in zip(dataset.samples, split, strict=False)}
        images = by_image(dataset.samples)
        read = {"herlev": _masked_cell, "bttfa": _masked_field}.get(dataset.name, _marked)
        for path in tqdm(images, f"reading {dataset.name}", leave=False):
            scenes.append(read(images[path], fold_of[path]))
    return scenes


def _marked(samples: Sequence[Sample], fold: int) -> Scene:
    """A field with points, a field with one grade, or one cell in the middle of its crop."""
    first, labels = samples[0], class_indices(samples)
    image, zoom = _stored(first.path, scale_of(first))
    if not first.point and is_large(first):
        return Scene(samples, image, np.empty((0, 2)), labels[:0], fold, False, grade=labels[0])
    middle = np.array(image.shape[1::-1]) * zoom / 2
    points = (np.array([s.point or middle for s in samples]) + 0.5) / zoom - 0.5
    whole = is_whole_field(samples)
    return Scene(samples, image, points, labels, fold, whole, has_gaps=has_gaps(first.path))


def _masked_cell(samples: Sequence[Sample], fold: int) -> Scene:
    (sample,) = samples
    image, _ = _stored(sample.path, scale_of(sample))
    nucleus, cytoplasm = (_fitted(mask, image) for mask in herlev_masks(Path(str(sample.mask))))
    moments = cv2.moments(nucleus)
    point = np.array([[moments["m10"], moments["m01"]]]) / moments["m00"]
    labels = class_indices(samples)
    return Scene(samples, image, point, labels, fold, False, nucleus, nucleus + cytoplasm)


def _masked_field(samples: Sequence[Sample], fold: int) -> Scene:
    (sample,) = samples
    image, zoom = _stored(sample.path, _BTTFA_UM_PER_PX)
    mask = read_image(Path(str(sample.mask)))[..., 0] > 127
    *_, stats, centres = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    points = (centres[1:][stats[1:, cv2.CC_STAT_AREA] > 8] + 0.5) / zoom - 0.5
    labels = np.full(len(points), UNGRADED)
    return Scene(samples, image, points, labels, fold, True, _fitted(mask, image))


def _stored(path: Path, um_per_px: float) -> tuple[Pixels, Floats]:
    image, zoom = resample(read_filled(path, um_per_px), STORED_UM_PER_PX / um_per_px)
    return whiten(image, white_level(image)), zoom


def _fitted(mask: Mask, image: Pixels) -> Floats:
    return cv2.resize(mask.astype(np.float32), image.shape[1::-1], interpolation=cv2.INTER_AREA)
