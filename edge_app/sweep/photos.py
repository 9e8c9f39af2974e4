"""Adds photos in order. Those in a row that show one field at several depths become one."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from calibration.arrays import Floats
from edge_app.capture.focus_stack import (
    detail,
    differ_in_focus,
    ground_of,
    is_same_ground,
    sharpest,
)
from edge_app.capture.framing import framed
from edge_app.capture.images import Page
from edge_app.capture.source import Frame, Origin
from edge_app.errors import InputError
from edge_app.sweep.queue import Job
from edge_app.sweep.sweep import Sweep

_MIN_PLANES = 3  # two are a photo and its retake, and each is screened
_PIXELS_AHEAD = 16_000_000
_READERS = 4


class Photo(NamedTuple):
    name: str
    page: Page
    share: float
    """Of its file."""


@dataclass
class _Read:
    photo: Photo
    frame: Frame | None = None
    """`None` if it cannot be read, or is no longer held."""
    shape: tuple[int, ...] = ()
    ground: Floats | None = None
    detail: float = 0.0

    def shows_the_ground_of(self, other: "_Read") -> bool:
        if self.ground is None or other.ground is None or self.shape != other.shape:
            return False
        return is_same_ground(self.ground, other.ground)

    def let_go(self) -> None:
        """A long stack would fill the memory, so its planes are read a second time."""
        if self.frame:
            self.detail, self.frame = float(detail(self.frame.rgb).mean()), None

    def job(self) -> Job:
        (name, page, _), frame = self.photo, self.frame
        return Job(name, (lambda: frame) if frame else partial(page.photo, name), page.pixels)


def add_photos(sweep: Sweep, photos: Iterable[Photo]) -> Iterator[float]:
    """Yields the share of a file that each photo was. What was read when it is closed is added."""
    run: list[_Read] = []
    try:
        for read in _read_ahead(photos):
            if run and read.shows_the_ground_of(run[-1]):
                run[-1].let_go()
            else:
                run, ended = [], run
                _add_run(sweep, ended)
            run.append(read)
            yield read.photo.share
    finally:
        _add_run(sweep, run)


def _add_run(sweep: Sweep, run: list[_Read]) -> None:
    if len(run) >= _MIN_PLANES:
        run[-1].let_go()
        if differ_in_focus(read.detail for read in run):
            name = f"{run[0].photo.name} to {run[-1].photo.name} ({len(run)} focal planes)"
            pages = [read.photo.page for read in run]
            sweep.enqueue(Job(name, partial(_stacked, name, pages), 3 * pages[0].pixels))
            return
    for read in run:
        sweep.enqueue(read.job())


def _stacked(name: str, pages: list[Page]) -> Frame:
    return framed(Frame(sharpest(page.read() for page in pages), Origin.PHOTO, name))


def _read_ahead(photos: Iterable[Photo]) -> Iterator[_Read]:
    ahead: deque[tuple[Future[_Read], int]] = deque()
    with ThreadPoolExecutor(_READERS, "reading") as readers:
        for photo in photos:
            pixels = max(photo.page.pixels, _PIXELS_AHEAD // (2 * _READERS))
            while ahead and pixels + sum(held for _, held in ahead) > _PIXELS_AHEAD:
                yield ahead.popleft()[0].result()
            ahead.append((readers.submit(_read, photo), pixels))
        while ahead:
            yield ahead.popleft()[0].result()


def _read(photo: Photo) -> _Read:
    try:
        frame = photo.page.photo(photo.name)
    except InputError:
        return _Read(photo)  # its job fails in its turn, and is named
    read = _Read(photo, frame, frame.rgb.shape, ground_of(frame.rgb))
    if photo.page.pixels > 2 * _PIXELS_AHEAD:
        read.let_go()
    return read
