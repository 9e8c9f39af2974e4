"""The screener's own networks: plain convolutions and ReLU, which quantise well."""

from collections.abc import Mapping

import keras
from keras import layers

from calibration.arrays import Floats
from edge_app.screener.scoring import SURROUNDINGS_PX
from edge_app.vision.outlines import RAYS, STEPS, WRAP
from edge_app.vision.patches import PATCH_PX
from model_export.methods.resnet import stages

READER_STRIDE = 16
"""The reader's sides are multiples of this."""


def detector() -> keras.Model:
    """A U-shaped network from a field of any size to three heat maps of the same size."""
    image = keras.Input((None, None, 3))
    fine = _block(_block(image, 16, 4, stride=2), 16)
    middle = _block(_block(fine, 32, stride=2), 32)
    coarse = _block(_block(_block(middle, 64, stride=2), 64), 64)
    middle = _block(_doubled(_block(coarse, 4 * 32, 1)) + middle, 32)
    fine = _block(_doubled(_block(middle, 4 * 16, 1)) + fine, 16)
    return keras.Model(image, _heat(fine, 3), name="detector")


def reader(weights: Mapping[str, Floats]) -> keras.Model:
    """A pretrained ResNet up to its third stage, and the same heat maps at half the size."""
    image = keras.Input((None, None, 3))
    fine, middle, coarse = stages(image, weights, count=3, folded=True)
    coarse = layers.Identity(name="wide")(coarse)
    x = _plain(_doubled(_plain(coarse, 4 * 64, 1)) + _plain(middle, 64, 1), 64, 3)
    x = _plain(_doubled(_plain(x, 4 * 48, 1)) + _plain(fine, 48, 1), 48, 3)
    return keras.Model(image, _heat(layers.Identity(name="close")(x), 1), name="reader")


def outliner() -> keras.Model:
    """From rays × steps to a radius per ray. Each 3-ray convolution uses up one wrapped ray."""
    rays = keras.Input((RAYS + 2 * WRAP, STEPS, 3))
    x = _block(rays, 16, (3, 4), stride=(1, 2), padding="valid")
    x = _block(x, 16, (1, 3), padding="valid")
    x = _block(x, 64, (1, x.shape[2]), padding="valid")
    x = _block(_block(x, 64, (3, 1), padding="valid"), 64, (3, 1), padding="valid")
    typical = keras.initializers.Constant(7.0)
    return keras.Model(rays, layers.Conv2D(1, 1, bias_initializer=typical)(x), name="outliner")


def glance() -> keras.Model:
    """A small CNN for the patch of every find.

    Pixels are stacked four at a time, since int8 kernels take no fewer than eight channels.
    """
    patch = keras.Input((PATCH_PX, PATCH_PX, 3))
    x = keras.ops.space_to_depth(patch, 2)
    for filters, size, stride in ((16, 3, 2), (32, 3, 2), (32, 3, 1), (48, 3, 1), (64, 4, 1)):
        x = _block(x, filters, size, stride, padding="valid")
    return keras.Model(patch, x, name="glance")


def reader_features(reader: keras.Model) -> keras.Model:
    """What a trained reader makes of the middle of a cell's surroundings, near and wide."""
    image = keras.Input((SURROUNDINGS_PX, SURROUNDINGS_PX, 3))
    maps = keras.Model(reader.input, [reader.get_layer(name).output for name in ("close", "wide")])
    middles = [layers.Cropping2D(x.shape[1] // 2 - 1)(x) for x in maps(image)]
    features = layers.Concatenate()([layers.GlobalAveragePooling2D()(x) for x in middles])
    return keras.Model(image, features, name="reader")


def _block(
    x: keras.KerasTensor,
    filters: int,
    size: int | tuple[int, int] = 3,
    stride: int | tuple[int, int] = 1,
    padding: str = "same",
) -> keras.KerasTensor:
    x = layers.Conv2D(filters, size, stride, padding, use_bias=False)(x)
    return layers.ReLU()(layers.BatchNormalization(momentum=0.95)(x))


def _plain(x: keras.KerasTensor, filters: int, size: int) -> keras.KerasTensor:
    return layers.Conv2D(filters, size, padding="same", activation="relu")(x)


def _heat(x: keras.KerasTensor, size: int) -> keras.KerasTensor:
    rare = keras.initializers.Constant(-5.0)
    return _doubled(
        layers.Conv2D(4 * 3, size, padding="same", bias_initializer=rare, name="head")(x)
    )


def _doubled(x: keras.KerasTensor) -> keras.KerasTensor:
    """Upsampling that, unlike resizing, leaves no image size in the exported network."""
    return keras.ops.depth_to_space(x, 2)
