"""Trains a network to mark nuclei in a field, and to say which are abnormal and high-grade.

The small detector and the large reader learn the same three maps from the same kind of crop.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import keras
import numpy as np
from keras import KerasTensor, ops

from calibration.arrays import Floats, Integers, Pixels
from edge_app.vision.nuclei import SHRINK
from edge_app.vision.working import halve
from model_export.descent import descend, muon
from model_export.screening.augment import Augmenter, view
from model_export.screening.scenes import (
    NOT_A_CELL_INDEX,
    UNGRADED,
    Scene,
    is_abnormal,
    is_high_grade,
)

Mixture = Sequence[tuple[Sequence[Scene], float]]
"""Sources of scenes, each with its share of the examples."""

_BATCH = 16
_SIGMA_PX = 1.2  # 1.5 µm: any wider, and the two nuclei of a binucleate cell melt into one peak
_DISC_PX = 2.8  # 3.5 µm: a grade holds for the whole nucleus, since a find may be off its middle
_RIM_PX = 5.0  # nothing is asked between this and the disc
_GROUND_WEIGHT = 0.5
_GRADE_WEIGHT = 0.7
_ABNORMAL_WEIGHT = 2.0  # an abnormal nucleus that is missed here is lost for good
_CROPPED_SHARE = 0.08


@dataclass(frozen=True)
class Lessons:
    side_px: int
    """Of a crop, in working pixels."""
    halved: bool
    overlaid_share: float
    """Of crops that are two on top of each other, or a network learns its slides by heart."""
    rate: float


def train_heat(
    model: keras.Model, mixture: Mixture, lessons: Lessons, steps: int, seed: int
) -> None:
    scenes = [scene for source, _ in mixture for scene in source]
    chances = np.concatenate([share * _chances(source) for source, share in mixture if source])
    cumulative = np.cumsum(chances)[:-1] / chances.sum()

    def crop(augmenter: Augmenter) -> tuple[Pixels, Floats]:
        count = 1 + (augmenter.rng.random() < lessons.overlaid_share)
        picks = np.searchsorted(cumulative, augmenter.rng.random(count))
        image, targets = _crop([scenes[pick] for pick in picks], lessons.side_px, augmenter)
        return halve(image) if lessons.halved else image, targets

    def draw(step: int) -> tuple[Pixels, Floats]:
        augmenter = Augmenter(np.random.default_rng([seed, step]))
        images, targets = zip(*(crop(augmenter) for _ in range(_BATCH)), strict=True)
        return np.stack(images), np.stack(targets)

    descend(model, _loss, draw, steps, lessons.rate, muon)


def _chances(scenes: Sequence[Scene]) -> Floats:
    """Damped, so that a field with eighty cancer cells cannot teach its stain."""
    weights = np.sqrt([10 + len(scene.points) for scene in scenes])
    return np.asarray(weights / weights.sum())


def _layer(scene: Scene, side_px: int, augmenter: Augmenter) -> tuple[Pixels, Floats]:
    """A view, mostly near a marked point, and where the scene's points lie on its heat maps."""
    rng = augmenter.rng
    centre = rng.random(2) * scene.image.shape[1::-1]
    if len(scene.points) and (scene.has_gaps or rng.random() < 0.8):
        liked = np.cumsum(0.3 + 3 * (scene.labels != UNGRADED) + 4 * is_abnormal(scene.labels))
        centre = scene.points[np.searchsorted(liked, rng.random() * liked[-1])]
        centre = centre + side_px * rng.uniform(-0.4, 0.4, 2)
    placement = augmenter.placement(centre, side_px, zoom=0.22)
    points = (scene.points @ placement[:, :2].T + placement[:, 2] + 0.5) / SHRINK - 0.5
    return view(scene.image, placement, side_px), points


def _crop(scenes: Sequence[Scene], side_px: int, augmenter: Augmenter) -> tuple[Pixels, Floats]:
    """The scenes on top of each other, with the three maps and their three weights."""
    views, places = zip(*(_layer(scene, side_px, augmenter) for scene in scenes), strict=True)
    image, side = augmenter.photograph(reduce(augmenter.overlay, views)), side_px // SHRINK
    points, labels = np.vstack(places), np.concatenate([scene.labels for scene in scenes])
    corners = np.array([[-4, -4], [side + 4, side + 4]])
    if augmenter.rng.random() < _CROPPED_SHARE and len(points):
        middle = points[np.abs(points - side / 2).max(axis=1).argmin()].clip(8, side - 8)
        image, corners = augmenter.crop(image, SHRINK * middle)
        corners = corners / SHRINK
    near = ((points > corners[0]) & (points < corners[1])).all(axis=1)
    return image, _targets(points[near], labels[near], side, scenes)


def _targets(points: Floats, labels: Integers, side: int, scenes: Sequence[Scene]) -> Floats:
    squares, label = _nearest(
        points[labels != NOT_A_CELL_INDEX], labels[labels != NOT_A_CELL_INDEX], side
    )
    nucleus = np.exp(-0.5 * np.minimum(squares / _SIGMA_PX**2, 50))
    disc, rim = squares <= _DISC_PX**2, squares <= _RIM_PX**2
    abnormal, high = is_abnormal(label), is_high_grade(label)
    all_marked = all(scene.is_field for scene in scenes)
    no_hidden_lesion = not any(scene.hides_lesion for scene in scenes)

    found = (disc | all_marked) * (1 + (_ABNORMAL_WEIGHT - 1) * abnormal * nucleus)
    ground = ~(rim & (abnormal | (label == UNGRADED))) * _GROUND_WEIGHT * no_hidden_lesion
    graded = _GRADE_WEIGHT * np.where(disc, label != UNGRADED, ground)
    return np.dstack([nucleus, disc * abnormal, disc * high, found, graded, graded]).astype("f2")


def _nearest(points: Floats, labels: Integers, side: int) -> tuple[Floats, Integers]:
    """For each pixel: the squared distance to the nearest point within reach, and its label."""
    squares = np.full((side, side), np.inf, np.float32)
    label = np.full((side, side), NOT_A_CELL_INDEX, np.int8)
    along = (np.arange(side, dtype=np.float32) - points.astype(np.float32)[..., None]) ** 2
    starts = np.ceil(points - _RIM_PX).clip(0).astype(int).tolist()
    for (across, down), (left, top), own in zip(along, starts, labels.tolist(), strict=True):
        window = np.s_[top : top + 2 * int(_RIM_PX) + 1, left : left + 2 * int(_RIM_PX) + 1]
        here = down[window[0], None] + across[window[1]]
        nearer = here < squares[window]
        squares[window][nearer], label[window][nearer] = here[nearer], own
    return squares, label


def _loss(targets: KerasTensor, log_odds: KerasTensor) -> KerasTensor:
    heat, weights = ops.split(targets, 2, axis=-1)
    return 100 * ops.mean(weights * ops.binary_crossentropy(heat, log_odds, from_logits=True))
