"""The features and the segmentation of the `gabor-ga-cnn` paper, on grey images."""

import cv2
import numpy as np

from calibration.arrays import Floats, Mask, Pixels
from edge_app.vision.texture import GREY_LEVELS, cooccurrence, histograms

GABOR_SIGMA, GABOR_FREQUENCY = 1.0, 0.25  # pixels, and cycles per pixel
_GABOR_GAIN = 3.0  # the filter passes 29% of an even brightness
_WINDOW = (3, 3)


def gabor_maximum(images: Pixels, orientations: int = 18) -> Pixels:
    """Each pixel's largest Gabor magnitude. 18 orientations come within 1% of the paper's 180."""
    y, x = np.mgrid[-3:4, -3:4]
    envelope = np.exp(-(x**2 + y**2) / (2 * GABOR_SIGMA**2)) / (2 * np.pi * GABOR_SIGMA**2)
    largest = np.zeros(images.shape, np.float32)
    for angle in np.arange(orientations) * np.pi / orientations:
        phase = 2 * np.pi * GABOR_FREQUENCY * (x * np.cos(angle) + y * np.sin(angle))
        kernels = envelope * np.cos(phase), envelope * np.sin(phase)
        for image, best in zip(images, largest, strict=True):
            real, imaginary = (cv2.filter2D(image, cv2.CV_32F, kernel) for kernel in kernels)
            np.maximum(best, cv2.magnitude(real, imaginary), out=best)
    return _bytes(_GABOR_GAIN * largest)


def patterns(images: Pixels) -> Pixels:
    """Five maps: a pixel against its window's minimum, maximum and mean; their spread; itself."""
    window = np.ones(_WINDOW, np.uint8)
    maps = []
    for image in images.astype(np.float32):
        mean = cv2.blur(image, _WINDOW)
        spread = np.sqrt(np.maximum(cv2.blur(image**2, _WINDOW) - mean**2, 0))
        low, high = cv2.erode(image, window), cv2.dilate(image, window)
        maps.append(
            _bytes(np.dstack([image - low, high - image, image - mean + 128, spread, image]))
        )
    return np.array(maps)


def vertical_glcm(images: Pixels) -> Floats:
    """Contrast, correlation, energy, and the mean of the rows and of the columns, at 90°."""
    shares = cooccurrence(images, angles=(90,)).reshape(len(images), -1)
    row, column = np.indices((GREY_LEVELS, GREY_LEVELS)).reshape(2, -1)
    contrast, mean = shares @ (row - column) ** 2, shares @ row
    correlation = 1 - contrast / (2 * (shares @ row**2 - mean**2) + 1e-9)
    columns = [contrast, correlation, (shares**2).sum(axis=1), mean, shares @ column]
    return np.array(columns, np.float32).T


def feature_planes(maps: Pixels, numbers: Floats, *, centre: Floats, gain: Floats) -> Pixels:
    """A network's input: the maps, then each number as a plane of one value, all standardised.

    `gain` is tiles × tiles × planes; where it is 0, that part of the plane was not selected.
    """
    gains = cv2.resize(gain, maps.shape[2:0:-1], interpolation=cv2.INTER_NEAREST)
    planes = (
        np.dstack([m, np.broadcast_to(n, m.shape)]) for m, n in zip(maps, numbers, strict=True)
    )
    return np.array([_bytes(128 + (plane - centre) * gains) for plane in planes])


def finite_segmentation(images: Pixels) -> Mask:
    """The pixels that are brighter than their window's normalised fractal weight."""
    masks = []
    for image, histogram in zip(images, histograms(images), strict=True):
        intensity = (image + 0.5) / 256  # strictly between 0 and 1
        key = cv2.blur(intensity, _WINDOW)
        fractal = 0.5 * np.log((1 - key) / key)
        non_fractal = np.exp(-histogram[image]) * (image > 0)
        masks.append(intensity > fractal / (fractal + non_fractal))
    return np.array(masks)


def _bytes(values: Floats) -> Pixels:
    return np.asarray(np.clip(np.rint(values), 0, 255), np.uint8)
