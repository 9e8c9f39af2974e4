"""Texture and LeNet-5 features, fused, reduced by LDA, and judged by AdaBoost over linear SVMs.

After "Cervical cell classification based on strong feature CNN-LSVM network using Adaboost
optimization".
"""

import math
from itertools import combinations
from typing import Literal

import keras
import numpy as np
from pydantic import Field

from calibration.arrays import Integers, Pixels
from model_export.floats import FloatNetwork
from model_export.methods import settings as base
from model_export.methods.examples import Examples
from model_export.methods.fusion import TEXTURE_WEIGHT, fit_fusion
from model_export.methods.learning import learn
from model_export.methods.lenet import PATCH_PX, cut_at, lenet5
from model_export.methods.stage import Stage, network, step

_TEXTURE_STEPS = {"glcm": "haralick", "gabor": "gabor", "lbp": "lbp", "fourier": "fourier"}
_MAX_VALUES = 40_000_000  # that the LDA is fitted on; C1 gives 21,780 for every patch


class Settings(base.Settings):
    patch_px: int = Field(PATCH_PX, ge=PATCH_PX, le=PATCH_PX)
    patch_um: base.Size = 43.4
    copies: base.Copies = 12
    augment: base.Mix[base.Change] = ("rotation", "flip", "rescale", "crop", "shear")
    texture: base.Mix[Literal["glcm", "gabor", "lbp", "fourier"]] = ("glcm", "gabor", "lbp")
    layer: Literal["C1", "S2", "C3", "S4"] = "S4"
    texture_weight: float = Field(TEXTURE_WEIGHT, gt=0, lt=1)
    classifier: Literal["adaboost", "svm", "cnn"] = "adaboost"
    epochs: base.Epochs = 5


ABLATIONS = [
    {"classifier": "cnn"},
    {"classifier": "svm", "texture": "none"},
    {"classifier": "svm"},
    *({"layer": layer} for layer in ("C1", "S2", "C3")),
    *({"texture_weight": weight} for weight in ("0.15", "0.65", "0.85")),
    *({"texture": "+".join(mix)} for n in range(1, 5) for mix in combinations(_TEXTURE_STEPS, n)),
    {"copies": "1"},
    *({"augment": "+".join(Settings().augment[:n])} for n in range(1, 5)),
]


def features(settings: Settings) -> tuple[Stage, list[str]]:
    stage = step("grey", "patches", output="grey")
    for name, op in _TEXTURE_STEPS.items():
        stage += step(op, "grey", output=name)
    return stage, ["grey", *_TEXTURE_STEPS]


def fit(examples: Examples, settings: Settings) -> Stage:
    class_count = len(examples.classes)
    lenet = examples.memory.cache(_train_lenet)(
        examples.values["grey"], examples.labels, class_count, settings.epochs, settings.seed
    )
    if settings.classifier == "cnn":
        return network(lenet, "grey", output="logits") + step("softmax", "logits", output="scores")
    trunk = cut_at(lenet, settings.layer)
    room = _MAX_VALUES // math.prod(trunk.output_shape[1:])
    some = examples[np.random.default_rng(settings.seed).permutation(len(examples.labels))[:room]]
    return network(trunk, "grey", output="lenet") + fit_fusion(
        {name: some.values[name] for name in settings.texture},
        {"lenet": FloatNetwork(trunk)(some.values["grey"])},
        some.labels,
        some.groups,
        class_count,
        texture_weight=settings.texture_weight,
        rounds=10 if settings.classifier == "adaboost" else 1,
        seed=settings.seed,
    )


def _train_lenet(
    grey: Pixels, labels: Integers, class_count: int, epochs: int, seed: int
) -> keras.Model:
    return learn(lenet5(class_count), grey, labels, epochs, rate=2e-3, seed=seed)
