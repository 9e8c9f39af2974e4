"""Cuts a scanned region into fields, and tells from a coarse level which are bare glass."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from calibration.arrays import Floats, Mask, Pixels
from edge_app.capture.images import decoding
from edge_app.capture.scanners import ENOUGH_UM, Level, Region
from edge_app.capture.source import Frame, Origin, Position
from edge_app.capture.tiff import Box
from edge_app.errors import ImageError

FIELD_PX = 1536  # with what its networks hold, a larger field takes over 100 MB for each core
_OVERLAP_UM = 80.0  # so that every cell is whole in one field
_DETAILED_PIXELS = 100_000_000  # a smaller region keeps all of its detail
_SURVEY_UM = 4.2  # a lone nucleus still fills a pixel
_MIN_STAIN = 0.05  # of the light; a faded cell takes more, and JPEG's noise a fiftieth
_PLAIN_STAIN = 0.1
_MIN_GLASS = 150
_RIM_UM = 100.0
_MAX_OPEN_RIM = 0.15  # a round deposit touches the box around it along a tenth of the way
_FILL_PX = 32


class Reading(NamedTuple):
    level: Level
    halvings: int
    shrink: float
    """Against the finest level."""


def reading_of(region: Region, um_per_px: float) -> Reading:
    """The coarsest way to read a region that loses nothing which the networks can see."""
    finest = region.levels[0]
    if math.prod(finest.size) <= _DETAILED_PIXELS:
        return Reading(finest, 0, 1)
    level, shrink = _coarsest(region, ENOUGH_UM / um_per_px)
    halvings = max(math.floor(math.log2(ENOUGH_UM / um_per_px / shrink)), 0)
    return Reading(level, halvings, shrink * 2**halvings)


class Tiling:
    def __init__(self, region: Region, um_per_px: float, space: str, reduced: bool) -> None:
        """`um_per_px` is that of the finest level, and `space` names the region in positions."""
        self._region, self._space = region, space
        self._level, self._halvings, self._shrink = (
            reading_of(region, um_per_px) if reduced else Reading(region.levels[0], 0, 1)
        )
        self.um_per_px = um_per_px * self._shrink
        self.size = width, height = tuple(side >> self._halvings for side in self._level.size)
        side = FIELD_PX >> max(self._halvings - 1, 0)  # what is read before halving stays bounded
        overlap = min(round(_OVERLAP_UM / self.um_per_px), side // 4)
        self.boxes: list[Box] = [
            (left, top, across, down)
            for top, down in _spans(height, side, overlap)
            for left, across in _spans(width, side, overlap)
        ]
        level, shrink = _coarsest(region, _SURVEY_UM / um_per_px)
        self._survey = level if shrink > self._shrink and len(self.boxes) > 1 else None
        self._rim_px, self._open_rim_px = 0.0, 0.0

    def name(self, file: str, box: Box) -> str:
        """With the field's corner, in pixels of the finest level."""
        left, top = (round(at * self._shrink) for at in box[:2])
        return f"{file}#x={left}&y={top}" if len(self.boxes) > 1 else file

    def position(self, box: Box) -> Position:
        return Position(self._space, box[0] * self.um_per_px, box[1] * self.um_per_px)

    def frame(self, box: Box, name: str) -> Frame:
        rgb = self._read(self._level, box)
        for _ in range(self._halvings):
            rgb = cv2.resize(rgb, None, None, 0.5, 0.5, cv2.INTER_AREA)
        if self._has_lost_tiles(box, rgb):
            raise ImageError("part of it is empty where the overview shows material; copy it again")
        return Frame(
            rgb,
            Origin.PHOTO,
            name,
            synthetic=self._region.synthetic,
            position=self.position(box),
            visible=_photographed(rgb) if self._region.is_stitched else self.scanned(box),
        )

    def is_bare(self, box: Box) -> bool:
        """Whether a field need not be screened. Ask once for each, and then `is_enclosed`."""
        if len(self.boxes) == 1:
            return False
        level = self._survey or self._level
        if self._scanned_on(level, box) is not None:  # the gap may be that level's alone
            own = self.scanned(box)
            level = self._level if own is None or own.any() else level
        rgb = self._read(level, box)
        if self._region.is_stitched:
            return not _photographed(rgb).any()
        darkness = _darkness(rgb, self.um_per_px * self.size[0] / level.size[0])
        self._note_rim(box, darkness > _PLAIN_STAIN)
        return bool(darkness.max() <= _MIN_STAIN)

    def scanned(self, box: Box) -> Mask | None:
        """`None` if all of the field was. What a scanner took for bare glass is not known to be."""
        return self._scanned_on(self._level, box)

    @property
    def is_enclosed(self) -> bool:
        """Whether the region's edge is bare nearly all round, so that it holds a whole deposit."""
        return self._open_rim_px < _MAX_OPEN_RIM * self._rim_px

    def _on(self, level: Level, box: Box) -> Box:
        if level is self._level:
            sides = np.array(box) << self._halvings
        else:
            sides = (np.array(box) * np.tile(np.divide(level.size, self.size), 2)).astype(int)
        left, top, width, height = sides.clip((0, 0, 1, 1)).tolist()
        return left, top, width, height

    def _read(self, level: Level, box: Box) -> Pixels:
        with decoding():
            return level.read(self._on(level, box))

    def _scanned_on(self, level: Level, box: Box) -> Mask | None:
        with decoding():
            scanned = level.scanned(self._on(level, box)) if level.scanned else None
        return None if scanned is None or scanned.all() else scanned

    def _has_lost_tiles(self, box: Box, rgb: Pixels) -> bool:
        """Whether the field is of one plain colour where the coarse level is darker."""
        if not self._survey or self._region.is_stitched:
            return False
        varies = _photographed(rgb[..., 1])
        plain = cv2.dilate(varies.view(np.uint8), np.ones((3, 3), np.uint8)) == 0
        if not plain.any():
            return False
        rows, columns = plain.shape
        try:
            coarse = self._read(self._survey, (*box[:2], columns * _FILL_PX, rows * _FILL_PX))
        except ImageError:
            return False
        expected = cv2.resize(coarse[..., 1], (columns, rows), interpolation=cv2.INTER_AREA)
        found = rgb[::_FILL_PX, ::_FILL_PX, 1][:rows, :columns]
        return bool((plain & (expected < (1 - _PLAIN_STAIN) * found)).any())

    def _note_rim(self, box: Box, stained: Mask) -> None:
        left, top, width, height = box
        steps = [max(round(side * self.um_per_px / _RIM_UM), 1) for side in (width, height)]
        blocks = cv2.resize(stained.astype(np.float32), steps, interpolation=cv2.INTER_AREA) > 0
        for is_edge, side, length in (
            (left == 0, blocks[:, 0], height),
            (top == 0, blocks[0], width),
            (left + width == self.size[0], blocks[:, -1], height),
            (top + height == self.size[1], blocks[-1], width),
        ):
            self._rim_px += is_edge * length
            self._open_rim_px += is_edge * length * side.mean()


def _coarsest(region: Region, most: float) -> tuple[Level, float]:
    """The smallest level that is at most so many times smaller than the finest, and its factor."""
    shrinks = ((level, region.levels[0].size[0] / level.size[0]) for level in region.levels)
    level, shrink = max((one for one in shrinks if one[1] <= max(most, 1)), key=lambda one: one[1])
    return level, round(shrink) if abs(shrink - round(shrink)) < 0.002 * shrink else shrink


def _spans(length: int, side: int, overlap: int) -> list[tuple[int, int]]:
    """Starts and lengths. The last takes what is left over."""
    starts = range(0, max(length - side // 4, 1), side)
    return [(at, length - at if at == starts[-1] else side + overlap) for at in starts]


def _darkness(rgb: Pixels, um_per_px: float) -> Floats:
    """The share of the glass's light that is taken, in the colour that loses most."""
    step = max(int(_SURVEY_UM / um_per_px / 2), 1)
    small = cv2.blur(np.ascontiguousarray(rgb[::step, ::step]), (2, 2)) if step > 1 else rgb
    glass = np.percentile(small[::8, ::8], 90, axis=(0, 1)).clip(_MIN_GLASS)
    red, green, blue = (small[..., n] / np.float32(glass[n]) for n in range(3))
    return np.asarray(1 - np.minimum(np.minimum(red, green), blue))


def _photographed(rgb: Pixels) -> Mask:
    """Blocks of one plain grey stand in for ground that was never seen: they are no bare glass."""
    rows, columns = (max(side // _FILL_PX, 1) for side in rgb.shape[:2])
    samples = rgb[: rows * _FILL_PX : 2, : columns * _FILL_PX : 2]
    blocks = samples.reshape(rows, len(samples) // rows, columns, -1)
    return np.asarray(blocks.min(axis=1).min(axis=2) != blocks.max(axis=1).max(axis=2))
