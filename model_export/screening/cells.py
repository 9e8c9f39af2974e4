"""Draws training patches, and trains a network to tell their classes apart."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import keras
import numpy as np
from keras import KerasTensor, ops

from calibration.arrays import Floats, Integers, Pixels
from edge_app.field import CLASSES
from edge_app.vision.patches import PATCH_PX, standardise
from model_export.descent import descend, muon
from model_export.screening.augment import Augmenter, view
from model_export.screening.scenes import (
    NORMAL_INDEX,
    NOT_A_CELL_INDEX,
    Scene,
    is_abnormal,
)

_BATCH = 64
_JITTER_PX = 2.0  # stored pixels: about how far off the detector's centres are
_CROPPED_SHARE = 0.15
GRADE_WEIGHT = 0.3  # cytologists often disagree on the grade, and the score does not depend on it

# Normal, abnormal, not a cell: as rows over `CLASSES`.
_INDICES = np.arange(len(CLASSES))
KINDS = np.array([_INDICES == NORMAL_INDEX, is_abnormal(_INDICES), _INDICES == NOT_A_CELL_INDEX])


class Pool:
    """Cells to draw from. Each source has a fixed share, split evenly among its kinds of cell."""

    def __init__(self, sources: Sequence[tuple[Sequence[Scene], float]]) -> None:
        self._cells: list[tuple[Scene, int]] = []
        chances: list[float] = []
        for scenes, share in sources:
            kinds: dict[int, list[tuple[Scene, int, float]]] = defaultdict(list)
            for scene in scenes:
                for kind, members in enumerate(KINDS):
                    indices = np.flatnonzero(np.isin(scene.labels, _INDICES[members])).tolist()
                    # Damped, so that a field with eighty cancer cells cannot teach its stain.
                    kinds[kind] += [(scene, i, (5 + len(indices)) ** -0.5) for i in indices]
            present = [cells for cells in kinds.values() if cells]
            for cells in present:
                total = sum(weight for *_, weight in cells) * len(present)
                self._cells += [(scene, index) for scene, index, _ in cells]
                chances += [share * weight / total for *_, weight in cells]
        self._cumulative = np.cumsum(chances) / sum(chances)

    def draw(self, count: int, augmenter: Augmenter) -> list[tuple[Scene, int]]:
        picks = np.searchsorted(self._cumulative[:-1], augmenter.rng.random(count))
        return [self._cells[pick] for pick in picks]

    def patches(
        self, count: int, augmenter: Augmenter, side_px: int = PATCH_PX
    ) -> tuple[Pixels, Integers, Integers]:
        """Random views, with their labels and groups."""
        cells = self.draw(count, augmenter)
        patches = [_view(scene, index, augmenter, side_px) for scene, index in cells]
        labels = [scene.labels[index] for scene, index in cells]
        return np.stack(patches), np.array(labels), np.array([s.source.group for s, _ in cells])


def _view(scene: Scene, index: int, augmenter: Augmenter, side_px: int) -> Pixels:
    rng = augmenter.rng
    centre = scene.points[index] + rng.normal(0, _JITTER_PX, 2)
    patch = view(scene.image, augmenter.placement(centre, side_px), side_px)
    patch = augmenter.photograph(patch)
    middle = np.full(2, side_px / 2)
    return augmenter.crop(patch, middle)[0] if rng.random() < _CROPPED_SHARE else patch


def train_classifier(
    model: keras.Model,
    pool: Pool,
    steps: int,
    seed: int,
    rate: float,
    prepare: Callable[[Pixels], Pixels] = standardise,
) -> None:
    """`model` gives a logit per class, for patches that went through `prepare`."""

    def draw(step: int) -> tuple[Pixels, Floats]:
        augmenter = Augmenter(np.random.default_rng([seed, step]), strength=0.8)
        patches, labels, _ = pool.patches(_BATCH, augmenter)
        return prepare(patches), np.eye(len(CLASSES), dtype=np.float32)[labels]

    descend(model, _loss, draw, steps, rate, muon)


def _loss(truth: KerasTensor, logits: KerasTensor) -> KerasTensor:
    kinds = KINDS.T.astype(np.float32)
    smoothed = 0.97 * ops.matmul(truth, kinds) + 0.01
    kind_error = ops.categorical_crossentropy(smoothed, ops.matmul(ops.softmax(logits), kinds))
    return kind_error + GRADE_WEIGHT * ops.categorical_crossentropy(truth, logits, from_logits=True)


def with_head(network: keras.Model) -> keras.Model:
    """`network` followed by a dense layer, named `head`, that gives a logit per class."""
    features = keras.layers.Flatten(name="features")(network.output)
    head = keras.layers.Dense(len(CLASSES), kernel_initializer="zeros", name="head")
    logits = head(keras.layers.Dropout(0.15)(features))
    return keras.Model(network.input, logits, name=network.name)
