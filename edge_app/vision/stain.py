"""Judges a frame by its colours and its grain: is this a well exposed Pap smear at all?

A smear is loose cells on glass, whose nuclei are dark spots. The limits lie between the Pap sets
and the other material that the model card names, and err towards taking a frame for a smear.
"""

from functools import cached_property

import cv2
import numpy as np

from calibration.arrays import Mask, Pixels
from edge_app.field import Rejection
from edge_app.vision.working import GLASS, UM_PER_PX, Working, halve

_STEP_PX = 8
_THUMBNAIL_UM = 4 * UM_PER_PX
_STAINED_BELOW = 0.82 * GLASS
_MIN_CHROMA = 3.0  # grey levels between a stained pixel's channels; JPEG leaves about one
_CLIPPED = 254
_MAX_CLIPPED_SHARE = 0.42  # of stained pixels: beyond it, thin cytoplasm is lost in the white
_ROUGH, _SMOOTH = 25, 12  # grey levels within 7 µm


class Stain:
    """A few samples settle most frames. The others are looked at in a thumbnail."""

    def __init__(self, frame: Working) -> None:
        self._frame = frame
        samples = frame.image[::_STEP_PX, ::_STEP_PX].reshape(-1, 3).T.copy()
        self._stained = samples[:, samples.min(axis=0) < _STAINED_BELOW].astype(np.int16)
        self._share = self._stained.shape[1] / samples.shape[1]

    def rejection(self) -> Rejection | None:
        if not self._share:
            return None
        if np.ptp(self._stained, axis=0).mean() < _MIN_CHROMA:
            return Rejection.GREY
        if self.is_foreign():
            return Rejection.NOT_PAP
        clipped = (self._stained[self._frame.white >= _CLIPPED] >= GLASS - 1).any(axis=0)
        return Rejection.OVEREXPOSED if clipped.mean() > _MAX_CLIPPED_SHARE else None

    def is_foreign(self) -> bool:
        return bool(self._share) and (self._is_section() or self._is_mesh() or self._is_flesh())

    def _is_section(self) -> bool:
        """Tissue in haematoxylin and eosin: purple or pink, finely grained, and in one piece.

        Some Pap stains are as purple, so the piece must also fill the frame, be pink, or be larger
        than their clumps of cells.
        """
        red, green, blue = self._stained
        if (np.minimum(red, blue) - green > 10).mean() < 0.8 or self._rough_share < 0.85:
            return False
        solid = cv2.morphologyEx(
            self._covered.view(np.uint8), cv2.MORPH_OPEN, np.ones((2, 2), "u1")
        )
        areas = cv2.connectedComponentsWithStats(solid, connectivity=4)[2][1:, cv2.CC_STAT_AREA]
        piece_mm2 = areas.max(initial=0) * (_THUMBNAIL_UM / 1000) ** 2
        return bool(areas.max(initial=0) > 0.7 * self._covered.sum()) and bool(
            (self._grain < _SMOOTH).mean() < 0.06
            or piece_mm2 > (0.01 if self._red_share > 0.45 else 0.06)
        )

    def _is_mesh(self) -> bool:
        """Walls and fibres, as of a plant: structure all over, but no dark spots."""
        return self._share > 0.45 and self._rough_share > 0.8 and self._skew > -0.42

    def _is_flesh(self) -> bool:
        """A photograph and no slide: reddish, smooth, with hardly any glass and few dark spots."""
        return (
            self._share > 0.8
            and self._red_share > 0.6
            and self._rough_share < 0.85
            and self._skew > -1.4
        )

    @cached_property
    def _red_share(self) -> float:
        red, green, blue = self._stained
        return float(((red > green) & (red >= blue)).mean())

    @cached_property
    def _thumbnail(self) -> Pixels:
        return halve(halve(self._frame.image))

    @cached_property
    def _covered(self) -> Mask:
        red, green, blue = cv2.split(self._thumbnail)
        return np.asarray(np.minimum(np.minimum(red, green), blue) < _STAINED_BELOW)

    @cached_property
    def _grain(self) -> Pixels:
        green = cv2.extractChannel(self._thumbnail, 1)
        return cv2.morphologyEx(green, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))

    @cached_property
    def _rough_share(self) -> float:
        """Of the stained part."""
        return int(((self._grain > _ROUGH) & self._covered).sum()) / max(
            int(self._covered.sum()), 1
        )

    @cached_property
    def _skew(self) -> float:
        """Of the fine detail. Dark spots make it negative: about -3 on a smear."""
        brightness = cv2.log(self._thumbnail[..., 1] + np.float32(20))
        detail = brightness - cv2.blur(brightness, (7, 7))
        return float((detail * detail * detail).mean() / (detail.std() ** 3 + 1e-9))
