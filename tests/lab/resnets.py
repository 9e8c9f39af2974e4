import numpy as np


def thin_resnet():
    """Random weights in timm's layout."""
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
