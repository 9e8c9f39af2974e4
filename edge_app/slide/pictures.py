"""The gallery's pictures: cut from a frame when they are wanted, or read from a stored view."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from calibration.arrays import Floats, Pixels
from edge_app.slide.view import Kind, Picture, View

CELL_UM = 80.0
_MAX_SIDE_PX = 800
_FIELD_PX = 1024
_FIELD = "field"


@dataclass(frozen=True, slots=True)
class Original:
    """What a view was made from."""

    rgb: Pixels
    """With the light evened out."""
    outlines: Sequence[Floats] = ()
    """Of its cells."""


class Pictures:
    """Of one view. A stored view lacks one only if the slide's record is old or damaged."""

    def __init__(self, view: View, original: Original | None, um_per_px: float) -> None:
        self.taken = dict(view.pictures)
        self._view, self._original, self._um_per_px = view, original, um_per_px

    def field(self) -> bytes | None:
        """The whole view, reduced."""
        if _FIELD not in self.taken and self._original:
            self.taken[_FIELD] = Picture(jpeg=_reduced(self._original.rgb))
        return self.taken[_FIELD].jpeg if _FIELD in self.taken else None

    def of(self, kind: Kind, row: int) -> Picture | None:
        key = f"{kind} {row}"
        if key not in self.taken and self._original:
            x, y, area_um2 = self._view.sightings(kind)[["x", "y", "area_um2"]][row].tolist()
            is_cell = kind is Kind.CELLS
            side = side_px(0 if is_cell else area_um2, self._um_per_px)
            outline = self._original.outlines[row] if is_cell else np.empty((0, 2))
            self.taken[key] = _cut(self._original.rgb, x, y, side, outline)
        return self.taken.get(key)


def side_px(area_um2: float, um_per_px: float) -> int:
    """Of a picture that shows something of this size with its surroundings."""
    return min(round((CELL_UM + 1.5 * float(np.sqrt(area_um2))) / um_per_px), _MAX_SIDE_PX)


def cut_from_field(jpeg: bytes, width_px: int, x: float, y: float, side: int) -> Picture:
    """From the reduced picture of a field, brought back to the camera's scale."""
    bgr = np.asarray(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR))
    zoom = width_px / bgr.shape[1]
    matrix = np.array([[zoom, 0, side / 2 - x], [0, zoom, side / 2 - y]])
    part = cv2.warpAffine(bgr, matrix, (side, side), borderValue=(255, 255, 255))
    return Picture(jpeg=_jpeg(cv2.cvtColor(part, cv2.COLOR_BGR2RGB), 85), side_px=side)


def _cut(rgb: Pixels, x: float, y: float, side: int, outline: Floats) -> Picture:
    left, top = round(x - side / 2), round(y - side / 2)
    picture = np.full((side, side, 3), 255, np.uint8)
    part = rgb[max(top, 0) : top + side, max(left, 0) : left + side]
    picture[max(-top, 0) :, max(-left, 0) :][: len(part), : part.shape[1]] = part
    full_colour = (cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444)
    corners = (np.asarray(outline, float) - (left, top)).round(1).tolist()
    return Picture(jpeg=_jpeg(picture, 93, *full_colour), side_px=side, outline=corners)


def _reduced(rgb: Pixels) -> bytes:
    while max(rgb.shape) > 1.5 * _FIELD_PX and min(rgb.shape[:2]) > 1:
        rgb = cv2.resize(rgb, (rgb.shape[1] // 2, rgb.shape[0] // 2), None, 0, 0, cv2.INTER_AREA)
    scale = min(1, _FIELD_PX / max(rgb.shape))
    return _jpeg(cv2.resize(rgb, [max(round(side * scale), 1) for side in rgb.shape[1::-1]]), 70)


def _jpeg(rgb: Pixels, quality: int, *settings: int) -> bytes:
    bgr = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality, *settings])[1].tobytes()
