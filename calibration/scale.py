"""Measures µm per pixel from a picture of a stage micrometer, lying at any angle."""

import cv2
import numpy as np

from calibration.arrays import Floats, Pixels
from calibration.profile import MAX_UM_PER_PX, MIN_UM_PER_PX, CalibrationError

_MAX_SIDE_PX = 2048
_MIN_LINES = 8
_MIN_PERIOD_PX = 3.0
_MIN_AMPLITUDE = 0.1  # grey levels over the whole picture; JPEG's blocks stay below it
_CANDIDATES = 200


def measure_scale(rgb: Pixels, pitch_um: float = 10.0) -> float:
    """`pitch_um` is the distance between the finest lines."""
    top, left = (max(side - _MAX_SIDE_PX, 0) // 2 for side in rgb.shape[:2])
    grey = rgb[top : top + _MAX_SIDE_PX, left : left + _MAX_SIDE_PX].mean(axis=2)
    window = np.outer(np.hanning(len(grey) + 2)[1:-1], np.hanning(grey.shape[1] + 2)[1:-1])
    lines = (grey - np.average(grey, weights=window)) * window / window.sum()
    frequency = _refine(lines, _fundamental(np.abs(np.fft.fft2(lines))))
    um_per_px = pitch_um * float(np.hypot(*frequency))
    if not MIN_UM_PER_PX <= um_per_px <= MAX_UM_PER_PX:
        raise CalibrationError(
            "the lines give a scale at which nuclei cannot be judged: "
            "check the distance between them, and the objective"
        )
    return um_per_px


def _fundamental(spectrum: Floats) -> Floats:
    """The frequency of the finest lines, in cycles per pixel down and across."""
    grid = np.stack(np.meshgrid(*map(np.fft.fftfreq, spectrum.shape), indexing="ij"), axis=-1)
    radius = np.hypot(grid[..., 0], grid[..., 1])
    broad = cv2.dilate(spectrum, np.ones((3, 3), np.uint8))
    possible = (radius >= _MIN_LINES / max(spectrum.shape)) & (radius <= 1 / _MIN_PERIOD_PX)
    peaks = (spectrum == broad) & possible & (spectrum > _MIN_AMPLITUDE)

    def heights(frequency: Floats, multiples: Floats) -> Floats:
        bins = np.rint(np.outer(multiples, frequency) * spectrum.shape).astype(int) % spectrum.shape
        return np.asarray(broad[bins[:, 0], bins[:, 1]])

    # The ruler as a whole makes a ridge, and cells a haze; only its lines make a lone peak.
    beside = np.r_[np.linspace(0.6, 0.75, 12), np.linspace(1.25, 1.4, 12)]
    for index in np.argsort(-spectrum[peaks])[:_CANDIDATES]:
        frequency, height = grid[peaks][index], spectrum[peaks][index]
        # Thin lines have overtones as strong as the note; the longer ticks' undertones are weak.
        divisors = np.arange(1, 5)
        strong = heights(frequency, 1 / divisors) > 0.7 * height
        frequency = frequency / divisors[strong].max()
        ring = np.abs(radius - np.hypot(*frequency)) < 2 / min(spectrum.shape)
        if height > max(2.5 * heights(frequency, beside).max(), 12 * np.median(spectrum[ring])):
            return np.asarray(frequency)
    raise CalibrationError("no evenly spaced lines were found: focus on the stage micrometer")


def _refine(lines: Floats, frequency: Floats) -> Floats:
    """The peak to a twentieth of a bin, from a Fourier transform of its surroundings alone."""
    down, across = (
        centre + np.linspace(-1.5, 1.5, 61) / side
        for centre, side in zip(frequency, lines.shape, strict=True)
    )
    rows = np.exp(-2j * np.pi * np.outer(down, np.arange(lines.shape[0])))
    columns = np.exp(-2j * np.pi * np.outer(np.arange(lines.shape[1]), across))
    row, column = divmod(int(np.abs(rows @ lines @ columns).argmax()), len(across))
    return np.array([down[row], across[column]])
