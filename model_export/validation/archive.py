"""Finds the slides of an archive, and gives each its line of the table of diagnoses."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from edge_app.capture.folders import is_users_folder, may_show_the_slide, natural
from edge_app.capture.images import printable
from edge_app.cases.scan import supersedes
from edge_app.errors import InputError
from edge_app.reports.review_file import read_all
from edge_app.stick.layout import ROOT, read_stick, slide_folder
from edge_app.stick.reviews import left_by_devices
from edge_app.store.slides import RESULT, read_record
from edge_app.sweep.files import Kind, gather
from edge_app.table import spelling

_ENDING = re.compile(r"(\.ome)?\.[a-z][a-z0-9]{1,6}$", re.IGNORECASE)


@dataclass(frozen=True)
class Entry:
    name: str
    """As the table spells it, if it does."""
    path: Path | None
    """`None` for a slide that only the table has."""
    finding: str | None = None
    is_listed: bool = False
    other_names: tuple[str, ...] = ()
    glass: tuple[str, str] | None = None
    """The site and code under which a stored slide was screened before."""

    @property
    def is_stored(self) -> bool:
        """It is a slide that a device or `screen` has kept."""
        return self.path is not None and (self.path / RESULT).is_file()


def find_slides(
    archive: Path, truth: Mapping[str, str | None], out: Path
) -> tuple[list[Entry], list[Path]]:
    """Every slide of the archive or of the table, and the files that belong to none."""
    wanted = {_key(name) for name in truth}
    loose: list[Path] = []
    found = list(_walk(archive, archive, wanted, out.resolve(), loose))
    if not found:
        raise InputError(f"{archive} holds no subfolder, video, scanner file or stored slide")
    by_key: dict[str, list[Entry]] = defaultdict(list)
    for entry in found:
        for key in {_key(name) for name in (entry.name, *entry.other_names)}:
            by_key[key].append(entry)
    listed: dict[Path | None, Entry] = {}
    absent = []
    for name, finding in truth.items():
        near = by_key[_key(name)]
        exact = [e for e in near if spelling(name) in map(spelling, (e.name, *e.other_names))]
        if len(matches := exact or near) > 1:
            raise InputError(
                f"slide {name} of the table may be {' or '.join(e.name for e in matches[:3])}: "
                "write its name in full"
            )
        if not matches:
            absent.append(Entry(name, None, finding, True))
        elif other := listed.get(matches[0].path):
            raise InputError(
                f"the table's slides {other.name} and {name} are both {matches[0].name}"
            )
        else:
            listed[matches[0].path] = replace(
                matches[0], name=name, finding=finding, is_listed=True
            )
    if not listed:
        raise InputError(
            f"the table names none of the slides in {archive}: "
            f"it has {next(iter(truth))}, and the archive has {found[0].name}"
        )
    return [listed.get(entry.path, entry) for entry in found] + absent, loose


def _walk(
    archive: Path, folder: Path, wanted: set[str], out: Path, loose: list[Path]
) -> Iterator[Entry]:
    """A subfolder is one slide, unless the table names what it holds and not the folder."""
    if stored := list(_stored(folder)):
        yield from stored
        return
    paths = sorted(folder.iterdir(), key=lambda path: natural(path.name))
    files = [path for path in paths if path.is_file() and may_show_the_slide(path)]
    parts = {path.with_suffix("") for path in files if path.suffix.lower() == ".mrxs"}
    for file in gather(files):
        entry = _entry(archive, file.path)
        if file.kind is Kind.PHOTOS:  # every folder has its 1.jpg, so only a whole path names one
            entry = replace(entry, other_names=(_ENDING.sub("", entry.name),))
        if file.kind in (Kind.VIDEO, Kind.SCANNED) or _is_named(entry, wanted):
            yield entry
        else:
            loose.append(file.path)
    for path in paths:
        is_ours = path.resolve() == out or path.resolve() in (folder.resolve() / "_").parents
        if not path.is_dir() or not is_users_folder(path.name) or path in parts or is_ours:
            continue
        entry = _entry(archive, path)
        is_one = entry.is_stored or _is_named(entry, wanted)
        below = [] if is_one else _below(archive, path, wanted, out)
        if any(one.is_stored or _is_named(one, wanted) for one in below):
            yield from below
        else:
            yield entry


def _below(archive: Path, folder: Path, wanted: set[str], out: Path) -> list[Entry]:
    try:
        return list(_walk(archive, folder, wanted, out, []))
    except OSError:
        return []  # it is named as a slide that cannot be read


def _stored(folder: Path) -> Iterator[Entry]:
    """Of a stick, a collection or a device's data folder: the widest scan of each glass slide."""
    if record := read_record(folder):
        yield Entry(
            record.code, folder, other_names=(record.uuid,), glass=(record.site, record.code)
        )
    for root in (folder, folder / ROOT):
        old = {review.slide for review in read_all(left_by_devices(root))[0] if supersedes(review)}
        current = (record for record in read_stick(root) if record.uuid not in old)
        records = sorted(current, key=lambda record: record.area_mm2)
        widest = {(spelling(r.site), spelling(r.code)): r for r in records}
        is_one_site = len({site for site, _ in widest}) == 1
        for _, record in sorted(widest.items()):
            names = (record.code, f"{record.site}/{record.code}", record.uuid)
            path, glass = slide_folder(root, record.uuid), (record.site, record.code)
            yield Entry(names[not is_one_site], path, other_names=names, glass=glass)


def _entry(archive: Path, path: Path) -> Entry:
    whole, own = printable(path.relative_to(archive).as_posix()), printable(path.name)
    bare = (_ENDING.sub("", name) for name in (whole, own) if path.is_file())
    record = read_record(path) if path.is_dir() else None
    return Entry(whole, path, other_names=(own, *bare, *([record.code] if record else [])))


def _is_named(entry: Entry, wanted: set[str]) -> bool:
    return any(_key(name) in wanted for name in (entry.name, *entry.other_names))


def _key(name: str) -> str:
    """A spreadsheet turns 007 into 7, or into 7.0."""
    return re.sub(r"^0*(\d+)(?:[.,]0+)?$", r"\1", spelling(name).replace("\\", "/").strip("/"))
