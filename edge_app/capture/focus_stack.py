"""Makes one field of several focal planes."""

from collections.abc import Iterable

import cv2
import numpy as np

from calibration.arrays import Floats, Pixels

_BLOCK_PX = 32
_CLEARLY_SHARPER = 1.2
_THUMBNAIL_PX = (64, 48)
_SAME_GROUND = 0.9  # correlation; other fields of one slide give under 0.3


def detail(rgb: Pixels) -> Floats:
    """The fine contrast of each block, at half size, where the sensor's noise is mostly gone."""
    green = cv2.GaussianBlur(cv2.pyrDown(cv2.extractChannel(rgb, 1)).astype(np.float32), (3, 3), 0)
    edges = cv2.Laplacian(green, cv2.CV_32F)
    size = [max(side // _BLOCK_PX, 1) for side in rgb.shape[1::-1]]
    blocks = cv2.resize(edges * edges, size, interpolation=cv2.INTER_AREA)
    return np.asarray(np.sqrt(cv2.GaussianBlur(blocks, (0, 0), 1)) / (green.mean() + 1))


def differ_in_focus(details: Iterable[float]) -> bool:
    """From the mean `detail` of each picture. Copies of one picture do not."""
    least, *_, most = sorted(details)
    return most > _CLEARLY_SHARPER * least


def sharpest(planes: Iterable[Pixels]) -> Pixels:
    """The sharpest plane, and another wherever that is clearly sharper, as in a thick group."""
    planes = iter(planes)
    best = patched = next(planes)
    best_detail = patched_detail = None
    for plane in planes:
        if best_detail is None or patched_detail is None:
            best_detail = patched_detail = detail(best)
        own = detail(plane)
        patched = _blend(patched, plane, own > patched_detail)
        patched_detail = np.maximum(patched_detail, own)
        if own.mean() > best_detail.mean():
            best, best_detail = plane, own
    if best_detail is None or patched_detail is None:
        return best
    return _blend(best, patched, patched_detail > _CLEARLY_SHARPER * best_detail)


def ground_of(rgb: Pixels) -> Floats:
    """What a picture shows, too coarsely for focus to matter and without the lamp's shading."""
    step = max(min(rgb.shape[:2]) // 300, 1)
    green = rgb[::step, ::step, 1].astype(np.float32)
    small = cv2.resize(green, _THUMBNAIL_PX, interpolation=cv2.INTER_AREA)
    pattern = cv2.GaussianBlur(small, (0, 0), 0.7) - cv2.GaussianBlur(small, (0, 0), 4)
    return np.asarray(pattern / (np.linalg.norm(pattern) + 1e-3))


def is_same_ground(first: Floats, second: Floats) -> bool:
    return bool(np.vdot(first, second) > _SAME_GROUND)


def _blend(under: Pixels, over: Pixels, blocks: Floats) -> Pixels:
    if not blocks.any():
        return under
    weight = cv2.resize(blocks.astype(np.float32), under.shape[1::-1])
    return cv2.blendLinear(under, over, 1 - weight, weight)
