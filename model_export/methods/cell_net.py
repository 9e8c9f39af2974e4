"""Our own classifier of single cells: early ImageNet features over four turns, and an SVM.

Cells differ in texture and colour, which the first three stages of a ResNet describe better than
the last. With so few groups to learn from, fine-tuning them gained nothing.
"""

import keras
from keras import layers

from model_export.methods import settings as base
from model_export.methods.examples import Examples
from model_export.methods.kernel_svm import fit_scaling, fit_svm
from model_export.methods.resnet import load_weights, resnet
from model_export.methods.stage import Stage, in_turns, step

_TURNS = range(4)


class Settings(base.Settings):
    patch_px: base.Side = 128
    augment: base.Mix[base.Change] = ("flip", "rescale", "crop")
    weights: str = "timm/resnet50.a1_in1k"


ABLATIONS: list[dict[str, str]] = []


def features(settings: Settings) -> tuple[Stage, list[str]]:
    body = resnet(load_weights(settings.weights), settings.patch_px)
    means = [layers.GlobalAveragePooling2D()(maps) for maps in body.outputs[:3]]
    pooled = keras.Model(body.input, layers.Concatenate()(means))
    stage = in_turns([pooled], "patches", _TURNS, "resnet") + step(
        "root", "resnet", output="features"
    )
    return stage, ["features"]


def fit(examples: Examples, settings: Settings) -> Stage:
    scaling, scaled = fit_scaling("features", examples.values["features"], "scaled", components=256)
    return scaling + fit_svm(
        "scaled",
        scaled,
        examples.labels,
        examples.groups,
        class_count=len(examples.classes),
        kernel="gaussian",
        penalty=5.0,
        output="scores",
        seed=settings.seed,
    )
