"""Trains the nucleus detector, and mines its false finds."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import keras
import numpy as np
import tensorflow as tf

from calibration.arrays import Floats, Pixels
from edge_app.inference.network import Network
from edge_app.vision.nuclei import SHRINK, heat_at, heat_map, peaks
from edge_app.vision.working import UM_PER_PX, halve, resample
from model_export.descent import descend, muon
from model_export.screening import networks
from model_export.screening.augment import Augmenter, view
from model_export.screening.scenes import (
    NOT_A_CELL_INDEX,
    STORED_UM_PER_PX,
    UNGRADED,
    Scene,
    is_abnormal,
)

_SIDE_PX = 80  # of a training crop, as the detector sees it: 100 µm
_BATCH = 16
_SIGMA_PX = 1.2  # 1.5 µm: any wider, and the two nuclei of a binucleate cell melt into one peak
_PASTED_SHARE = 0.25
_UNGRADED_SHARE = 0.06
_OVERLAID_SHARE = 0.7  # or the detector learns its few slides by heart, backgrounds and all
_SUSPECT_MAP_WEIGHT = 2.1
_ABNORMAL_WEIGHT = 2.0  # an abnormal nucleus that is missed here is lost for good

_MINED_FROM_LOG_ODDS = -3.0
_MINED_UP_TO_LOG_ODDS = 0.5  # surer finds are mostly real nuclei that nobody marked
_MINED_CLEARANCE_UM = 7.0


def train_detector(
    fields: Sequence[Scene], pasted: Sequence[Scene], steps: int, rng: np.random.Generator
) -> keras.Model:
    augmenter = Augmenter(rng)
    graded = [field for field in fields if field.is_graded]
    ungraded = [field for field in fields if not field.is_graded]

    def pick() -> Scene:
        chance = rng.random()
        pool = pasted if chance < _PASTED_SHARE else []
        pool = ungraded if chance > 1 - _UNGRADED_SHARE else pool
        return (pool or graded)[int(rng.integers(len(pool or graded)))]

    def draw() -> tuple[Pixels, Floats]:
        layers = 1 + (rng.random(_BATCH) < _OVERLAID_SHARE)
        crops = (_crop([pick() for _ in range(count)], augmenter) for count in layers)
        images, targets = zip(*crops, strict=True)
        return np.stack(images), np.stack(targets)

    model = networks.detector()
    descend(model, _loss, draw, steps, 1e-2, muon)
    return model


def _layer(scene: Scene, augmenter: Augmenter) -> tuple[Pixels, Floats]:
    """A view, mostly near a nucleus, and where the scene's points lie on its heat maps."""
    rng = augmenter.rng
    centre = rng.random(2) * scene.image.shape[1::-1]
    if len(scene.points) and rng.random() < 0.75:
        liked = 1 + 2 * (scene.labels != UNGRADED) + 5 * is_abnormal(scene.labels)
        centre = rng.choice(scene.points, p=liked / liked.sum()) + rng.uniform(-70, 70, 2)
    placement = augmenter.placement(centre, SHRINK * _SIDE_PX, zoom=0.22)
    points = (scene.points @ placement[:, :2].T + placement[:, 2] + 0.5) / SHRINK - 0.5
    return view(scene.image, placement, SHRINK * _SIDE_PX), points


def _crop(scenes: Sequence[Scene], augmenter: Augmenter) -> tuple[Pixels, Floats]:
    """The scenes on top of each other, with the two heat maps and their two weights."""
    views, places = zip(*(_layer(scene, augmenter) for scene in scenes), strict=True)
    image = halve(augmenter.photograph(reduce(augmenter.overlay, views)))
    points, labels = np.vstack(places), np.concatenate([scene.labels for scene in scenes])
    near = (np.abs(points - _SIDE_PX / 2) < _SIDE_PX / 2 + 4).all(axis=1)
    near &= labels != NOT_A_CELL_INDEX
    nucleus, suspect = _bumps(points[near]), _bumps(points[near & is_abnormal(labels)])
    graded = _bumps(points[near & (labels == UNGRADED)]) <= 0.02
    weights = 1 + (_ABNORMAL_WEIGHT - 1) * suspect, _SUSPECT_MAP_WEIGHT * graded
    return image, np.dstack([nucleus, suspect, *weights]).astype(np.float32)


def _bumps(points: Floats) -> Floats:
    along = np.exp(-0.5 * ((np.arange(_SIDE_PX) - points[..., None]) / _SIGMA_PX) ** 2)
    along = along.astype(np.float32)
    return np.asarray((along[:, 1, :, None] * along[:, 0, None, :]).max(axis=0, initial=0))


def _loss(targets: tf.Tensor, log_odds: tf.Tensor) -> tf.Tensor:
    heat, weights = targets[..., :2], targets[..., 2:]
    errors = tf.nn.sigmoid_cross_entropy_with_logits(heat, log_odds)
    return 100 * tf.reduce_mean(weights * errors)


def false_finds(detector: Network, field: Scene, augmenter: Augmenter) -> Scene:
    """The field with what the detector wrongly finds in it, model-labelled as not a cell."""
    image, zoom = resample(field.image, UM_PER_PX / STORED_UM_PER_PX)
    known = field.points
    for seen in (image, augmenter.photograph(image), augmenter.photograph(image)):
        heat = heat_map(detector, seen)
        centres = peaks(heat, _MINED_FROM_LOG_ODDS)
        unsure = heat_at(heat, centres)[:, 0] < _MINED_UP_TO_LOG_ODDS
        found = (centres[unsure] + 0.5) * zoom - 0.5
        apart = np.linalg.norm(found[:, None] - known, axis=2).min(axis=1, initial=np.inf)
        known = np.vstack([known, found[apart * STORED_UM_PER_PX > _MINED_CLEARANCE_UM]])
    mined = known[len(field.points) :]
    return replace(field, points=mined, labels=np.full(len(mined), NOT_A_CELL_INDEX))
