"""Makes a close-up of a finding from frames taken through a stronger objective, as the knob turns.

The finding's own picture is looked for in the frames. That proves it is the same cell, finds it
when the objectives are not centred alike, and gives the scale with no calibration.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from calibration.arrays import Floats, Pixels
from edge_app.errors import InputError
from edge_app.messages import _
from edge_app.vision.working import UM_PER_PX, on_glass, resample, white_level, whiten

_ZOOMS = (1, 1.5, 2, 2.5, 3, 4, 5, 6, 6.3, 10)  # between the usual objectives
_PATTERN_UM = 64.0
_MIN_SIDE_UM = 100.0
_MIN_LIKENESS = 0.68  # other cells of CRIC reach 0.62, and the same cell 0.88 or more
_MIN_WHITE = 40
_PLANES = 7
_MIN_SHARPNESS = 0.3  # of the sharpest plane's: further out, nothing of the cell is in focus
_MIN_CHANGE = 0.04  # of a plane's detail: less is the same plane again


@dataclass(frozen=True)
class CloseUp:
    planes: tuple[bytes, ...]
    """Square JPEG pictures, in the order of focus."""
    sharpest: int
    side_um: float
    zoom: float


def close_up(frames: Iterable[Pixels], jpeg: bytes, um_per_px: float) -> CloseUp:
    """`jpeg` is the finding's picture from the sweep. Raises `InputError` with advice."""
    picture = _unpacked(jpeg)
    packed, detail = [], []
    for rgb in frames:  # packed as they come: a few seconds of frames would fill the memory
        packed.append(_jpeg(rgb, 96))
        detail.append(np.std(_detail(rgb, 4)))
    if not packed:
        raise InputError(_("the camera sent no picture"))
    # The first frames can date from before the press, and the weaker objective shows more detail.
    settled = len(packed) // 8
    clearest = _unpacked(packed[settled + int(np.argmax(detail[settled:]))])
    white = white_level(clearest)
    if white.max() < _MIN_WHITE:
        raise InputError(_("the picture is too dark: turn the lamp up"))
    whole = _pattern(picture, um_per_px)
    margin = max(len(whole) - round(_PATTERN_UM / UM_PER_PX), 0) // 2
    pattern = whole[margin : len(whole) - margin, margin : len(whole) - margin]
    likeness, zoom = max((_find(pattern, clearest, um_per_px / z)[0], z) for z in _ZOOMS)
    if likeness < _MIN_LIKENESS:
        raise InputError(_("the finding is not in view, or never came into focus"))
    if zoom == 1:
        raise InputError(_("change to the stronger objective first"))

    scale = um_per_px / zoom
    side = min(round(max(len(picture) * um_per_px, _MIN_SIDE_UM) / scale), *clearest.shape[:2])
    crops = []
    for rgb in map(_unpacked, packed):  # the knob may push the stage, so each is searched anew
        likeness, centre = _find(pattern, rgb, scale)
        if likeness >= _MIN_LIKENESS / 2:
            left, top = np.rint(centre - side / 2).astype(int) + side
            padded = on_glass(whiten(rgb, white), side, side, side, side)
            crops.append(padded[top : top + side, left : left + side].copy())
    chosen, sharpest = _planes(crops, scale)
    return CloseUp(tuple(_jpeg(crops[index]) for index in chosen), sharpest, side * scale, zoom)


def _planes(crops: list[Pixels], um_per_px: float) -> tuple[list[int], int]:
    """A few crops from the pass through the sharpest one, and which of them that is."""
    quarter = len(crops[0]) // 4  # the finding is in the middle
    shrink = max(round(0.3 / um_per_px), 1)
    details = [_detail(crop[quarter:-quarter, quarter:-quarter], shrink) for crop in crops]
    sharpness = np.array([detail.std() for detail in details])
    best = int(sharpness.argmax())
    sides = []
    for indices in (range(best - 1, -1, -1), range(best + 1, len(crops))):
        kept = [best]
        for index in indices:
            if not _MIN_SHARPNESS * sharpness[best] < sharpness[index]:
                break
            if sharpness[index] < sharpness[kept[-1]] - _MIN_CHANGE * sharpness[best]:
                kept.append(index)
        spread = np.linspace(0, len(kept) - 1, _PLANES // 2 + 1).round().astype(int)
        sides.append([kept[index] for index in np.unique(spread)[1:]])
    return [*sides[0][::-1], best, *sides[1]], len(sides[0])


def _detail(rgb: Pixels, shrink: int) -> Floats:
    """Between two blurs, since the sensor's noise swamps anything finer."""
    green = resample(cv2.extractChannel(rgb, 1), shrink)[0].astype(np.float32)
    return np.asarray(cv2.GaussianBlur(green, (0, 0), 1.2) - cv2.GaussianBlur(green, (0, 0), 2.4))


def _pattern(rgb: Pixels, um_per_px: float) -> Floats:
    """Edges and not blobs, for any two nuclei are alike as blobs."""
    green = resample(cv2.extractChannel(rgb, 1), UM_PER_PX / um_per_px)[0]
    level = cv2.log(green + np.float32(16))
    return np.asarray(cv2.GaussianBlur(level, (0, 0), 1.3) - cv2.GaussianBlur(level, (0, 0), 3))


def _find(pattern: Floats, rgb: Pixels, um_per_px: float) -> tuple[float, Floats]:
    """How well the pattern is matched, and at which pixel its middle lies."""
    ground = _pattern(rgb, um_per_px)
    if min(ground.shape) < len(pattern):
        return -1.0, np.zeros(2)
    likeness = cv2.matchTemplate(ground, pattern, cv2.TM_CCOEFF_NORMED)
    corner = np.array(np.unravel_index(likeness.argmax(), likeness.shape))[::-1]
    return float(likeness.max()), (corner + len(pattern) / 2) * rgb.shape[1] / ground.shape[1]


def _unpacked(jpeg: bytes) -> Pixels:
    return np.asarray(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR_RGB))


def _jpeg(rgb: Pixels, quality: int = 88) -> bytes:
    bgr = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()
