"""ImageNet ResNets of any depth, built in Keras from weights in timm's (PyTorch's) layout."""

import itertools
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import keras
import numpy as np
from huggingface_hub import hf_hub_download
from keras import KerasTensor, layers
from safetensors import SafetensorError
from safetensors.numpy import load_file

from calibration.arrays import Floats
from edge_app.errors import InputError

_FILE = "model.safetensors"
_EPSILON = 1e-5
_MEAN, _SPREAD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


def load_weights(name: str) -> dict[str, Floats]:
    """By its name on the Hugging Face hub, or from a folder that holds a `model.safetensors`."""
    try:
        weights = load_file(
            Path(name, _FILE) if Path(name).is_dir() else hf_hub_download(name, _FILE)
        )
    except (OSError, ValueError, SafetensorError) as error:
        raise InputError(
            f"cannot load the weights {name}: use --set weights=NAME for another ResNet of timm, "
            f"or --set weights=FOLDER for a folder with its {_FILE}"
        ) from error
    if "conv1.weight" not in weights or "layer4.0.downsample.1.weight" not in weights:
        raise InputError(f"{name} is not a plain ResNet in timm's layout")
    return dict(weights)


def resnet(weights: Mapping[str, Floats], side_px: int) -> keras.Model:
    """From pixels to the feature maps of the four stages, finest first."""
    image = keras.Input((side_px, side_px, 3))
    return keras.Model(image, stages(image, weights, 4), name="resnet")


def stages(
    image: KerasTensor, weights: Mapping[str, Floats], count: int, folded: bool = False
) -> list[KerasTensor]:
    """`folded` makes batch normalisation part of the filters, which train twice as fast so."""
    convolve = partial(_convolve, weights=weights, folded=folded)
    x = layers.Rescaling((1 / _SPREAD).tolist(), (-_MEAN / _SPREAD).tolist())(image)
    x = layers.ReLU()(convolve(x, "conv1", "bn1", 2))
    x = layers.MaxPooling2D(3, 2)(layers.ZeroPadding2D(1)(x))
    maps = []
    for stage in range(1, count + 1):
        names = (f"layer{stage}.{index}" for index in itertools.count())
        for name in itertools.takewhile(lambda name: f"{name}.conv1.weight" in weights, names):
            x = _block(x, weights, convolve, name, 2 if stage > 1 and name.endswith(".0") else 1)
        maps.append(x)
    return maps


def _block(
    x: KerasTensor,
    weights: Mapping[str, Floats],
    convolve: Callable[[KerasTensor, str, str, int], KerasTensor],
    name: str,
    stride: int,
) -> KerasTensor:
    depth = 3 if f"{name}.conv3.weight" in weights else 2
    branch = x
    for index in range(1, depth + 1):
        step = stride if index == depth - 1 else 1  # the first 3×3 convolution
        branch = convolve(branch, f"{name}.conv{index}", f"{name}.bn{index}", step)
        branch = layers.ReLU()(branch) if index < depth else branch
    if f"{name}.downsample.0.weight" in weights:
        x = convolve(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
    return layers.ReLU()(layers.Add()([x, branch]))


def _convolve(
    x: KerasTensor,
    convolution: str,
    norm: str,
    stride: int,
    weights: Mapping[str, Floats],
    folded: bool,
) -> KerasTensor:
    kernel = weights[f"{convolution}.weight"].transpose(2, 3, 1, 0)
    parts = [
        weights[f"{norm}.{part}"] for part in ("weight", "bias", "running_mean", "running_var")
    ]
    side, filters = len(kernel), kernel.shape[-1]
    if stride > 1 and side > 1:
        x = layers.ZeroPadding2D(side // 2)(x)  # PyTorch pads both sides; "same" only the far one
    padding = "same" if stride == 1 else "valid"
    first = layers.Conv2D(
        filters, side, stride, padding, use_bias=folded, kernel_initializer="zeros"
    )
    x = first(x)
    if folded:
        gain, bias, mean, variance = parts
        gain = gain / np.sqrt(variance + _EPSILON)
        first.set_weights([kernel * gain, bias - mean * gain])
        return x
    second = layers.BatchNormalization(epsilon=_EPSILON, momentum=0.9)
    x = second(x)
    first.set_weights([kernel])
    second.set_weights(parts)
    return x
