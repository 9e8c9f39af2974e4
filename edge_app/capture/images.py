"""Finds and decodes image files."""

from pathlib import Path

import cv2

from calibration.arrays import Pixels
from edge_app.errors import ImageError

EXTENSIONS = {".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}


def find_images(folder: Path) -> list[Path]:
    """Every image below a folder."""
    return sorted(path for path in folder.rglob("*") if path.suffix.lower() in EXTENSIONS)


def read_image(path: Path) -> Pixels:
    """An upright uint8 RGB image."""
    image = cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)
    if image is None:
        raise ImageError(f"{path} is not a readable image")
    return image
