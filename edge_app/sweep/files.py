"""One slide from image files, folders and videos."""

import itertools
from collections import Counter, deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from queue import SimpleQueue
from typing import NamedTuple

from edge_app.capture import video
from edge_app.capture.images import Page, find_images, pages, printable, read_image
from edge_app.capture.source import Frame, Origin, frames_of
from edge_app.errors import InputError
from edge_app.screener import Screener
from edge_app.slide.view import Sight, examine
from edge_app.sweep.sweep import Sweep

_PIXELS_IN_FLIGHT = 10_000_000  # larger images go one at a time, so memory stays bounded
_PICTURES_IN_FLIGHT = 8


class File(NamedTuple):
    path: Path
    name: str
    """Short, and unlike that of any other file of the slide."""


class _Picture(NamedTuple):
    path: Path
    name: str
    page: Page
    share: float
    """Of its file."""


def gather(paths: Sequence[Path]) -> list[File]:
    files: list[tuple[Path, Path]] = []
    for path in paths:
        if not path.exists():
            raise InputError(f"{printable(path)} does not exist")
        if path.is_dir():
            found = find_images(path, also=video.EXTENSIONS)
            if not found:
                raise InputError(f"there is no image or video in {printable(path)}")
            files += [(file, file.relative_to(path)) for file in found]
        else:
            files.append((path, Path(path.name)))
    uses = Counter(name for _, name in set(files))
    return [
        File(file, printable((file if uses[name] > 1 else name).as_posix())) for file, name in files
    ]


def add_files(
    sweep: Sweep, files: Iterable[File], screeners: Sequence[Screener]
) -> Generator[float, None, None]:
    """Adds the files in order, and yields after each picture the share of a file that it was.

    Images are decoded and analysed on a thread for each screener. Close the generator to stop.
    """
    for is_video, run in itertools.groupby(files, lambda file: video.is_video(file.path)):
        if is_video:
            for file in run:
                yield from _add_video(sweep, file)
        else:
            yield from _add_images(sweep, run, screeners)


def _add_video(sweep: Sweep, file: File) -> Iterator[float]:
    try:
        with closing(video.VideoFile(file.path, file.name)) as source:
            for frame in frames_of(source):
                sweep.feed(frame)
                yield 1 / source.frames if source.frames else 0
    except InputError as error:
        sweep.unreadable(file.name, str(error).removeprefix(f"{file.name}: "))
    sweep.cut()


def _add_images(
    sweep: Sweep, files: Iterable[File], screeners: Sequence[Screener]
) -> Iterator[float]:
    idle: SimpleQueue[Screener] = SimpleQueue()
    for screener in screeners:
        idle.put(screener)

    def look_at(picture: _Picture) -> Sight:
        screener = idle.get()
        try:
            frame = Frame(read_image(picture.path, picture.page.number), Origin.PHOTO, picture.name)
            return examine(frame, screener, sweep.slide.um_per_px, None)
        finally:
            idle.put(screener)

    jobs: deque[tuple[_Picture, Future[Sight]]] = deque()
    with ThreadPoolExecutor(len(screeners), "analysis") as pool:
        for picture in _pictures(files):
            while jobs and not _fit_in_memory([picture, *(waiting for waiting, _ in jobs)]):
                yield _add(sweep, *jobs.popleft())
            jobs.append((picture, pool.submit(look_at, picture)))
        while jobs:
            yield _add(sweep, *jobs.popleft())


def _pictures(files: Iterable[File]) -> Iterator[_Picture]:
    for path, name in files:
        found = pages(path)
        for page in found:
            label = f"{name}#page={page.number + 1}" if len(found) > 1 else name
            yield _Picture(path, label, page, 1 / len(found))


def _fit_in_memory(pictures: list[_Picture]) -> bool:
    pixels = sum(picture.page.pixels for picture in pictures)
    return len(pictures) <= _PICTURES_IN_FLIGHT and pixels <= _PIXELS_IN_FLIGHT


def _add(sweep: Sweep, picture: _Picture, job: Future[Sight]) -> float:
    try:
        sight = job.result()
    except InputError as error:
        sweep.unreadable(picture.name, str(error).removeprefix(f"{printable(picture.path)}: "))
    else:
        sweep.slide.add(sight.look, sight)
    return picture.share
