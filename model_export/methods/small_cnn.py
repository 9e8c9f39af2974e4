"""Four convolutions, three poolings and three dense layers, on the whole picture of a cell."""

import keras
from keras import layers

from model_export.methods import settings as base
from model_export.methods.examples import Examples
from model_export.methods.learning import convolution, learn
from model_export.methods.stage import Stage, network, step


class Settings(base.Settings):
    patch_px: base.Side = 48
    copies: base.Copies = 4
    augment: base.Mix[base.Change] = ("flip", "rescale", "shear")
    epochs: base.Epochs = 3


ABLATIONS: list[dict[str, str]] = []


def features(settings: Settings) -> tuple[Stage, list[str]]:
    return Stage(), ["patches"]


def fit(examples: Examples, settings: Settings) -> Stage:
    model = small_cnn(settings.patch_px, len(examples.classes))
    learn(model, examples.values["patches"], examples.labels, settings.epochs, 1e-3, settings.seed)
    return network(model, "patches", output="logits") + step("softmax", "logits", output="scores")


def small_cnn(side_px: int, class_count: int) -> keras.Model:
    """At 256 pixels it flattens to the paper's 115,200 values."""
    patch = keras.Input((side_px, side_px, 3))
    x = convolution(patch, 32, 3)
    for filters in (32, 64, 128):
        x = layers.MaxPooling2D()(convolution(x, filters, 3))
    x = layers.Flatten()(x)
    for units in (128, 64):
        x = layers.Dense(units, activation="relu")(x)
    return keras.Model(patch, layers.Dense(class_count)(x), name="small_cnn")
