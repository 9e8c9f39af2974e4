"""Finds what in a photo is not the slide: the dark around an eyepiece's field, and captions."""

from dataclasses import replace

import cv2
import numpy as np

from calibration.arrays import Mask, Pixels
from edge_app.capture.source import Frame

_GRID_PX = 320
_MIN_GLASS = 60  # a darker picture is refused as a whole
_DARK = 0.25  # of the glass, in the brightest colour: stained material lets more of one through
_LIT_RIM = 0.9  # of the glass further in
_MAX_RIM = 0.06  # of the picture's shorter side
_PAPER, _DIM_GLASS = 250, 240
_CAPTION_SHARES = (0.005, 0.4)
_MAX_INK_CHROMA = 24
_LETTER = np.ones((9, 9), np.uint8)


def framed(frame: Frame) -> Frame:
    """What is not the slide is painted as bare glass and marked as unseen. No pixel moves."""
    step = max(max(frame.rgb.shape[:2]) // _GRID_PX, 1)
    small = np.ascontiguousarray(frame.rgb[step // 2 :: step, step // 2 :: step])
    if min(small.shape[:2]) < 32:
        return frame
    red, green, blue = cv2.split(small)
    brightest, darkest = cv2.max(cv2.max(red, green), blue), cv2.min(cv2.min(red, green), blue)
    caption = _caption(brightest, darkest)
    hidden = caption | _surround(brightest * ~caption, caption)
    if not hidden.any():
        return frame
    glass = np.percentile(small[~hidden], 97, axis=0).astype(np.uint8)
    # A soft edge, since a hard one would make a blurred picture pass for sharp.
    soft = cv2.blur(_grown(hidden, 1).astype(np.float32), (3, 3))
    weight = cv2.resize(soft, frame.rgb.shape[1::-1])
    rgb = cv2.blendLinear(frame.rgb, np.full_like(frame.rgb, glass), 1 - weight, weight)
    return replace(frame, rgb=rgb, visible=~hidden)


def _caption(brightest: Pixels, darkest: Pixels) -> Mask:
    """Paper white in a picture whose own glass is darker, and the lettering on it."""
    paper = darkest >= _PAPER
    if not _CAPTION_SHARES[0] < paper.mean() < _CAPTION_SHARES[1]:
        return np.zeros_like(paper)
    closed = cv2.morphologyEx(paper.view(np.uint8), cv2.MORPH_CLOSE, _LETTER) > 0
    caption = closed & (brightest - darkest < _MAX_INK_CHROMA)
    rest = darkest[~_grown(closed, 1)]
    return np.asarray(caption & bool(len(rest) and np.percentile(rest, 99.5) < _DIM_GLASS))


def _surround(brightest: Pixels, caption: Mask) -> Mask:
    """The dark outside the lit field, if it takes in two corners or more, with its shaded rim."""
    nothing, glass = np.zeros_like(caption), np.percentile(brightest[::2, ::2], 98)
    lit = brightest > _DARK * glass
    corners = np.ix_((0, -1), (0, -1))
    if glass < _MIN_GLASS or (~lit & ~caption)[corners].sum() < 2:
        return nothing
    outlines = cv2.findContours(lit.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    large = [outline for outline in outlines if cv2.contourArea(outline) > 0.02 * lit.size]
    if not large:
        return nothing
    field = cv2.fillConvexPoly(np.zeros_like(brightest), cv2.convexHull(np.vstack(large)), (1,))
    if field[corners].sum() > 2:
        return nothing
    depth = cv2.distanceTransform(field, cv2.DIST_L2, cv2.DIST_MASK_5).round()
    rings = (brightest[depth == ring] for ring in range(1, int(_MAX_RIM * min(lit.shape)) + 2))
    levels = np.array([np.percentile(ring, 80) if len(ring) else 0 for ring in rings])
    return np.asarray(depth <= np.argmax(levels >= _LIT_RIM * levels.max()))


def _grown(mask: Mask, steps: int) -> Mask:
    return cv2.dilate(mask.view(np.uint8), np.ones((2 * steps + 1,) * 2, np.uint8)) > 0
