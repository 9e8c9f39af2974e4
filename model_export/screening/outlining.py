"""Trains the outliner on nucleus masks, and measures it against them."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import keras
import numpy as np
from keras import KerasTensor, ops

from calibration.arrays import Floats, Mask, Pixels
from edge_app.capture.images import read_image
from edge_app.inference.bundle import Bundle
from edge_app.screener.scoring import DETECTOR, OUTLINER
from edge_app.vision.nuclei import heat_map, nearest_nucleus
from edge_app.vision.outlines import DIRECTIONS, STEPS, outline, unroll
from edge_app.vision.patches import standardise
from edge_app.vision.working import on_glass, prepare
from model_export.datasets import Sample
from model_export.datasets.published import herlev_masks
from model_export.descent import descend, muon
from model_export.evaluation.metrics import Estimate, bootstrap
from model_export.screening.augment import Augmenter, view
from model_export.screening.scenes import Scene, scale_of

_SIDE_PX = 2 * STEPS + 1
_MARGIN_PX = 32
_BATCH = 48
_FINE = 4  # samples per pixel when a true radius is measured
_ALONG = (DIRECTIONS[:, None] * (np.arange(_FINE * STEPS)[:, None] + 0.5) / _FINE).astype("f4")


def train_outliner(model: keras.Model, scenes: Sequence[Scene], steps: int, seed: int) -> None:
    """Every scene has a nucleus mask, and each is drawn equally often."""
    scenes = [scene for scene in scenes if len(scene.points)]
    # A field holds many nuclei, in surroundings more like those of real use.
    chances = np.array([6.0 if scene.is_field else 1.0 for scene in scenes])

    def draw(step: int) -> tuple[Pixels, Floats]:
        augmenter = Augmenter(np.random.default_rng([seed, step]))
        picks = augmenter.rng.choice(len(scenes), _BATCH, p=chances / chances.sum())
        rays, radii = zip(*(_example(scenes[pick], augmenter) for pick in picks), strict=True)
        return standardise(np.stack(rays)), np.stack(radii)

    descend(model, _loss, draw, steps, 1e-2, muon)


def _example(scene: Scene, augmenter: Augmenter) -> tuple[Pixels, Floats]:
    centre = augmenter.rng.choice(scene.points) + augmenter.rng.normal(0, 1.3, 2)
    placement = augmenter.placement(centre, _SIDE_PX, zoom=0.3)
    patch = augmenter.photograph(view(scene.image, placement, _SIDE_PX))
    back = cv2.invertAffineTransform(placement).astype(np.float32)
    places = cv2.transform(_ALONG + STEPS, back)
    inside = cv2.remap(np.asarray(scene.nuclei), places[..., 0], places[..., 1], cv2.INTER_LINEAR)
    radii = np.logical_and.accumulate(inside > 0.5, axis=1).sum(axis=1, dtype=np.float32) / _FINE
    return unroll(patch, np.full((1, 2), STEPS))[0], radii


def _loss(radii: KerasTensor, found: KerasTensor) -> KerasTensor:
    """Relative to the nucleus's size, as overlap is."""
    size = ops.mean(radii, axis=1, keepdims=True) + 2
    return ops.mean(ops.abs(found[:, :, 0, 0] - radii) / size)


def outline_overlaps(bundle: Bundle, cells: Sequence[Sample]) -> list[tuple[str, float]]:
    """For cells with Herlev's masks: the group, and Dice of the nucleus as found and outlined."""
    overlaps = []
    for cell in cells:
        rgb = read_image(cell.path)
        nucleus, _ = herlev_masks(Path(str(cell.mask)))
        frame = prepare(rgb, scale_of(cell))
        image = on_glass(frame.image, *[_MARGIN_PX] * 4)
        centre = nearest_nucleus(heat_map(bundle.networks[DETECTOR], image))
        corners = outline(bundle.networks[OUTLINER], image, centre).corners[0] - _MARGIN_PX
        overlaps.append((cell.group, _dice(frame.to_source(corners), nucleus)))
    return overlaps


def outline_dice(overlaps: Sequence[tuple[str, float]]) -> dict[str, Estimate]:
    groups, dice = map(np.array, zip(*overlaps, strict=True))
    return bootstrap(lambda rows: {"outline_dice": dice[rows].mean()}, groups)


def _dice(corners: Floats, mask: Mask) -> float:
    """The overlap of a polygon with a mask, both in the mask's pixels."""
    drawn = np.zeros(mask.shape, np.uint8)
    cv2.fillPoly(drawn, [np.rint(corners * 16).astype(np.int32)], 1, shift=4)
    return float(2 * (drawn & mask).sum() / (drawn.sum() + mask.sum()))
