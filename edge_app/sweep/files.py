"""One slide from image files, folders and videos."""

from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

from edge_app.capture import video
from edge_app.capture.folders import UNKNOWN_TYPE, find_inputs, is_image
from edge_app.capture.images import pages, printable, read_photo
from edge_app.capture.source import frames_of
from edge_app.errors import InputError
from edge_app.slide.view import Skip
from edge_app.sweep.queue import Job
from edge_app.sweep.sweep import Sweep


class File(NamedTuple):
    path: Path
    name: str
    """Short, and unlike that of any other file of the slide."""
    is_known: bool
    """Whether it is of a type that can be screened. One that was asked for by name is tried."""


def gather(paths: Sequence[Path]) -> list[File]:
    files: list[tuple[Path, Path]] = []
    for path in paths:
        if not path.exists():
            raise InputError(f"{printable(path)} does not exist")
        if path.is_dir():
            if not (found := find_inputs(path)):
                raise InputError(f"there is no image or video in {printable(path)}")
            files += [(file, file.relative_to(path)) for file in found]
        else:
            files.append((path, Path(path.name)))
    uses, asked_for = Counter(name for _, name in set(files)), set(paths)
    return [
        File(
            file,
            printable((file if uses[name] > 1 else name).as_posix()),
            file in asked_for or is_image(file) or video.is_video(file),
        )
        for file, name in files
    ]


def add_files(sweep: Sweep, files: Iterable[File]) -> Generator[float, None, None]:
    """Adds the files in order, and yields after each picture the share of a file that it was.

    Close the generator to stop.
    """
    for file in files:
        if not file.is_known:
            sweep.leave_out(file.name, Skip.UNREADABLE, UNKNOWN_TYPE)
            yield 1
        elif video.is_video(file.path):
            yield from _add_video(sweep, file)
        else:
            found = pages(file.path)
            for page in found:
                name = page.named(file.name, found)
                sweep.enqueue(Job(name, partial(read_photo, file.path, page, name), page.pixels))
                yield 1 / len(found)


def _add_video(sweep: Sweep, file: File) -> Iterator[float]:
    sweep.cut()
    try:
        with closing(video.VideoFile(file.path, file.name)) as source:
            for frame in frames_of(source):
                sweep.feed(frame)
                yield 1 / source.frames if source.frames else 0
    except InputError as error:
        sweep.leave_out(file.name, Skip.UNREADABLE, str(error).removeprefix(f"{file.name}: "))
    sweep.cut()
