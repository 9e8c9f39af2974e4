"""The first three stages of MobileNetV4-Conv-Small, with timm's ImageNet weights."""

from collections.abc import Mapping

import keras
from huggingface_hub import hf_hub_download
from keras import layers
from safetensors.numpy import load_file

from calibration.arrays import Floats
from edge_app.errors import InputError
from edge_app.vision.patches import PATCH_PX

WEIGHTS = "timm/mobilenetv4_conv_small.e2400_r224_in1k"

_MEAN, _SPREAD = 0.45, 0.226  # of ImageNet's pixels
_BOTTLENECKS = 6
_CEILING = 6.0  # the original has none, and its rare huge activations leave int8 no precision


def imagenet_weights() -> dict[str, Floats]:
    try:
        return load_file(hf_hub_download(WEIGHTS, "model.safetensors"))
    except OSError as error:
        raise InputError(
            f"cannot fetch {WEIGHTS} from Hugging Face: is there a network?"
        ) from error


def mobilenet(weights: Mapping[str, Floats]) -> keras.Model:
    """From a patch to 5 × 5 × 96 features. The weights' shapes give every layer's size."""

    def convolve(x: keras.KerasTensor, name: str, norm: str, stride: int = 1) -> keras.KerasTensor:
        kernel = weights[f"{name}.weight"]
        filters, depth, size, _ = kernel.shape
        if depth == 1:
            layer = layers.DepthwiseConv2D(size, stride, "same", use_bias=False)
        else:
            layer = layers.Conv2D(filters, size, stride, "same", use_bias=False)
        normalise = layers.BatchNormalization(momentum=0.95)
        x = normalise(layer(x))
        layer.set_weights([kernel.transpose((2, 3, 0, 1) if depth == 1 else (2, 3, 1, 0))])
        parts = ("weight", "bias", "running_mean", "running_var")
        normalise.set_weights([weights[f"{norm}.{part}"] for part in parts])
        return x

    patch = keras.Input((PATCH_PX, PATCH_PX, 3))
    x = layers.Rescaling(1 / _SPREAD, -_MEAN / _SPREAD)(patch)
    x = layers.ReLU(_CEILING)(convolve(x, "conv_stem", "bn1", stride=2))
    for block, stride in (("0.0", 2), ("0.1", 1), ("1.0", 2), ("1.1", 1)):
        x = layers.ReLU(_CEILING)(
            convolve(x, f"blocks.{block}.conv", f"blocks.{block}.bn1", stride)
        )
    for index in range(_BOTTLENECKS):
        y = x
        for part in ("dw_start", "pw_exp", "dw_mid", "pw_proj"):
            name = f"blocks.2.{index}.{part}"
            if f"{name}.conv.weight" in weights:
                stride = 2 if (index, part) == (0, "dw_mid") else 1
                y = convolve(y, f"{name}.conv", f"{name}.bn", stride)
                y = layers.ReLU(_CEILING)(y) if part in ("pw_exp", "dw_mid") else y
        x = x + y if index else y
    return keras.Model(patch, x, name="mobilenet")
