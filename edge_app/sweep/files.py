"""One slide from image files, folders, videos and scanners' files."""

from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from enum import Enum, auto
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from edge_app.capture import scanners, video
from edge_app.capture.folders import UNKNOWN_TYPE, find_inputs, is_image, pictures_of_labels
from edge_app.capture.framing import framed
from edge_app.capture.images import pages, printable
from edge_app.capture.source import Position, frames_of
from edge_app.capture.stated_scale import SAME_SCALE
from edge_app.capture.tiff import Box
from edge_app.capture.tiled import Tiling, reading_of
from edge_app.errors import InputError
from edge_app.slide.squares import SQUARE_UM
from edge_app.slide.view import Skip
from edge_app.sweep.photos import Photo, add_photos
from edge_app.sweep.queue import Job
from edge_app.sweep.read_ahead import read_ahead
from edge_app.sweep.sweep import Sweep

_LABEL_OR_REGION = "this smaller picture may be the label; export the slide's regions by themselves"
_BEYOND_UM = 400.0  # more bare glass than it takes to end a deposit


class NoScaleError(InputError):
    """Neither the files nor the user gave the size of a pixel."""


class Kind(Enum):
    PHOTOS = auto()
    VIDEO = auto()
    SCANNED = auto()
    UNKNOWN = auto()


class File(NamedTuple):
    path: Path
    name: str
    """Short, and unlike that of any other file of the slide."""
    kind: Kind


class Scale(NamedTuple):
    """In µm per pixel."""

    of_files: float
    of_fields: float
    """Coarser, where a large scanned file is read from a smaller level."""


def gather(paths: Sequence[Path]) -> list[File]:
    """A file of an unknown type is tried as an image if it was asked for by name."""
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
    named = [
        File(
            file,
            printable((file if uses[name] > 1 else name).as_posix()),
            _kind(file, file in asked_for),
        )
        for file, name in files
    ]
    scans = [file.path for file in named if file.kind is Kind.SCANNED]
    labels = pictures_of_labels([file.path for file in named], scans)
    return list(_once_per_series(file for file in named if file.path not in labels))


def gather_one_slide(paths: Sequence[Path]) -> list[File]:
    """Refuses a folder that looks like an archive, since its women would get one report."""
    files = gather(paths)
    for folder in filter(Path.is_dir, paths):
        own = [
            file for file in files if file.kind is not Kind.UNKNOWN and folder in file.path.parents
        ]
        below = [file.path.relative_to(folder).parts for file in own]
        while below and all(len(parts) > 1 and parts[0] == below[0][0] for parts in below):
            below = [parts[1:] for parts in below]
        scans = [file for file in own if file.kind is Kind.SCANNED]
        counts = {
            "subfolders": len({parts[0] for parts in below if len(parts) > 1}),
            "scanner files": sum(bool(scanners.series_of(file.path)) for file in scans),
        }
        for what, count in counts.items():
            if count > 1:
                raise InputError(
                    f"{printable(folder)} holds {count:,} {what}, which may be as many slides. "
                    "`papscreen-lab validate` screens each by itself; "
                    "if they are all one slide, list them one by one"
                )
    return files


def scale_of(files: Sequence[File], given: float | None) -> Scale:
    """What the files state, or else what was given. All must agree."""
    stated: list[tuple[str, float | None]] = []
    scanned: list[scanners.Region] = []
    for file in files:
        if file.kind is Kind.SCANNED:
            with suppress(InputError):  # it is named when its turn comes
                regions = [one for one in scanners.regions(file.path) if not one.may_be_the_label]
                scanned += regions
                stated += [(file.name, region.um_per_px) for region in regions]
        elif file.kind is Kind.PHOTOS:
            stated += [(file.name, page.um_per_px) for page in pages(file.path) if page.pixels]
        elif file.kind is Kind.VIDEO:
            stated.append((file.name, None))
    if not stated and given is None:
        raise InputError(f"{files[0].name}: {_why_unusable(files[0])}")
    first, scale = ("", given) if given else stated[0]
    if scale is None or not (given or all(own for _, own in stated)):
        silent = next(name for name, own in stated if not own)
        raise NoScaleError(f"{silent} does not state the size of a pixel")
    for name, own in stated:
        if own and abs(own / scale - 1) > SAME_SCALE:
            other = f"{first} states {scale:g}" if first else f"{scale:g} was given"
            raise InputError(f"{name} states {own:g} µm per pixel, but {other}")
    shrinks = {reading_of(region, scale).shrink for region in scanned}
    is_alike = len(scanned) == len(stated) and len(shrinks) == 1
    return Scale(scale, scale * (shrinks.pop() if is_alike else 1))


def add_files(sweep: Sweep, files: Iterable[File], scale: Scale) -> Generator[float, None, None]:
    """Adds the files in order, and yields after each picture the share of a file that it was.

    Close the generator to stop.
    """
    for kind, alike in groupby(files, lambda file: file.kind):
        if kind is Kind.PHOTOS:
            yield from add_photos(sweep, (photo for file in alike for photo in _photos(file)))
            continue
        for file in alike:
            try:
                if kind is Kind.UNKNOWN:
                    raise InputError(UNKNOWN_TYPE)
                if kind is Kind.VIDEO:
                    yield from _add_video(sweep, file)
                else:
                    yield from add_regions(sweep, file.name, scanners.regions(file.path), scale)
            except InputError as error:
                why = str(error).removeprefix(f"{file.name}: ")
                sweep.leave_out(file.name, Skip.UNREADABLE, why)


def add_regions(
    sweep: Sweep, name: str, regions: Sequence[scanners.Region], scale: Scale
) -> Iterator[float]:
    for number, region in enumerate(regions, 1):
        own = f"{name}#region={number}" if len(regions) > 1 else name
        if region.may_be_the_label:
            sweep.leave_out(own, Skip.UNREADABLE, _LABEL_OR_REGION)
            continue
        tiling = Tiling(region, scale.of_files, own, reduced=scale.of_fields > scale.of_files)
        bare: list[Box] = []
        for box in tiling.boxes:
            # One field is always screened, so that an empty slide has a result too.
            is_last_chance = len(bare) + 1 == len(tiling.boxes)
            if _is_bare(tiling, box) and not is_last_chance:
                bare.append(box)
            else:
                part = tiling.name(own, box)
                sweep.enqueue(Job(part, partial(tiling.frame, box, part), box[2] * box[3]))
            yield 1 / len(tiling.boxes) / len(regions)
        if not region.is_stitched:
            sweep.add_bare_glass(_bare_glass(tiling, bare))


def _kind(path: Path, is_asked_for: bool) -> Kind:
    if video.is_video(path):
        return Kind.VIDEO
    if scanners.is_scanner_file(path):
        return Kind.SCANNED
    return Kind.PHOTOS if is_asked_for or is_image(path) else Kind.UNKNOWN


def _once_per_series(files: Iterable[File]) -> Iterator[File]:
    seen = set()
    for file in files:
        if file.kind is Kind.SCANNED and (series := scanners.series_of(file.path)):
            if series in seen:
                continue
            seen.add(series)
        yield file


def _why_unusable(file: File) -> str:
    try:
        if file.kind is Kind.SCANNED:
            scanners.regions(file.path)
        elif file.kind is Kind.PHOTOS:
            pages(file.path)[0].read()
    except InputError as error:
        return str(error)
    return UNKNOWN_TYPE


def _photos(file: File) -> Iterator[Photo]:
    found = pages(file.path)
    return (Photo(page.named(file.name, found), page, 1 / len(found)) for page in found)


def _is_bare(tiling: Tiling, box: Box) -> bool:
    try:
        return tiling.is_bare(box)
    except InputError:
        return False  # the field itself may still be whole


def _bare_glass(tiling: Tiling, bare: list[Box]) -> list[tuple[Position, tuple[float, float]]]:
    """Scanners cut close around a deposit, so the glass beyond an edge that is bare is bare too."""
    (width, height), rim = tiling.size, round(_BEYOND_UM / tiling.um_per_px)
    out = rim - round(2 * SQUARE_UM / tiling.um_per_px)  # so that rounding leaves no gap
    beyond = [(x, -out, rim, height + 2 * out) for x in (-out, width + out - rim)]
    beyond += [(0, y, width, rim) for y in (-out, height + out - rim)]
    return [
        (tiling.position(box), (box[2] * tiling.um_per_px, box[3] * tiling.um_per_px))
        for box in (
            *(box for box in bare if tiling.scanned(box) is None),
            *(beyond if tiling.is_enclosed else ()),
        )
    ]


def _add_video(sweep: Sweep, file: File) -> Iterator[float]:
    sweep.cut()
    with (
        closing(video.VideoFile(file.path, file.name)) as source,
        closing(read_ahead(map(framed, frames_of(source)))) as frames,
    ):
        try:
            for frame in frames:
                sweep.feed(frame)
                yield 1 / source.frames if source.frames else 0
        finally:
            sweep.cut()
