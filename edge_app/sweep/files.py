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
from edge_app.capture.tiled import FIELD_PX, TiledPicture
from edge_app.errors import InputError
from edge_app.slide.view import Skip
from edge_app.sweep.queue import Job
from edge_app.sweep.sweep import Sweep

_SAME_SCALE = 0.02


class File(NamedTuple):
    path: Path
    name: str
    """Short, and unlike that of any other file of the slide."""
    is_known: bool
    """Whether it is of a type that can be screened. One that was asked for by name is tried."""
    tiled: TiledPicture | None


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
            TiledPicture.of(file),
        )
        for file, name in files
    ]


def scale_of(files: Sequence[File], typed: float | None) -> float:
    """The µm per pixel that was typed or that the files state. They must agree."""
    stated = {file.name: file.tiled.um_per_px if file.tiled else None for file in files}
    scale = typed or (next(iter(stated.values())) if all(stated.values()) else None)
    if scale is None:
        raise InputError("Missing option '--um-per-px': give the size of a pixel on the slide")
    for name, own in stated.items():
        if own and abs(own / scale - 1) > _SAME_SCALE:
            raise InputError(f"{name} states {own:g} µm per pixel, and not {scale:g}")
    return scale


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
        elif file.tiled:
            yield from _add_tiled(sweep, file.tiled, file.name)
        else:
            found = pages(file.path)
            for page in found:
                name = page.named(file.name, found)
                sweep.enqueue(Job(name, partial(read_photo, file.path, page, name), page.pixels))
                yield 1 / len(found)


def _add_tiled(sweep: Sweep, picture: TiledPicture, name: str) -> Iterator[float]:
    corners = picture.corners()
    for left, top in corners:
        part = f"{name}#x={left}&y={top}" if len(corners) > 1 else name
        read = partial(picture.frame, (left, top), sweep.slide.um_per_px, part)
        sweep.enqueue(Job(part, read, FIELD_PX**2))
        yield 1 / len(corners)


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
