"""Keeps each view's pixels as the sweep goes, a file each, until the scan is built from them."""

import io
import logging
import shutil
import zipfile
from collections import deque
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from calibration.arrays import Floats, Mask, Pixels
from calibration.stored import Stored
from edge_app.atomic import write_whole
from edge_app.scan.lighting import glass_grid
from edge_app.tracking.landmarks import Landmarks

log = logging.getLogger(__name__)

VIEWS = "views"
LANDMARKS = "landmarks.bin"
DETAIL_PX = 32
HIDDEN = -50.0
"""The detail of what an eyepiece's rim hides."""

_QUALITY = 93  # high, as the scan compresses these pixels once more
_WAITING_PX = 10_000_000  # a slow card then holds the sweep back, and memory stays bounded
_SCAN_SHARE = 0.6  # of the views' size: the room that building the scan will need
_NOISE_FLOOR = 0.02


class KeptView(NamedTuple):
    """All about a view but its pixels. Each grid is stretched over the whole view."""

    detail: Floats
    """The logarithm of the fine contrast: of two views of one place, the sharper has more."""
    examined: Mask
    glass: Pixels
    nuclei_px: Floats


class SlideLandmarks(Stored):
    by_field: dict[int, Landmarks]


class Recorder:
    """Writes on its own thread. A view that finds no room is left out, and the sweep goes on."""

    def __init__(self, slide_folder: Path, keep_free_mb: int = 0, fresh: bool = False) -> None:
        """Goes on with the views that the folder holds, unless `fresh`."""
        self._folder = slide_folder
        self._keep_free = keep_free_mb * 10**6
        self._writer = ThreadPoolExecutor(1, "scan")
        self._waiting: deque[tuple[Future[None], int]] = deque()
        if fresh:
            discard_views(slide_folder)
        self._bytes = sum(file.stat().st_size for file in _view_files(slide_folder))
        self.lost = 0
        """How many views could not be kept."""

    def add(
        self, field: int, rgb: Pixels, examined: Mask, visible: Mask | None, nuclei_px: Floats
    ) -> None:
        """`examined` and `visible` are grids over the view. `rgb` must not change afterwards."""
        waiting = self._waiting
        while waiting and (waiting[0][0].done() or sum(px for _, px in waiting) > _WAITING_PX):
            waiting.popleft()[0].result()
        job = self._writer.submit(self._write, field, rgb, examined, visible, nuclei_px)
        waiting.append((job, rgb.size // 3))

    def keep_landmarks(self, by_field: Mapping[int, Landmarks]) -> None:
        """They let the ground be recognised after the sweep."""
        self._keep(self._folder / LANDMARKS, SlideLandmarks(by_field=dict(by_field)).to_bytes())

    def close(self) -> None:
        self._writer.shutdown()
        while self._waiting:
            self._waiting.popleft()[0].result()

    def _write(
        self, field: int, rgb: Pixels, examined: Mask, visible: Mask | None, nuclei_px: Floats
    ) -> None:
        bgr = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
        jpeg = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, _QUALITY])[1]
        nuclei = np.asarray(nuclei_px, np.float32).reshape(-1, 2)
        view = KeptView(_detail(bgr, visible), examined, glass_grid(bgr), nuclei)
        content = io.BytesIO()
        np.savez(content, jpeg=jpeg, **view._asdict())
        if not self._keep(_view_file(self._folder, field), content.getvalue()):
            self.lost += 1

    def _keep(self, path: Path, content: bytes) -> bool:
        try:
            path.unlink(missing_ok=True)  # a view that a power cut took back had this number
            path.parent.mkdir(parents=True, exist_ok=True)
            needed = self._keep_free + len(content) + _SCAN_SHARE * self._bytes
            if shutil.disk_usage(path.parent).free < needed:
                raise OSError("the disk is nearly full")
            write_whole(path, content)
        except OSError as error:
            if not self.lost:
                log.warning("the scan will be incomplete: %s", error)
            return False
        self._bytes += len(content)
        return True


def read_view(slide_folder: Path, field: int) -> KeptView | None:
    """`None` if it is missing or damaged."""
    arrays = _read(_view_file(slide_folder, field), KeptView._fields)
    return KeptView(*arrays) if arrays else None


def read_pixels(slide_folder: Path, field: int) -> Pixels | None:
    """Blue, green and red. `None` if they are missing or damaged."""
    arrays = _read(_view_file(slide_folder, field), ("jpeg",))
    return cv2.imdecode(arrays[0], cv2.IMREAD_COLOR) if arrays else None


def read_landmarks(slide_folder: Path) -> dict[int, Landmarks]:
    """Empty if they are missing or damaged."""
    try:
        return SlideLandmarks.from_bytes((slide_folder / LANDMARKS).read_bytes()).by_field
    except (OSError, ValueError):
        return {}


def discard_views(slide_folder: Path) -> None:
    """By name, since a user's folder for results may hold anything."""
    for file in _view_files(slide_folder):
        file.unlink()
    with suppress(OSError):
        (slide_folder / VIEWS).rmdir()


def _view_file(slide_folder: Path, field: int) -> Path:
    return slide_folder / VIEWS / f"{field}.view"


def _view_files(slide_folder: Path) -> list[Path]:
    return list((slide_folder / VIEWS).glob("*.view*"))


def _read(path: Path, names: tuple[str, ...]) -> list[Floats] | None:
    try:
        with np.load(path, allow_pickle=False) as arrays:  # a zip file, so each has a checksum
            return [arrays[name] for name in names]
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        return None


def _detail(bgr: Pixels, visible: Mask | None) -> Floats:
    """From the green channel at half size, where the sensor's noise is mostly gone."""
    green = cv2.pyrDown(cv2.extractChannel(bgr, 1))
    size = [max(round(side / DETAIL_PX), 1) for side in bgr.shape[1::-1]]
    edges = cv2.convertScaleAbs(cv2.Laplacian(green, cv2.CV_16S))[::2, ::2].astype(np.float32)

    def around(values: Floats) -> Floats:
        return cv2.GaussianBlur(cv2.resize(values, size, None, 0, 0, cv2.INTER_AREA), (0, 0), 2)

    brightness = around(green[::4, ::4].astype(np.float32)) + 1
    detail = np.log(np.sqrt(around(edges * edges)) / brightness + _NOISE_FLOOR)
    if visible is not None:
        shown = cv2.resize(visible.astype(np.float32), size, None, 0, 0, cv2.INTER_AREA)
        detail[shown < 0.999] = HIDDEN
    return np.asarray(detail, np.float16)
