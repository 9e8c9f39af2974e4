"""From pixels as a file holds them to eight bits of sRGB."""

import io
from functools import lru_cache

import numpy as np
from PIL import Image, ImageCms

from calibration.arrays import Pixels

_STRIP_PIXELS = 200_000
_PROBE = (51 * np.indices((6, 6, 6)).reshape(3, 1, -1).transpose(1, 2, 0)).astype(np.uint8)


def eight_bits(deep: Pixels) -> Pixels:
    """A camera's 10, 12 or 14 bits are often stored in 16, so the range is told from the pixels."""
    if deep.dtype == np.uint8:
        return deep
    brightest = np.quantile(deep[::7, ::7], 0.99)  # not the maximum, which a hot pixel may set
    if deep.dtype.kind in "fb" and brightest < 2:
        return np.asarray(np.rint(255 * deep.clip(0, 1)), np.uint8)
    bits = next(bits for bits in (8, 10, 12, 14, 16, 32) if brightest < 2**bits)
    shallow = deep >> (bits - 8) if deep.dtype.kind in "iu" else deep / 2 ** (bits - 8)
    return np.asarray(shallow.clip(0, 255, out=shallow), np.uint8)


def as_srgb(image: Image.Image, profile: bytes | None) -> Pixels:
    """What is transparent becomes white, like bare glass."""
    mode = "CMYK" if image.mode == "CMYK" else "RGB"
    transform = _to_srgb(profile, mode) if profile else None
    rgb = np.empty((image.height, image.width, 3), np.uint8)
    rows = max(_STRIP_PIXELS // image.width, 1)  # converting in one piece would copy it thrice
    for top in range(0, image.height, rows):
        strip = image.crop((0, top, image.width, min(top + rows, image.height)))
        if strip.has_transparency_data:
            white = Image.new("RGBA", strip.size, "white")
            strip = Image.alpha_composite(white, strip.convert("RGBA"))
        strip = transform.apply(strip.convert(mode)) if transform else strip
        rgb[top : top + rows] = np.asarray(strip if strip.mode == "RGB" else strip.convert("RGB"))
    return rgb


def in_srgb(rgb: Pixels, profile: bytes | None) -> Pixels:
    """As `as_srgb`, for an array. It is not copied if it needs no change."""
    return as_srgb(Image.fromarray(rgb), profile) if profile and _to_srgb(profile, "RGB") else rgb


@lru_cache(4)
def _to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """`None` if it would change nothing, or does not fit the pixels, as viewers also take it."""
    try:
        own, srgb = ImageCms.getOpenProfile(io.BytesIO(profile)), ImageCms.createProfile("sRGB")
        transform = ImageCms.buildTransform(own, srgb, mode, "RGB")
    except ImageCms.PyCMSError:
        return None
    if mode == "RGB":
        moved = np.asarray(transform.apply(Image.fromarray(_PROBE)), int) - _PROBE
        return transform if np.abs(moved).max() > 2 else None
    return transform
