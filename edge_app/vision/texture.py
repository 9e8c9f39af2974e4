"""Texture features of grey patches: N × height × width uint8 in, N × features out.

They run inside the time budget of a field, so each is a few array operations on the whole batch.
"""

from collections.abc import Iterable
from functools import cache

import cv2
import numpy as np

from calibration.arrays import Floats, Pixels

GREY_LEVELS = 16  # a pair of levels then fits one byte
GABOR_FREQUENCIES = tuple(0.25 / 2 ** (scale / 2) for scale in range(5))  # cycles per pixel
GABOR_ORIENTATIONS = 8
_FOURIER_RINGS = 16

_NEIGHBOURS = {
    0: (np.s_[:, :, 1:], np.s_[:, :, :-1]),
    45: (np.s_[:, 1:, :-1], np.s_[:, :-1, 1:]),
    90: (np.s_[:, 1:], np.s_[:, :-1]),
    135: (np.s_[:, 1:, 1:], np.s_[:, :-1, :-1]),
}
_LEVELS = np.arange(GREY_LEVELS)
_ROW, _COLUMN = (index.ravel() for index in np.indices((GREY_LEVELS, GREY_LEVELS)))
_SUMS = np.arange(2 * GREY_LEVELS - 1)
# One product with this gives the distributions of a level, of the difference and of the sum.
_MARGINALS = np.hstack(
    [
        _ROW[:, None] == _LEVELS,
        np.abs(_ROW - _COLUMN)[:, None] == _LEVELS,
        (_ROW + _COLUMN)[:, None] == _SUMS,
    ]
).astype(float)
_TINY = 1e-12


def grey(patches: Pixels) -> Pixels:
    count, height, width, _ = patches.shape
    rows = patches.reshape(count * height, width, 3)
    return cv2.cvtColor(rows, cv2.COLOR_RGB2GRAY).reshape(count, height, width)


def haralick(patches: Pixels) -> Floats:
    """The 14 features of Haralick, Shanmugam and Dinstein (1973), in their order; in bits."""
    matrix = cooccurrence(patches)
    p = matrix.reshape(len(matrix), -1)
    marginals = p @ _MARGINALS
    level, difference = marginals[:, :GREY_LEVELS], marginals[:, GREY_LEVELS : 2 * GREY_LEVELS]
    total = marginals[:, 2 * GREY_LEVELS :]
    mean, contrast = level @ _LEVELS, difference @ _LEVELS**2
    variance = level @ _LEVELS**2 - mean**2
    entropy, level_entropy = _entropy(p), _entropy(level)
    information = np.maximum(2 * level_entropy - entropy, 0)  # the matrix is symmetric
    root = np.sqrt(level + _TINY)
    eigenvalues = np.linalg.eigvalsh(matrix / (root[:, :, None] * root[:, None]))
    features = [
        (p * p).sum(axis=1),
        contrast,
        1 - contrast / (2 * variance + _TINY),
        variance,
        difference @ (1 / (1 + _LEVELS**2)),
        2 * mean,
        4 * variance - contrast,
        _entropy(total),
        entropy,
        contrast - (difference @ _LEVELS) ** 2,
        _entropy(difference),
        -information / (level_entropy + _TINY),
        np.sqrt(1 - np.exp(-2 * information)),
        np.maximum(eigenvalues[:, -2], -eigenvalues[:, 0]),
    ]
    return np.array(features, np.float32).T


def cooccurrence(patches: Pixels, angles: Iterable[int] = _NEIGHBOURS) -> Floats:
    """How often two grey levels are neighbours, either way round, at these angles. Sums to 1."""
    low = patches // np.uint8(256 // GREY_LEVELS)
    high = low * np.uint8(GREY_LEVELS)
    pairs = [high[one] + low[other] for one, other in (_NEIGHBOURS[angle] for angle in angles)]
    codes = np.concatenate([pair.reshape(len(pair), 1, -1) for pair in pairs], axis=2)
    shares = histograms(codes).reshape(-1, GREY_LEVELS, GREY_LEVELS).astype(float)
    return np.asarray((shares + shares.transpose(0, 2, 1)) / 2)


def gabor(patches: Pixels) -> Floats:
    """The mean magnitude of the response to 5 frequencies × 8 orientations.

    A round Gabor filter is a row filter times a column filter, and its response varies slowly. So
    it is taken at a few points only, by two small matrix products.
    """
    count, side, _ = patches.shape
    columns = patches.transpose(1, 0, 2).astype(np.float32, order="C").reshape(side, -1)
    means = []
    for frequency in GABOR_FREQUENCIES:
        down, across = _gabor_factors(side, frequency)
        rows = (down @ columns).reshape(2, len(across), -1, side)
        even, odd = (rows @ across).view(np.complex64)
        odd *= 1j
        # Orientations beyond 90° are the mirror images of those below.
        magnitudes = np.abs(np.concatenate([even + odd, (even - odd)[-2:0:-1]]))
        points = magnitudes.shape[-1]
        ones = np.ones(points, np.float32)
        means.append(ones @ (magnitudes @ ones).reshape(GABOR_ORIENTATIONS, points, count))
    return np.concatenate(means).T


@cache
def _gabor_factors(side: int, frequency: float) -> tuple[Floats, Floats]:
    """For orientations from 0° to 90°: the column filters' two parts, and the row filters."""
    sigma = 1 / frequency  # the usual width for a bank with half-octave steps
    # About one point per σ keeps the mean within 1% or so of the mean over all pixels.
    nodes, weights = np.polynomial.legendre.leggauss(round(side / sigma) + 5)
    # The image is mirrored at its borders: each pixel also acts from two places outside.
    pixels = np.arange(side) + 0.5
    offsets = np.stack([pixels, -pixels, 2 * side - pixels])[..., None] - (nodes + 1) * side / 2
    envelope = np.exp(-0.5 * (offsets / sigma) ** 2) / (np.sqrt(2 * np.pi) * sigma) * weights / 2
    envelope[np.abs(offsets) > 6 * sigma] = 0  # denormal numbers would slow the products
    angles = np.linspace(0, np.pi / 2, GABOR_ORIENTATIONS // 2 + 1)

    def waves(shares: Floats) -> Floats:
        phase = 2j * np.pi * frequency * shares[:, None, None, None] * offsets
        return np.ascontiguousarray((envelope * np.exp(phase)).sum(axis=1), np.complex64)

    down = waves(np.sin(angles)).transpose(0, 2, 1)
    parts = np.stack([down.real, down.imag]).reshape(-1, side)
    return parts, waves(np.cos(angles)).view(np.float32)


def lbp(patches: Pixels) -> Floats:
    """The shares of the 10 rotation-invariant uniform patterns of 8 neighbours at radius 1."""
    width = patches.shape[2]
    flat = patches.ravel().astype(np.int16)
    inner = slice(width + 1, len(flat) - width - 1)

    def rise(offset: int) -> Floats:
        return np.asarray(flat[inner.start + offset : inner.stop + offset] - flat[inner])

    offsets = (1, -width, -1, width, 1)
    straight = [rise(offset) for offset in offsets[:4]]
    codes = np.zeros(len(flat), np.uint8)
    code = codes[inner]
    for turn in range(4):
        # A diagonal point on the circle lies between four pixels; 29 : 70 is their weights’ ratio.
        sides = straight[turn] + straight[(turn + 1) % 4]
        diagonal = 29 * sides + 70 * rise(offsets[turn] + offsets[turn + 1])
        for neighbour in (straight[turn], diagonal):
            code += code
            code += (neighbour >= 0).view(np.uint8)
    return np.asarray(histograms(codes.reshape(patches.shape)[:, 1:-1, 1:-1]) @ _uniform_bins())


@cache
def _uniform_bins() -> Floats:
    """A code with one run of ones goes by their number; all others share the last bin."""
    bits = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1)
    changes = (bits != np.roll(bits, 1, axis=1)).sum(axis=1)
    return np.eye(10, dtype=np.float32)[np.where(changes <= 2, bits.sum(axis=1, dtype=int), 9)]


def fourier(patches: Pixels) -> Floats:
    """The mean log amplitude in 16 rings of the spectrum, from coarse detail to fine."""
    side = patches.shape[1]
    taper = np.outer(np.hanning(side), np.hanning(side))  # or the borders would count as edges
    centred = patches - patches.mean(axis=(1, 2), keepdims=True)
    amplitudes = np.log1p(np.abs(np.fft.rfft2(centred * taper))).reshape(len(patches), -1)
    radius = np.hypot(np.fft.fftfreq(side)[:, None], np.fft.rfftfreq(side)).ravel()
    rings = (radius * 2 * _FOURIER_RINGS).astype(int)[:, None] == np.arange(_FOURIER_RINGS)
    return np.asarray(amplitudes @ (rings / rings.sum(axis=0)), np.float32)


def histograms(images: Pixels) -> Floats:
    """The share of each byte value in each image."""
    counts = np.array([cv2.calcHist([image], [0], None, [256], [0, 256]) for image in images])
    return np.asarray(counts.reshape(len(images), 256) / np.float32(images[0].size))


def _entropy(shares: Floats) -> Floats:
    return np.asarray(-(shares * np.log2(np.maximum(shares, _TINY))).sum(axis=1))
