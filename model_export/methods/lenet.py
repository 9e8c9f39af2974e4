"""LeNet-5 for 70×70 grey patches, with the layer sizes of the `lenet-lsvm` paper."""

import keras
from keras import layers

from model_export.methods.learning import convolution

PATCH_PX = 70


def lenet5(class_count: int) -> keras.Model:
    """From the `grey` step's output to logits."""
    patch = keras.Input((PATCH_PX, PATCH_PX))
    x = keras.ops.expand_dims(patch, -1)
    for maps, name, pooling in ((5, "C1", "S2"), (12, "C3", "S4")):
        x = convolution(x, maps, 5, name=name)
        x = layers.MaxPooling2D(padding="same", name=pooling)(x)
    x = layers.Dropout(0.3)(layers.Flatten()(x))
    for units in (120, 84):
        x = layers.Dense(units, activation="relu")(x)
    return keras.Model(patch, layers.Dense(class_count)(x), name="lenet5")


def cut_at(lenet: keras.Model, layer: str = "S4") -> keras.Model:
    """The same weights up to one layer. S4 gives 15 × 15 × 12 = 2,700 features."""
    return keras.Model(lenet.input, lenet.get_layer(layer).output, name="lenet5_features")
