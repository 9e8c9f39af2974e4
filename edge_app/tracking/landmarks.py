"""Dark spots and a code for their surroundings: what ground is tracked and recognised by.

They come from the picture and not from the model, so they include leucocytes and debris, cost
little, and are found in frames too blurred to analyse.
"""

from typing import Self

import cv2
import numpy as np

from calibration.arrays import Floats, Mask, Pixels
from calibration.stored import Array, Part

_RECOGNISABLE = 20  # with fewer, half a view is too little to align on
_REACH_PX = 10  # how far a code looks, in thumbnail pixels
_BORDER_PX = 3
_MIN_CONTRAST = 0.015  # in log brightness, which ignores flicker and vignetting; noise gives 0.002
_CODE_MARGIN = 0.02  # keeps the bits that compare glass with glass from being noise
_USUAL_COUNT = 250
_MAX_COUNT = 2000
_MAX_THUMBNAIL_PX = 4_000_000

# The eight ways in which a picture can be turned and mirrored, upright first.
TURNS = np.array(
    [np.diag((x, y))[::step] for step in (1, -1) for x in (1, -1) for y in (1, -1)], np.int64
)
# A code compares the same 16 pairs of pixels under each turn, a word for each, so turning the
# picture only reorders the words. Stored slides depend on the pairs: the generator is a frozen one.
_PAIRS = np.random.RandomState(0).normal(0, 5, (2, 16, 2)).round().clip(-_REACH_PX, _REACH_PX)
_OFFSETS = np.einsum("wij,epj->iewp", TURNS, _PAIRS).reshape(2, -1).astype(np.float32)
WORD_ORDERS = np.array(
    [[TURNS.tolist().index((turn.T @ word).tolist()) for word in TURNS] for turn in TURNS]
)


class Landmarks(Part):
    points: Array
    """x and y in µm from the view's top left corner."""
    strengths: Array
    codes: Array
    """128 bits each."""
    size_um: tuple[float, float]
    step_um: float
    """One pixel of the thumbnail that they were found in."""

    def __len__(self) -> int:
        return len(self.points)

    @property
    def recognisable(self) -> bool:
        """Whether ground that shows these would be known again from an overlapping view."""
        return len(self) >= _RECOGNISABLE

    def only(self, kept: Mask) -> Self:
        arrays = {name: getattr(self, name)[kept] for name in ("points", "strengths", "codes")}
        return self.model_copy(update=arrays)

    def turned(self, way: int) -> tuple[Self, Floats]:
        """As found in a turned picture, and the 2 × 3 matrix that turns it."""
        turn = TURNS[way]
        matrix = np.column_stack([turn, -turn.clip(max=0) @ self.size_um])
        changes = {
            "points": (self.points @ turn.T + matrix[:, 2]).astype(np.float32),
            "codes": self.codes.view("<u2").take(WORD_ORDERS[way], axis=1).view(np.uint8),
            "size_um": tuple((np.abs(turn) @ self.size_um).tolist()),
        }
        return self.model_copy(update=changes), matrix


def find_landmarks(rgb: Pixels, um_per_px: float, visible: Mask | None = None) -> Landmarks:
    """`visible` is stretched over the picture, and keeps landmarks off an eyepiece's rim."""
    height, width = rgb.shape[:2]
    factor = _reduction(um_per_px, width * height)
    green = cv2.extractChannel(rgb, 1)[: height // factor * factor, : width // factor * factor]
    size = (max(width // factor, 1), max(height // factor, 1))
    thumbnail = cv2.resize(
        green if green.size else rgb[:1, :1, 1], size, None, 0, 0, cv2.INTER_AREA
    )
    smooth = cv2.GaussianBlur(cv2.log(thumbnail + np.float32(16)), (7, 7), 1.4)
    contrast = cv2.GaussianBlur(smooth, (13, 13), 2.6) - smooth
    rows, columns = _peaks(contrast, visible)
    centres = np.column_stack([columns, rows]) + _subpixel(contrast, rows, columns)
    return Landmarks(
        points=(((centres + 0.5) * factor - 0.5) * um_per_px).astype(np.float32),
        strengths=contrast[rows, columns].astype(np.float16),
        codes=_codes(smooth, centres.astype(np.float32)),
        size_um=(width * um_per_px, height * um_per_px),
        step_um=factor * um_per_px,
    )


def _reduction(um_per_px: float, pixels: int) -> int:
    """Fourfold, unless that leaves a pixel outside 1 to 2.5 µm or the thumbnail huge."""
    usual = max(round(1 / um_per_px), min(4, round(2.5 / um_per_px)), 1)
    return max(usual, int(np.ceil(np.sqrt(pixels / _MAX_THUMBNAIL_PX))))


def _peaks(contrast: Floats, visible: Mask | None) -> tuple[Floats, Floats]:
    """Spots that are the darkest within a window, which any overlapping view will also choose."""
    allowed = np.zeros(contrast.shape, np.bool_)
    allowed[_BORDER_PX:-_BORDER_PX, _BORDER_PX:-_BORDER_PX] = True
    if visible is not None:
        stretched = cv2.resize(visible.astype(np.uint8), contrast.shape[::-1])
        allowed &= cv2.erode(stretched, np.ones((_REACH_PX, _REACH_PX), np.uint8)) > 0
    allowed &= contrast > _MIN_CONTRAST
    wide = int(np.clip(np.sqrt(contrast.size / _USUAL_COUNT), 5, 31)) | 1
    for window in (wide, 5):  # a sparse view needs every spot that it has
        darkest = cv2.dilate(contrast, np.ones((window, window), np.uint8))
        found = np.flatnonzero((contrast == darkest) & allowed)
        if len(found) >= _USUAL_COUNT / 4:
            break
    limit = _MAX_COUNT if window == wide else _USUAL_COUNT
    strongest = found[np.argsort(-contrast.ravel()[found], kind="stable")[:limit]]
    return np.divmod(strongest, contrast.shape[1])


def _subpixel(contrast: Floats, rows: Floats, columns: Floats) -> Floats:
    """The vertex of the parabola through each peak and its neighbours, along x and y."""
    before = np.column_stack([contrast[rows, columns - 1], contrast[rows - 1, columns]])
    after = np.column_stack([contrast[rows, columns + 1], contrast[rows + 1, columns]])
    curvature = 2 * contrast[rows, columns, None] - before - after
    return np.asarray((after - before) / (2 * curvature + 1e-9))


def _codes(smooth: Floats, centres: Floats) -> Pixels:
    """Sampled between pixels: at whole ones, few codes come out the same twice."""
    if not len(centres):
        return np.empty((0, 16), np.uint8)
    x, y = np.ascontiguousarray(centres.T)[:, :, None] + _OFFSETS[:, None]
    samples = cv2.remap(smooth, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    first, second = np.hsplit(samples, 2)
    return np.packbits(first > second + _CODE_MARGIN, axis=1)
