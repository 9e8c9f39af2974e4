"""The features of the `tissue-svm` paper, five numbers from each of four views, and one of ours."""

import cv2
import numpy as np

from calibration.arrays import Floats, Integers, Mask, Pixels
from edge_app.vision.patches import whole
from edge_app.vision.texture import GREY_LEVELS, cooccurrence, histograms, lbp

_LEVELS = np.arange(256.0)
_FIRST_CENTRES = (80.0, 160.0, 220.0)  # nucleus, tissue and blank
_NUCLEUS_BELOW = 100
_PEAK_WINDOW = np.ones((7, 7), np.uint8)  # two nuclei's centres are further apart than this
_SCALES = 4  # of the local binary patterns: from chromatin to the walls of glands


def red(patches: Pixels) -> Pixels:
    """Haematoxylin absorbs red, so nuclei stand out best here."""
    return np.ascontiguousarray(patches[..., 0])


def histogram_statistics(channel: Pixels) -> Floats:
    return _statistics(_LEVELS, histograms(channel))


def kmeans_statistics(channel: Pixels) -> Floats:
    """The same five numbers, once every pixel has taken its cluster's level."""
    centres, shares = zip(*map(_three_means, histograms(channel)), strict=True)
    return _statistics(np.array(centres), np.array(shares))


def glcm_statistics(channel: Pixels) -> Floats:
    """The mean level; the spread, skew and smoothness of steps to the right; and uniformity."""
    shares = cooccurrence(channel, angles=(0,)).reshape(len(channel), -1)
    first, second = np.indices((GREY_LEVELS, GREY_LEVELS)).reshape(2, -1)
    statistics = _statistics(np.abs(first - second), shares)
    statistics[:, 0] = shares @ first
    return statistics


def nucleus_statistics(channel: Pixels) -> Floats:
    """The nuclei's number; their mean area, perimeter and roundness; and the share they cover."""
    rows = []
    for dark in channel < _NUCLEUS_BELOW:
        nuclei = split_nuclei(dark)
        areas, perimeters = _sizes(nuclei)
        shapes = np.array([areas, perimeters, 4 * np.pi * areas / perimeters**2])
        rows.append([len(areas), *shapes.sum(axis=1) / max(len(areas), 1), dark.mean()])
    return np.array(rows, np.float32)


def lbp_statistics(channel: Pixels) -> Floats:
    """Not the paper's: the shares of local binary patterns, at full size and halved repeatedly."""
    shares = [lbp(channel)]
    for _ in range(1, _SCALES):
        channel = np.array([whole(image, len(image) // 2) for image in channel])
        shares.append(lbp(channel))
    return np.hstack(shares)


def split_nuclei(dark: Mask) -> Integers:
    """Numbers the nuclei from 1 by watershed, in an image with a margin of one pixel."""
    solid = cv2.morphologyEx(np.pad(dark, 1).view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3)))
    depth = cv2.distanceTransform(solid, cv2.DIST_L2, 5)
    peaks = ((depth == cv2.dilate(depth, _PEAK_WINDOW)) & (depth > 0)).view(np.uint8)
    _, seeds = cv2.connectedComponents(cv2.dilate(peaks, np.ones((3, 3))) * solid)
    basins = cv2.watershed(cv2.merge([solid * 255] * 3), seeds)
    return np.asarray(np.maximum(basins, 0) * solid)


def _sizes(nuclei: Integers) -> tuple[Floats, Floats]:
    areas = np.bincount(nuclei.ravel())
    edges = np.zeros(len(areas))
    for one, other in ((nuclei[1:], nuclei[:-1]), (nuclei[:, 1:], nuclei[:, :-1])):
        border = one != other
        edges += np.bincount(np.concatenate([one[border], other[border]]), minlength=len(areas))
    found = np.flatnonzero(areas[1:]) + 1
    return areas[found], edges[found] * np.pi / 4  # a staircase is longer than its curve


def _three_means(histogram: Floats) -> tuple[Floats, Floats]:
    centres, before = np.array(_FIRST_CENTRES), np.zeros(3)
    while not np.allclose(centres, before):
        nearest = np.abs(_LEVELS[:, None] - centres).argmin(axis=1)
        shares = np.bincount(nearest, histogram, minlength=3)
        sums = np.bincount(nearest, histogram * _LEVELS, minlength=3)
        before, centres = centres, np.divide(sums, shares, out=centres.copy(), where=shares > 0)
    return centres, shares


def _statistics(values: Floats, shares: Floats) -> Floats:
    """Mean, variance, third central moment, smoothness and uniformity of each distribution."""
    mean = (values * shares).sum(axis=1)
    variance, third = (((values - mean[:, None]) ** n * shares).sum(axis=1) for n in (2, 3))
    columns = [mean, variance, third, 1 - 1 / (1 + variance), (shares**2).sum(axis=1)]
    return np.array(columns, np.float32).T
