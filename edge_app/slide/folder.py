"""One slide from image files, folders and videos."""

import itertools
import threading
from collections import Counter, deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from edge_app.capture import video
from edge_app.capture.images import find_images, pages, printable, read_image
from edge_app.capture.source import Frame, Origin, frames_of
from edge_app.errors import InputError
from edge_app.screener import Screener
from edge_app.slide.look import Sight, examine
from edge_app.slide.sweep import Sweep

_PIXELS_IN_FLIGHT = 10_000_000  # larger images go one at a time, so memory stays bounded
_PAGES_IN_FLIGHT = 8


class File(NamedTuple):
    path: Path
    name: str
    """Short, and unlike that of any other file of the slide."""


class _Job(NamedTuple):
    name: str
    pixels: int
    share: float
    sight: Future[Sight]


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
        sweep.unreadable(file.name, str(error))
    sweep.cut()


def _add_images(
    sweep: Sweep, files: Iterable[File], screeners: Sequence[Screener]
) -> Iterator[float]:
    idle, own = list(screeners), threading.local()

    def look_at(path: Path, page: int, name: str) -> Sight:
        if not hasattr(own, "screener"):
            own.screener = idle.pop()
        frame = Frame(read_image(path, page), Origin.PHOTO, name)
        return examine(frame, own.screener, sweep.slide.um_per_px, None)

    def add_oldest() -> float:
        job = jobs.popleft()
        try:
            sight = job.sight.result()
        except InputError as error:
            sweep.unreadable(job.name, str(error))
        else:
            sweep.slide.add(sight.look, sight)
        return job.share

    def make_room(pixels: float) -> Iterator[float]:
        while jobs and (
            len(jobs) >= _PAGES_IN_FLIGHT
            or pixels + sum(job.pixels for job in jobs) > _PIXELS_IN_FLIGHT
        ):
            yield add_oldest()

    jobs: deque[_Job] = deque()
    with ThreadPoolExecutor(len(screeners), "analysis") as pool:
        for path, name in files:
            try:
                found = pages(path)
            except InputError as error:
                yield from make_room(float("inf"))
                sweep.unreadable(name, str(error))
                yield 1
                continue
            for page in found:
                yield from make_room(page.pixels)
                label = f"{name}#page={page.number + 1}" if len(found) > 1 else name
                sight = pool.submit(look_at, path, page.number, label)
                jobs.append(_Job(label, page.pixels, 1 / len(found), sight))
        yield from make_room(float("inf"))
