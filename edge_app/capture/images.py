"""Finds and decodes image files, however a camera or an editor saved them."""

import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import (
    ExifTags,
    Image,
    ImageOps,
    JpegImagePlugin,
    PngImagePlugin,
    TiffImagePlugin,
    UnidentifiedImageError,
)

from calibration.arrays import Pixels
from edge_app.capture.folders import find_images as find_images
from edge_app.capture.source import Frame, Origin
from edge_app.errors import ImageError

MAX_PIXELS = 60_000_000
_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP")
_STRIP_PIXELS = 200_000
_END_OF_JPEG = b"\xff\xd9"
_TAIL_BYTES = 65_536  # cameras pad a whole file by less

# Pillow warns of what `MAX_PIXELS` and `ImageError` already deal with.
warnings.filterwarnings("ignore", module=r"PIL\.")


@dataclass(frozen=True, slots=True)
class Page:
    number: int
    pixels: int

    def named(self, file: str, among: Sequence["Page"]) -> str:
        return f"{file}#page={self.number + 1}" if len(among) > 1 else file


def pages(path: Path) -> list[Page]:
    """The pictures in a file, from its headers alone. Only a TIFF can hold several.

    Where the headers are damaged, the list ends with a page that `read_image` refuses.
    """
    found: list[Page] = []
    number = 0
    try:
        with _opened(path) as image:
            found.append(Page(0, image.width * image.height))
            while isinstance(image, TiffImagePlugin.TiffImageFile) and image.tag_v2.next:
                number += 1
                image.seek(number)
                is_preview = image.tag_v2.get(ExifTags.Base.NewSubfileType, 0) & 1
                if not is_preview:
                    found.append(Page(number, image.width * image.height))
    except ImageError:
        found.append(Page(number, 0))
    return found


def read_image(path: Path, page: int = 0) -> Pixels:
    """An upright uint8 RGB image. What is transparent becomes white, like bare glass."""
    with _opened(path) as image:
        if page:
            image.seek(page)
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        if _is_deep(image):
            return _read_deep(path, image, page)
        image.load()
        if isinstance(image, JpegImagePlugin.JpegImageFile) and _is_filled_up(path, image):
            raise ValueError("its end is missing")
        ImageOps.exif_transpose(image, in_place=True)
        rgb = np.empty((image.height, image.width, 3), np.uint8)
        rows = max(_STRIP_PIXELS // image.width, 1)  # converting in one piece would copy it thrice
        for top in range(0, image.height, rows):
            strip = image.crop((0, top, image.width, min(top + rows, image.height)))
            rgb[top : top + rows] = np.asarray(_on_white(strip))
        return rgb


def read_photo(path: Path, page: Page, name: str) -> Frame:
    """Unlike `read_image`, it leaves the file out of an error's message."""
    try:
        return Frame(read_image(path, page.number), Origin.PHOTO, name)
    except ImageError as error:
        raise ImageError(str(error).removeprefix(f"{printable(path)}: ")) from error


def printable(name: str | Path) -> str:
    """A file's name as text, even if it was written in another encoding."""
    return os.fsencode(name).decode(errors="replace")


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    name = printable(path)
    try:
        if not path.is_file() or not path.stat().st_size:
            raise ImageError(f"{name}: {'the file is empty' if path.is_file() else 'no such file'}")
        with Image.open(path, formats=_FORMATS) as image:
            yield image
    except ImageError:
        raise
    except Image.DecompressionBombError as error:
        limit = MAX_PIXELS // 10**6
        raise ImageError(f"{name}: more than {limit} megapixels; split it into parts") from error
    except UnidentifiedImageError as error:
        raise ImageError(f"{name}: not a readable JPEG, PNG, TIFF, BMP or WebP image") from error
    except MemoryError as error:
        raise ImageError(f"{name}: too large for the memory; split it into parts") from error
    except Exception as error:  # Pillow's decoders raise almost anything on damaged bytes
        raise ImageError(f"{name}: it cannot be read whole ({error}); copy it again") from error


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


def _on_white(image: Image.Image) -> Image.Image:
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _is_deep(image: Image.Image) -> bool:
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        return 16 in image.tag_v2.get(ExifTags.Base.BitsPerSample, ())
    return isinstance(image, PngImagePlugin.PngImageFile) and ";16" in str(image.tile[0][3])


def _read_deep(path: Path, image: Image.Image, page: int) -> Pixels:
    """Pillow keeps only the high byte, which loses a camera's 12 bits stored in 16."""
    if image.format == "PNG":
        image.verify()
    flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR
    data = np.memmap(path, np.uint8, "r")
    whole, decoded = cv2.imdecodemulti(data, flags, range=(page, page + 1))
    del data
    if not whole:
        raise ValueError("its pixels are damaged")
    deep: Pixels = decoded[0]
    brightest = np.quantile(deep[::7, ::7], 0.99)  # not the maximum, which a hot pixel may set
    bits = next(bits for bits in (8, 10, 12, 14, 16) if brightest < 2**bits)
    deep >>= bits - 8
    shallow = np.minimum(deep, 255, out=deep).astype(np.uint8)
    return np.asarray(cv2.cvtColor(shallow, cv2.COLOR_BGR2RGB, dst=shallow))
