"""The pictures in a TIFF file, by tifffile's reading of its series, levels and axes."""

import itertools
import logging
import math
import re
import struct
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from PIL import ExifTags, Image, ImageOps
from tifffile import PHOTOMETRIC, TiffFrame, TiffPage, TiffPageSeries

from calibration.arrays import Mask, Pixels
from edge_app.capture.colour import as_srgb, eight_bits, in_srgb
from edge_app.capture.focus_stack import ground_of, is_same_ground, sharpest
from edge_app.capture.stated_scale import UM_PER_INCH, believed

Box = tuple[int, int, int, int]
"""Left, top, width and height."""
Plane = tuple[TiffPage | TiffFrame | None, ...]
"""One page in colour, or one for each of red, green and blue. `None` is a page that is missing."""

_MARKS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_NOT_THE_SLIDE = re.compile(
    r"(.*[\W_])?(slide)?(label|macro|overview|preview|thumbnail)[ _]?(image)?\W*|map", re.IGNORECASE
)
_UM_PER_UNIT = {"nm": 1e-3, "um": 1, "µm": 1, "μm": 1, "\\u00b5m": 1, "micron": 1, "microns": 1}
_UM_PER_UNIT |= {"mm": 1e3, "cm": 1e4, "m": 1e6, "inch": UM_PER_INCH}
_RESOLUTION_UNITS = {2: "inch", 3: "cm", 4: "mm", 5: "um"}
_OME_COLOURS = {0xFF0000: "red", 0x00FF00: "green", 0x0000FF: "blue"}
_MAX_SEGMENT_PIXELS = 60_000_000
_GRID_PX = 16
_STRIP_CACHE_BYTES = 300_000_000  # a strip spans a whole row of fields

logging.getLogger("tifffile").disabled = True  # damage is reported once, with the file's name


def is_tiff(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(4) in _MARKS


class Tiff:
    """Stays open for as long as one of its pictures is held. Any thread may read from it."""

    def __init__(self, path: Path) -> None:
        self.file = tifffile.TiffFile(path)
        weakref.finalize(self, self.file.close)
        self.file.filehandle.set_lock(True)

    def pictures(self) -> list["TiffPicture"]:
        """Without previews, and without the pictures of a slide's label, which may show a name."""
        described = itertools.chain(self._ome_images(), itertools.repeat({}))
        found = [
            picture
            for series, ome in zip(self.file.series, described, strict=False)
            if not _NOT_THE_SLIDE.fullmatch(series.name or "")
            for picture in self._in_series(series, ome)
        ]
        return [one for one in found if not one.levels[0].page.is_reduced] or found

    def single_pages(self) -> Iterator["TiffPicture"]:
        """For a file whose damage leaves no series: the pages before it."""
        for number in range(len(self.file.pages)):
            page = self.file.pages.get(number).aspage()
            if not page.is_reduced:
                yield TiffPicture((Level(self, page, ((page,),), page.iccprofile),), {})

    def is_cut_short(self) -> bool:
        """Whether the last page that can be read points to another."""
        form, stream = self.file.tiff, self.file.filehandle
        stream.seek(self.file.pages.next_page_offset or 0)
        pointer = stream.read(form.offsetsize)
        return len(pointer) < form.offsetsize or any(struct.unpack(form.offsetformat, pointer))

    def _ome_images(self) -> list[dict[str, Any]]:
        if not (self.file.ome_metadata and self.file.series[0].kind == "ome"):
            return []
        images = tifffile.xml2dict(self.file.ome_metadata)["OME"]["Image"]
        return images if isinstance(images, list) else [images]

    def _in_series(self, series: TiffPageSeries, ome: dict[str, Any]) -> Iterator["TiffPicture"]:
        order = _colour_order(ome.get("Pixels", {}).get("Channel"))
        profile = series.keyframe.iccprofile
        first, *smaller = (
            [Level(self, level.keyframe, planes, profile) for planes in _pictures(level, order)]
            for level in series.levels
        )
        for number, level in enumerate(first):
            others = [other[number] for other in smaller if number < len(other)]
            own = [other for other in others if _is_reduction(other, level)]
            yield TiffPicture((level, *own), ome)
            yield from (TiffPicture((other,), {}) for other in others if other not in own)


@dataclass(frozen=True, eq=False)
class Level:
    """One resolution of a picture."""

    tiff: Tiff
    page: TiffPage
    """All of its pages are laid out like this one."""
    planes: tuple[Plane, ...]
    profile: bytes | None
    """Of its colours. Only the finest level's page holds it."""

    @property
    def size(self) -> tuple[int, int]:
        return self.page.imagewidth, self.page.imagelength

    @cached_property
    def has_gaps(self) -> bool:
        """Scanners leave out the tiles that they take for bare glass."""
        return self.page.is_tiled and not all(self.page.databytecounts)

    def scanned(self, box: Box) -> Mask:
        """A grid over the box, false where tiles were left out."""
        left, top, width, height = box
        rows = np.arange(top, top + height, _GRID_PX) // self.page.tilelength
        columns = np.arange(left, left + width, _GRID_PX) // self.page.tilewidth
        across = -(-self.page.imagewidth // self.page.tilewidth)
        return np.asarray(self._is_written[rows[:, None] * across + columns])

    @cached_property
    def _is_written(self) -> Mask:
        return np.array(self.page.databytecounts) > 0

    def whole(self) -> Pixels:
        """Upright, as a photo is."""
        rgb = sharpest(self._picture(plane, _whole_page) for plane in self.planes)
        if (orientation := self.page.tags.valueof("Orientation", 1)) == 1:
            return rgb
        image = Image.fromarray(rgb)
        image.getexif()[ExifTags.Base.Orientation] = int(orientation)
        return np.array(ImageOps.exif_transpose(image))

    def read(self, box: Box) -> Pixels:
        return sharpest(self._picture(plane, partial(self._part, box)) for plane in self.planes)

    def _picture(self, plane: Plane, read: Callable[[TiffPage | TiffFrame], Pixels]) -> Pixels:
        channels = [read(page) for page in plane if page is not None]
        if len(channels) < len(plane):
            raise ValueError("a page is missing")
        samples = np.dstack(channels) if len(channels) > 1 else channels[0]
        return _rgb(samples, self.page, self.profile)

    def _part(self, box: Box, page: TiffPage | TiffFrame) -> Pixels:
        left, top, width, height = box
        separate, _, all_down, all_across, samples = self.page.shaped
        if self.page.is_memmappable:
            kind = np.dtype(self.page.dtype).newbyteorder(page.parent.byteorder)
            shape = (separate, all_down, all_across, samples)
            mapped = np.memmap(page.parent.filehandle.path, kind, "r", page.dataoffsets[0], shape)
            return np.dstack(tuple(mapped[:, top : top + height, left : left + width]))
        down = self.page.tilelength or self.page.rowsperstrip
        across = self.page.tilewidth or all_across
        if down * across > _MAX_SEGMENT_PIXELS:
            raise ValueError("it is compressed in one piece, and must be saved in tiles")
        pixels = np.empty((height, width, separate * samples), self.page.dtype)
        rows, columns, missing = -(-all_down // down), -(-all_across // across), []
        for layer, row, column in itertools.product(
            range(separate),
            range(top // down, (top + height - 1) // down + 1),
            range(left // across, (left + width - 1) // across + 1),
        ):
            x, y = column * across - left, row * down - top
            window = pixels[max(y, 0) : y + down, max(x, 0) : x + across, layer : layer + samples]
            segment = self._segment(page, (layer * rows + row) * columns + column)
            if segment is None:
                missing.append(window)
            else:
                window[:] = segment[max(-y, 0) :, max(-x, 0) :][: len(window), : window.shape[1]]
        for window in missing:
            window[:] = 0
        if missing:
            rest = pixels[::8, ::8][pixels[::8, ::8].any(axis=2)]
            glass = np.percentile(rest, 97, axis=0) if len(rest) else np.full(pixels.shape[2], 255)
            for window in missing:
                window[:] = glass[: window.shape[2]]
        return pixels

    @cached_property
    def _segment(self) -> Callable[[TiffPage | TiffFrame, int], Pixels | None]:
        if self.page.is_tiled:
            return _decoded
        strip_bytes = self.page.nbytes // len(self.page.dataoffsets)
        return lru_cache(_STRIP_CACHE_BYTES // max(strip_bytes, 1))(_decoded)


@dataclass(frozen=True)
class TiffPicture:
    levels: tuple[Level, ...]
    """The finest first."""
    ome: dict[str, Any]

    @property
    def pixels(self) -> int:
        return math.prod(self.levels[0].size)

    def fields(self) -> list["TiffPicture"]:
        """Itself, unless its planes show different places: ImageJ calls any stack's axis Z."""
        planes = [replace(self.levels[0], planes=(plane,)) for plane in self.levels[0].planes]
        if len(planes) == 1 or self.pixels > _MAX_SEGMENT_PIXELS:
            return [self]
        grounds = itertools.pairwise(ground_of(plane.whole()) for plane in planes)
        is_one = all(itertools.starmap(is_same_ground, grounds))
        return [self] if is_one else [TiffPicture((plane,), self.ome) for plane in planes]

    @property
    def um_per_px(self) -> float | None:
        page, stated = self.levels[0].page, self.ome.get("Pixels", {})
        if "PhysicalSizeX" in stated:
            across, down = (
                _UM_PER_UNIT.get(stated.get(f"PhysicalSize{axis}Unit", "µm"), 0)
                * float(stated.get(f"PhysicalSize{axis}", 0))
                for axis in "XY"
            )
            return believed(across, down)
        unit = (page.parent.imagej_metadata or {}).get("unit")
        um = _UM_PER_UNIT.get(str(unit or _RESOLUTION_UNITS.get(page.resolutionunit)).lower(), 0)
        return believed(*(um / count if count else 0 for count in page.resolution))


def _pictures(series: TiffPageSeries, order: list[int]) -> Iterator[tuple[Plane, ...]]:
    """The planes of a picture for each place along the axes that are neither focus nor colour."""
    page, pages = series.keyframe, list(series)
    axes = series.axes[: len(series.axes) - len(page.axes)]
    shape = series.shape[: len(axes)]
    pages += [None] * (math.prod(shape) - len(pages))
    numbers = np.arange(math.prod(shape)).reshape(shape)
    colours = [n for n, axis in enumerate(axes) if axis in "CS" and shape[n] in (3, 4)]
    colour = colours[:1] if page.samplesperpixel == 1 else []
    focus = [n for n, axis in enumerate(axes) if axis == "Z"][:1]
    rest = [n for n in range(len(axes)) if n not in colour + focus]
    counts = (math.prod(shape[n] for n in kind) for kind in (rest, focus, colour))
    grid = numbers.transpose(rest + focus + colour).reshape(*counts)
    for planes in (grid[..., order] if colour else grid).tolist():
        yield tuple(tuple(pages[number] for number in plane) for plane in planes)


def _colour_order(channels: object) -> list[int]:
    """Where red, green and blue lie among an OME picture's channels."""
    listed = channels if isinstance(channels, list) else []
    for names in (
        [str(channel.get("Name", "")).lower()[:1] for channel in listed],
        [_OME_COLOURS.get(channel.get("Color", 0) >> 8 & 0xFFFFFF, "?")[0] for channel in listed],
    ):
        if set(names) >= set("rgb"):
            return [names.index(colour) for colour in "rgb"]
    return [0, 1, 2]


def _is_reduction(small: Level, large: Level) -> bool:
    """tifffile goes by size alone, but a page of half the size may be another field."""
    if small.page.is_reduced or small.page.is_tiled or small.page.is_subifd:
        return True
    is_huge = math.prod(large.size) > _MAX_SEGMENT_PIXELS
    return is_huge or is_same_ground(ground_of(small.whole()), ground_of(large.whole()))


def _whole_page(page: TiffPage | TiffFrame) -> Pixels:
    ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))
    if max(ends) > page.parent.filehandle.size or not all(page.databytecounts[:1]):
        raise ValueError("its end is missing")
    (layers, (depth, *_)) = page.asarray(squeeze=False, maxworkers=1), page.shaped[1:]
    if depth > 1:
        raise ValueError("it is a volume in one page, and must be saved a plane to a page")
    return np.dstack(tuple(layers[:, 0])) if len(layers) > 1 else np.asarray(layers[0, 0])


def _decoded(page: TiffPage | TiffFrame, index: int) -> Pixels | None:
    stream, size = page.parent.filehandle, page.databytecounts[index]
    if not size:
        return None
    with stream.lock:
        stream.seek(page.dataoffsets[index])
        data = stream.read(size)
    if len(data) < size:
        raise ValueError("its end is missing")
    assert page.keyframe is not None
    tables = {"jpegtables": page.jpegtables, "jpegheader": page.keyframe.jpegheader}
    layers = np.asarray(page.decode(data, index, **tables)[0])
    return np.asarray(layers[0])


def _rgb(samples: Pixels, page: TiffPage, profile: bytes | None) -> Pixels:
    """From height × width × samples, whatever they stand for."""
    kind = page.photometric
    if kind == PHOTOMETRIC.PALETTE and page.colormap is not None:
        return np.asarray(eight_bits(page.colormap.T[:, None])[samples[..., 0], 0])
    count = 4 if kind == PHOTOMETRIC.SEPARATED else 3 if samples.shape[2] >= 3 else 1
    colours = eight_bits(samples[..., :count])
    colours = 255 - colours if kind == PHOTOMETRIC.MINISWHITE else colours
    is_raw_ycbcr = kind == PHOTOMETRIC.YCBCR and page.compression not in (6, 7, 33003, 33005, 34712)
    if count == 4 or is_raw_ycbcr:
        mode, size = "YCbCr" if is_raw_ycbcr else "CMYK", colours.shape[1::-1]
        return as_srgb(Image.frombytes(mode, size, colours.tobytes()), profile)
    if kind == PHOTOMETRIC.CFA or kind == PHOTOMETRIC.CIELAB:
        raise ValueError(f"its colours are {PHOTOMETRIC(kind).name}, and must be saved as RGB")
    rgb = np.ascontiguousarray(colours) if count == 3 else colours.repeat(3, axis=2)
    has_alpha = samples.shape[2] > count and any(page.extrasamples[:1])
    if has_alpha and (alpha := eight_bits(samples[..., count])).min() < 255:
        return as_srgb(Image.fromarray(np.dstack([rgb, alpha])), profile)
    return in_srgb(rgb, profile)
