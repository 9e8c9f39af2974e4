"""From samples to the patches that a bundle looks at."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from tqdm import tqdm

from calibration.arrays import Pixels
from edge_app.capture.images import read_image
from edge_app.errors import InputError
from edge_app.inference.manifest import Manifest
from edge_app.screener.classifier import patch_of
from model_export.datasets.sample import Sample


def read_patches(manifest: Manifest, samples: Sequence[Sample]) -> Pixels:
    read = lru_cache(maxsize=1)(read_image)  # the cells of one field follow each other
    patches = []
    for sample in tqdm(samples, desc="reading", unit="image", leave=False, delay=1, disable=None):
        image = read(sample.path)
        if sample.point and manifest.patch_um is None:
            raise InputError(f"this bundle judges whole images, but {sample.path} has x and y")
        if sample.point and (np.array(sample.point) > image.shape[1::-1]).any():
            raise InputError(f"the cell at {sample.point} lies outside {sample.path}")
        patches.append(patch_of(manifest, image, sample.um_per_px, sample.point))
    return np.array(patches)
