"""ResNets of eight channels, with random weights in timm's layout."""

import numpy as np


def thin_resnet():
    random, shapes = np.random.default_rng(0), {("conv1", "bn1"): (8, 3, 7, 7)}
    for block in (f"layer{stage}.0" for stage in range(1, 5)):
        shapes |= {(f"{block}.conv{n}", f"{block}.bn{n}"): (8, 8, 3, 3) for n in (1, 2)}
        shapes[f"{block}.downsample.0", f"{block}.downsample.1"] = (8, 8, 1, 1)
    weights = {}
    for (convolution, norm), shape in shapes.items():
        weights[f"{convolution}.weight"] = random.normal(0, np.prod(shape[1:]) ** -0.5, shape)
        parts = {"weight": 1.0, "bias": 0.1, "running_mean": 0.0, "running_var": 1.0}
        weights |= {f"{norm}.{part}": np.full(8, value) for part, value in parts.items()}
    return {name: array.astype(np.float32) for name, array in weights.items()}


def thin_resnet101():
    """RandomState gives the same numbers in every release of NumPy."""
    random, shapes = np.random.RandomState(0), {("conv1", "bn1"): (8, 3, 7, 7)}
    for stage, count in enumerate((3, 4, 23, 3), 1):
        for block in (f"layer{stage}.{index}" for index in range(count)):
            for n, shape in enumerate([(2, 8, 1, 1), (2, 2, 3, 3), (8, 2, 1, 1)], 1):
                shapes[f"{block}.conv{n}", f"{block}.bn{n}"] = shape
        shapes[f"layer{stage}.0.downsample.0", f"layer{stage}.0.downsample.1"] = (8, 8, 1, 1)
    ranges = {"weight": (0.5, 1), "bias": (0, 0.3), "running_mean": (-0.1, 0.1)}
    weights = {}
    for (convolution, norm), shape in shapes.items():
        weights[f"{convolution}.weight"] = random.normal(0, np.prod(shape[1:]) ** -0.5, shape)
        for part, limits in (ranges | {"running_var": (0.5, 1.5)}).items():
            weights[f"{norm}.{part}"] = random.uniform(*limits, shape[0])
    return {name: array.astype(np.float32) for name, array in weights.items()}
