"""Opens a scanner's file as regions that can be read a part at a time.

OpenSlide reads the makers' own formats, and tifffile the TIFF files. The pictures of the
slide's label and of the whole glass are never read.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import openslide

from calibration.arrays import Mask, Pixels
from edge_app.capture.colour import in_srgb
from edge_app.capture.focus_stack import ground_of, is_same_ground
from edge_app.capture.folders import DICOM, MAKERS
from edge_app.capture.images import MAX_PIXELS, decoding
from edge_app.capture.stated_scale import believed
from edge_app.capture.tiff import Box, Tiff, TiffPicture, is_tiff

SYNTHETIC = "A synthetic slide."
"""The description of a picture that a program drew."""

ENOUGH_UM = 0.68
"""Per pixel: the networks work at 0.62."""

_TIFF = {".btf", ".tf8", ".tif", ".tiff"}
_GLANCE_PX = 512
_OUTLINE_SHRINK = 20  # enough to tell what was scanned
_JPEG = 7  # among TIFF's compressions
_LARGEST_FIELD = 16_000_000  # a tiled picture of more pixels is no camera's


class Level(NamedTuple):
    size: tuple[int, int]
    read: Callable[[Box], Pixels]
    """In sRGB. What the scanner left out has the colour of the glass."""
    scanned: Callable[[Box], Mask] | None = None
    """A grid over the box, false where the scanner left something out. `None` if it never does."""


@dataclass(frozen=True)
class Region:
    levels: tuple[Level, ...]
    """The finest first."""
    um_per_px: float | None
    """Of the finest, as the file states it."""
    is_stitched: bool = False
    """It is papscreen's own scan, in which plain grey stands for ground that was never seen."""
    synthetic: bool = False
    may_be_the_label: bool = False
    """It is then neither read nor passed over in silence."""


def is_scanner_file(path: Path) -> bool:
    """Also true of one that is damaged, if its name tells."""
    if path.suffix.lower() not in _TIFF:
        return path.suffix.lower() in MAKERS or (not path.suffix and _maker(path) is not None)
    try:
        pictures = Tiff(path).pictures() if is_tiff(path) else []
    except Exception:  # noqa: BLE001 - the reader of plain pictures then says what is wrong
        return False
    return any(map(_is_whole_slide, pictures))


def regions(path: Path) -> list[Region]:
    """Raises `ImageError`, whose message leaves the file out."""
    with decoding():
        maker = _maker(path)
        if maker and not _is_for_tifffile(path, maker):
            return [_by_openslide(path)]
        if not is_tiff(path):
            raise ValueError("OpenSlide does not know it, or its other files are missing")
        return _by_tifffile(path, _by_openslide(path).um_per_px if maker else None)


def series_of(path: Path) -> object:
    """The same for all files of a DICOM slide, of which any opens it. `None` for a damaged one."""
    if path.suffix.lower() not in {*DICOM, ""}:
        return path
    try:
        with openslide.OpenSlide(path) as slide:
            return path.parent, slide.properties.get("dicom.SeriesInstanceUID", path)
    except openslide.OpenSlideError:
        return None


def _maker(path: Path) -> str | None:
    vendor = openslide.OpenSlide.detect_format(path)
    return None if vendor == "generic-tiff" else vendor


def _is_for_tifffile(path: Path, maker: str) -> bool:
    """It reads Aperio's JPEG several times faster, and all focal planes where OpenSlide has one."""
    if maker not in ("aperio", "hamamatsu") or not is_tiff(path):
        return False
    level = Tiff(path).pictures()[0].levels[0]
    return len(level.planes) > 1 or (maker == "aperio" and level.page.compression == _JPEG)


def _is_whole_slide(picture: TiffPicture) -> bool:
    page = picture.levels[0].page
    is_large = len(picture.levels) > 1 or picture.pixels > _LARGEST_FIELD
    return picture.pixels > MAX_PIXELS or (page.is_tiled and (is_large or _is_stitched(picture)))


def _is_stitched(picture: TiffPicture) -> bool:
    return picture.levels[0].page.software == "papscreen"


def _by_tifffile(path: Path, um_per_px: float | None) -> list[Region]:
    tiff = Tiff(path)
    pictures = tiff.pictures()
    main = max(pictures, key=lambda picture: picture.pixels, default=None)
    if tiff.is_cut_short() or not (main and all(picture.pixels for picture in pictures)):
        raise ValueError("its end is missing")
    return [
        Region(
            tuple(Level(v.size, v.read, v.scanned if v.has_gaps else None) for v in picture.levels),
            um_per_px or picture.um_per_px,
            _is_stitched(picture),
            picture.ome.get("Description") == SYNTHETIC,
            may_be_the_label=not _is_region(picture, main),
        )
        for picture in pictures
        if _is_region(picture, main) or not _is_extra(picture, main)
    ]


def _is_region(picture: TiffPicture, main: TiffPicture) -> bool:
    is_alike = main.um_per_px is not None and picture.um_per_px == main.um_per_px
    is_large = picture.pixels >= min(main.pixels, _LARGEST_FIELD)
    return is_large or (is_alike and (bool(picture.ome) or len(picture.levels) > 1))


def _is_extra(small: TiffPicture, main: TiffPicture) -> bool:
    """A label or an overview is of another scale, and a thumbnail shows the same ground."""
    if small.um_per_px != main.um_per_px:
        return True
    coarsest = small.levels[-1], main.levels[-1]
    if math.prod(coarsest[1].size) > MAX_PIXELS:
        return False
    return is_same_ground(*(ground_of(level.read((0, 0, *level.size))) for level in coarsest))


def _by_openslide(path: Path) -> Region:
    slide = openslide.OpenSlide(path)

    def stated(name: str, default: float = 0) -> float:
        return float(slide.properties.get(f"openslide.{name}", default))

    is_resampled = slide.properties.get("dicom.ImageType[3]") == "RESAMPLED"
    if is_resampled and stated("mpp-x") > ENOUGH_UM:
        raise ValueError("the file of its finest level is missing")
    corner = stated("bounds-x"), stated("bounds-y")
    size = stated("bounds-width", slide.dimensions[0]), stated("bounds-height", slide.dimensions[1])
    profile = slide.color_profile.tobytes() if slide.color_profile else None
    is_ycbcr = slide.properties["openslide.vendor"] == "dicom" and _is_ycbcr(slide)

    def read_from(source: int, level: int, box: Box) -> Pixels:
        shrink = slide.level_downsamples[level]
        left, top = (round(start + at * shrink) for start, at in zip(corner, box, strict=False))
        ratio = shrink / slide.level_downsamples[source]
        width, height = (max(int(side * ratio), 1) for side in box[2:])
        return np.asarray(slide.read_region((left, top), source, (width, height)))

    def scanned(level: int, box: Box) -> Mask:
        coarse = max(slide.get_best_level_for_downsample(_OUTLINE_SHRINK), level)
        return np.asarray(read_from(coarse, level, box)[..., 3] > 0)

    def read(level: int, box: Box) -> Pixels:
        rgba = read_from(level, level, box)
        rgb, empty = cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB), cv2.extractChannel(rgba, 3) < 255
        if is_ycbcr:
            rgb = cv2.cvtColor(rgb.take((0, 2, 1), axis=2), cv2.COLOR_YCrCb2RGB)
        if empty.any():
            rest = rgb[::8, ::8][~empty[::8, ::8]]
            rgb[empty] = np.percentile(rest, 97, axis=0) if len(rest) else 255
        return in_srgb(rgb, profile)

    levels = (
        Level(
            (math.floor(size[0] / shrink), math.floor(size[1] / shrink)),
            partial(read, level),
            partial(scanned, level),
        )
        for level, shrink in enumerate(slide.level_downsamples)
    )
    usable = tuple(level for level in levels if min(level.size))
    return Region(usable, believed(stated("mpp-x"), stated("mpp-y")))


def _is_ycbcr(slide: openslide.OpenSlide) -> bool:
    """Some converters to DICOM call JPEG's own colours RGB. Glass is then 240, 128, 128."""
    level = slide.get_best_level_for_downsample(max(slide.dimensions) / _GLANCE_PX)
    size = np.minimum(slide.level_dimensions[level], 2 * _GLANCE_PX).tolist()
    pixels = np.asarray(slide.read_region((0, 0), level, size)).reshape(-1, 4)
    brightest = pixels[pixels[:, 0] >= np.percentile(pixels[:, 0], 98)]
    luma, *chroma = np.median(brightest[:, :3], axis=0)
    return bool(luma > 170 and np.abs(np.subtract(chroma, 128)).max() < 16)
