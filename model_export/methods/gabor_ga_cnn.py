"""Patterns of a Gabor image, selected genetically, and judged by a CNN with a fuzzy c-means head.

After "An efficient approach for detection and classification of cancer regions in cervical images
using optimization based CNN classification approach".
"""

import keras
import numpy as np
from keras import layers
from pydantic import Field

from calibration.arrays import Floats, Integers, Mask, Pixels
from edge_app.inference.layers import memberships, squared_distances
from edge_app.vision.cervigram import feature_planes
from model_export.floats import FloatNetwork
from model_export.methods import settings as base
from model_export.methods.examples import Examples
from model_export.methods.genetic import evolve
from model_export.methods.learning import convolution, learn
from model_export.methods.stage import Stage, network, step

_TILES = 4  # each map is selected in 4 × 4 parts
_LEVELS_PER_DEVIATION = 24  # so that five deviations either way fit a byte
_FAR = 1e6  # the centre of a class that training never saw


class Settings(base.Settings):
    patch_px: int = Field(128, ge=32, le=512, multiple_of=_TILES)
    copies: base.Copies = 9
    augment: base.Mix[base.Change] = ("tilt", "flip", "rescale", "crop", "shear")
    selection: bool = True
    width: int = Field(16, ge=2, le=512)
    """The filters of the first two convolutions; the paper has 512."""
    epochs: base.Epochs = 4


ABLATIONS = [{"selection": "no"}]


def features(settings: Settings) -> tuple[Stage, list[str]]:
    stage = (
        step("grey", "patches", output="grey")
        + step("finite_segmentation", "grey", output="region")
        + step("gabor_maximum", "grey", output="gabor")
        + step("patterns", "gabor", output="patterns")
        + step("vertical_glcm", "gabor", output="glcm")
    )
    return stage, ["patterns", "glcm"]


def fit(examples: Examples, settings: Settings) -> Stage:
    maps, numbers, labels = examples.values["patterns"], examples.values["glcm"], examples.labels
    pixels = maps[:, ::3, ::3].reshape(-1, maps.shape[-1])
    centre = np.concatenate([pixels.mean(axis=0), numbers.mean(axis=0)]).astype(np.float32)
    spread = np.concatenate([pixels.std(axis=0), numbers.std(axis=0)])
    gain = np.tile(_LEVELS_PER_DEVIATION / (spread + 1e-6), (_TILES, _TILES, 1)).astype(np.float32)
    if settings.selection:
        gain *= _select(maps, numbers, labels, settings.seed)
    planes = feature_planes(maps, numbers, centre=centre, gain=gain)

    # Fuzzy c-means gives no gradient, so the filters are learned under a dense layer.
    body = _convolutions(planes.shape[1:], settings.width)
    teacher = keras.Model(body.input, layers.Dense(len(examples.classes))(body.output), name="cnn")
    learn(teacher, planes, labels, settings.epochs, 2e-3, settings.seed)
    centres = fuzzy_centres(FloatNetwork(body)(planes), labels, len(examples.classes))
    return (
        step("feature_planes", "patterns", "glcm", output="planes", centre=centre, gain=gain)
        + network(body, "planes", output="responses")
        + step("memberships", "responses", output="scores", centres=centres)
    )


def fuzzy_centres(features: Floats, labels: Integers, class_count: int) -> Floats:
    """Fuzzy c-means, started from the classes' means so that each cluster has a class."""
    present = np.unique(labels)
    centres = np.full((class_count, features.shape[1]), _FAR)
    pull = labels[:, None] == present
    for _ in range(30):
        centres[present] = pull.T @ features / pull.sum(axis=0)[:, None]
        pull = memberships(features, centres=centres[present]) ** 2
    return centres


def _select(maps: Pixels, numbers: Floats, labels: Integers, seed: int) -> Mask:
    """Tiles × tiles × planes. The best selection brings samples nearest their own class's mean."""
    count, side, _, kinds = maps.shape
    tiles = maps.reshape(count, _TILES, side // _TILES, _TILES, side // _TILES, kinds)
    genes = np.hstack([tiles.mean(axis=(2, 4)).reshape(count, -1), numbers])
    genes = (genes - genes.mean(axis=0)) / (genes.std(axis=0) + 1e-6)
    own = labels[:, None] == np.unique(labels)
    means = own.T @ genes / own.sum(axis=0)[:, None]

    def cost(chosen: Mask) -> float:
        nearest = squared_distances(genes[:, chosen], means[:, chosen]).argmin(axis=1)
        return float(1 - own[np.arange(count), nearest].mean())

    of_maps, of_numbers = np.split(evolve(cost, genes.shape[1], seed), [-numbers.shape[1]])
    everywhere = np.tile(of_numbers, (_TILES, _TILES, 1))
    return np.dstack([of_maps.reshape(_TILES, _TILES, kinds), everywhere])


def _convolutions(shape: tuple[int, ...], width: int) -> keras.Model:
    planes = keras.Input(shape)
    x = planes
    for filters, side, stride in ((width, 7, 2), (width, 5, 1), (width // 2, 7, 1)):
        x = layers.MaxPooling2D()(convolution(x, filters, side, strides=stride, padding="same"))
    return keras.Model(planes, layers.GlobalAveragePooling2D()(x))
