"""Times the texture features against scikit-image and `filter2D`, and compares their values.

python -m benchmarks.texture DATA/cric
"""

import sys
import time
from functools import cache

import cv2
import numpy as np
from skimage.feature import graycomatrix, graycoprops, local_binary_pattern
from threadpoolctl import threadpool_limits

from edge_app.capture.images import read_image
from edge_app.vision import texture
from model_export.datasets import load

PATCHES = 60
SIDE_PX, SOURCE_PX = 70, 180  # 45 µm of a CRIC field
# The features that scikit-image has, by their place among Haralick's 14.
SHARED = {0: "ASM", 1: "contrast", 2: "correlation", 3: "variance", 4: "homogeneity"}


def reference_haralick(patch):
    angles = np.arange(4) * np.pi / 4
    counts = graycomatrix(patch // 16, [1], angles, levels=16, symmetric=True)
    pooled = counts.sum(axis=3, keepdims=True)
    return np.array([graycoprops(pooled, name).item() for name in SHARED.values()])


@cache
def gabor_kernels():
    kernels = []
    for frequency in texture.GABOR_FREQUENCIES:
        sigma = 1 / frequency
        size = (2 * round(4 * sigma) + 1,) * 2
        for angle in np.arange(8) * np.pi / 8:
            parts = [
                cv2.getGaborKernel(size, sigma, angle, sigma, 1, phase, cv2.CV_32F)
                for phase in (0, np.pi / 2)
            ]
            kernels.append([part / np.float32(2 * np.pi * sigma**2) for part in parts])
    return kernels


def reference_gabor(patch):
    image = (patch - patch.mean()).astype(np.float32)
    responses = [
        [cv2.filter2D(image, -1, part, borderType=cv2.BORDER_REFLECT) for part in kernel]
        for kernel in gabor_kernels()
    ]
    return np.array([cv2.magnitude(*response).mean() for response in responses])


def reference_lbp(patch):
    codes = local_binary_pattern(patch, 8, 1, "uniform")[1:-1, 1:-1]
    return np.bincount(codes.astype(int).ravel(), minlength=10) / codes.size


FEATURES = [
    (texture.haralick, reference_haralick),
    (texture.gabor, reference_gabor),
    (texture.lbp, reference_lbp),
]


def real_patches(folder, count):
    samples = load(folder).samples
    crops = [
        cv2.getRectSubPix(read_image(sample.path), (SOURCE_PX, SOURCE_PX), sample.point)
        for sample in samples[:: len(samples) // count][:count]
    ]
    size = (SIDE_PX, SIDE_PX)
    return texture.grey(
        np.array([cv2.resize(c, size, interpolation=cv2.INTER_AREA) for c in crops])
    )


def ms_per_patch(function, batches, repeats):
    times = []
    for _ in range(repeats):
        start = time.process_time()
        for batch in batches:
            function(batch)
        times.append(time.process_time() - start)
    return 1000 * np.median(times) / PATCHES


def main(folder):
    patches = real_patches(folder, PATCHES)
    print("| Features | Reference, ms a patch | In batches of 1 | of 5 | of 20 | Largest error |")
    print("|---|---|---|---|---|---|")
    rows = []
    for ours, reference in FEATURES:
        expected = np.array([reference(patch) for patch in patches])
        found = ours(patches)[:, : expected.shape[1]]
        error = np.abs(found - expected) / (1 if ours is texture.lbp else np.abs(expected))
        rows.append(
            [ms_per_patch(reference, patches, 3)]
            + [ms_per_patch(ours, np.split(patches, PATCHES // n), 15) for n in (1, 5, 20)]
        )
        print(f"| {ours.__name__} |", *(f"{ms:.3f} |" for ms in rows[-1]), f"{error.max():.2%} |")
    slow, *fast = np.sum(rows, axis=0)
    print(f"| all | {slow:.2f} |", *(f"{ms:.3f} ({slow / ms:.0f}×) |" for ms in fast), "|")


if __name__ == "__main__":
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        main(sys.argv[1])
