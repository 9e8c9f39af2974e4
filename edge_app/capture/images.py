"""Finds and decodes image files, however a camera or an editor saved them."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NoReturn

import cv2
import numpy as np
from pi_heif import register_heif_opener
from PIL import Image, ImageOps, JpegImagePlugin, PngImagePlugin, UnidentifiedImageError

from calibration.arrays import Pixels
from edge_app.capture.colour import as_srgb, eight_bits
from edge_app.capture.folders import find_images as find_images
from edge_app.capture.framing import framed
from edge_app.capture.source import Frame, Origin
from edge_app.capture.stated_scale import UM_PER_INCH, OblongPixelsError, believed
from edge_app.capture.tiff import Tiff, TiffPicture, is_tiff
from edge_app.errors import ImageError

MAX_PIXELS = 60_000_000
_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "HEIF")
_END_OF_JPEG = b"\xff\xd9"
_TAIL_BYTES = 65_536  # cameras pad a whole file by less

# Pillow warns of what `MAX_PIXELS` and `ImageError` already deal with.
warnings.filterwarnings("ignore", module=r"PIL\.")
register_heif_opener()


@dataclass(frozen=True, slots=True)
class Page:
    """One picture of a file. The planes of a focus stack are one page, if the file says so."""

    number: int
    pixels: int
    read: Callable[[], Pixels]
    """Raises `ImageError`, whose message leaves the file out."""
    um_per_px: float | None = None
    """As the file states it."""

    def named(self, file: str, among: Sequence["Page"]) -> str:
        return f"{file}#page={self.number + 1}" if len(among) > 1 else file

    def photo(self, name: str) -> Frame:
        return framed(Frame(self.read(), Origin.PHOTO, name))


def pages(path: Path) -> list[Page]:
    """The pictures in a file, from its headers unless it is a stack. Only a TIFF gives several.

    Where the headers are damaged, the list ends with a page that cannot be read.
    """
    found: list[Page] = []
    try:
        with decoding():
            if not path.is_file() or not path.stat().st_size:
                raise ImageError("the file is empty" if path.is_file() else "no such file")
            for pixels, read, um_per_px in _headers(path):
                found.append(Page(len(found), pixels, partial(_read, read, pixels), um_per_px))
    except ImageError as error:
        found.append(Page(len(found), 0, partial(_refuse, str(error))))
    return found


def read_image(path: Path, page: int = 0) -> Pixels:
    """An upright uint8 image in sRGB. What is transparent becomes white, like bare glass."""
    try:
        return pages(path)[page].read()
    except ImageError as error:
        raise ImageError(f"{printable(path)}: {error}") from error


def printable(name: str | Path) -> str:
    """A file's name as text, even if it was written in another encoding."""
    return os.fsencode(name).decode(errors="replace")


@contextmanager
def decoding() -> Iterator[None]:
    """Turns whatever a decoder raises into an `ImageError` that names the cause."""
    try:
        yield
    except ImageError:
        raise
    except OblongPixelsError as error:
        raise ImageError(str(error)) from error
    except Image.DecompressionBombError as error:
        limit = MAX_PIXELS // 10**6
        raise ImageError(f"more than {limit} megapixels; split it, or save it as TIFF") from error
    except UnidentifiedImageError as error:
        raise ImageError("not a readable JPEG, PNG, TIFF, BMP, WebP or HEIC image") from error
    except MemoryError as error:
        raise ImageError("too large for the memory; split it into parts") from error
    except Exception as error:  # decoders raise almost anything on damaged bytes
        cause = " ".join(str(error).split())
        raise ImageError(f"it cannot be read whole ({cause}); copy it again") from error


def _headers(path: Path) -> Iterator[tuple[int, Callable[[], Pixels], float | None]]:
    if is_tiff(path):
        tiff = Tiff(path)
        pictures: Iterable[TiffPicture] = tiff.single_pages()
        is_whole = False
        with suppress(Exception):  # damage, which is reported after the pages that it left
            pictures = [field for picture in tiff.pictures() for field in picture.fields()]
            is_whole = not tiff.is_cut_short()
        yield from ((one.pixels, partial(_read_tiff, one), one.um_per_px) for one in pictures)
        if not (is_whole and pictures):
            raise ValueError("its end is missing")
        return
    with Image.open(path, formats=_FORMATS) as image:
        sizes = (UM_PER_INCH / dots if dots else 0 for dots in image.info.get("dpi", (0, 0)))
        yield image.width * image.height, partial(_read_other, path), believed(*map(float, sizes))
        if image.format != "MPO" and getattr(image, "n_frames", 1) > 1:  # MPO's are previews
            raise ImageError("the file holds further pictures; save each by itself, or as a TIFF")


def _read(read: Callable[[], Pixels], pixels: int) -> Pixels:
    with decoding():
        if pixels > MAX_PIXELS:
            raise Image.DecompressionBombError
        return read()


def _refuse(why: str) -> NoReturn:
    raise ImageError(why)


def _read_tiff(picture: TiffPicture) -> Pixels:
    return picture.levels[0].whole()


def _read_other(path: Path) -> Pixels:
    with Image.open(path, formats=_FORMATS) as image:
        profile = image.info.get("icc_profile")
        if isinstance(image, PngImagePlugin.PngImageFile) and ";16" in str(image.tile[0][3]):
            image.verify()
            return _read_deep_png(path, profile)
        image.load()
        if isinstance(image, JpegImagePlugin.JpegImageFile) and _is_filled_up(path, image):
            raise ValueError("its end is missing")
        ImageOps.exif_transpose(image, in_place=True)
        return as_srgb(image, profile)


def _is_filled_up(path: Path, jpeg: Image.Image) -> bool:
    """A JPEG decodes without complaint when a power cut left its end as zeros, or when it was cut
    short and closed again. The decoder then paints the rest in plain middle grey."""
    with path.open("rb") as stream:
        stream.seek(max(path.stat().st_size - _TAIL_BYTES, 0))
        tail = stream.read()
    if tail.endswith(bytes(64)) and _END_OF_JPEG not in tail:
        return True
    corners = [(0, 0, 8, 8), (jpeg.width - 8, jpeg.height - 8, jpeg.width, jpeg.height)]
    first, last = (np.all(np.asarray(jpeg.crop(box)) == 128) for box in corners)
    return bool(last and not first)


def _read_deep_png(path: Path, profile: bytes | None) -> Pixels:
    """Pillow keeps only the high byte, which loses a camera's 12 bits stored in 16."""
    deep = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR)
    if deep is None:
        raise ValueError("its pixels are damaged")
    image = Image.fromarray(cv2.cvtColor(eight_bits(deep), cv2.COLOR_BGR2RGB))
    with Image.open(path, formats=_FORMATS) as shallow:
        if "A" in shallow.getbands():
            image.putalpha(ImageOps.exif_transpose(shallow).getchannel("A"))
    return as_srgb(image, profile)
