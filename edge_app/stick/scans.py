"""Takes scans to a stick after all results, and from there to the collection.

A review does not count as a scan's receipt: only `collect` writes one, once it holds the scan.
"""

import errno
import shutil
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from edge_app.atomic import write_whole
from edge_app.cases import case
from edge_app.cases.next_step import is_closed_as_normal
from edge_app.errors import InputError
from edge_app.messages import _
from edge_app.stick import layout as stick
from edge_app.store import files, scans, slides
from edge_app.store.database import Store
from edge_app.store.slides import SlideRecord

LEFT_OUT = "NO-SCAN.txt"
_RECEIPTS = f"{stick.RECEIPTS}/scans"
_CLUSTER_BYTES = 32_768  # what FAT32 gives the smallest file on a large stick
_SPARE_BYTES = 2_000_000  # for review files and receipts
_MAX_RECEIPT_BYTES = 1000


class ScanReceipt(BaseModel):
    format: Literal[1] = 1
    scan: str
    """Its `scans.identity`."""


def take_receipts(store: Store, root: Path) -> None:
    for uuid in scans.holders(store):
        folder = store.slide_folder(uuid)
        if _receipt(root, uuid) == scans.identity(folder) and not scans.has_receipt(folder):
            scans.note_receipt(folder)


def waiting(store: Store) -> list[SlideRecord]:
    """The slides whose scan has no receipt: those still to be reviewed first, then by risk."""
    unreceived = (u for u in scans.holders(store) if not scans.has_receipt(store.slide_folder(u)))
    found = (slides.find(store, uuid) for uuid in unreceived)
    finished = (slide for slide in found if slide and slide.outcome)
    return sorted(finished, key=lambda slide: (slide.acknowledged, -(slide.risk or 0), slide.seq))


def send(store: Store, root: Path, on_progress: Callable[[int, int], None]) -> list[str]:
    """For the slides whose result is on the stick. Returns what could not be copied, in words.

    A scan that does not fit takes the place of any that come after it.
    """
    due = [s for s in waiting(store) if files.listed(stick.slide_folder(root, s.uuid))]
    problems: list[str] = []
    reviewed = 0
    for done, slide in enumerate(due):
        source, target = store.slide_folder(slide.uuid), stick.slide_folder(root, slide.uuid)
        room = partial(_make_room, store, root, due[done + 1 :])
        problem = _send(slide, source, target, room, partial(on_progress, done, len(due)))
        (target / LEFT_OUT).unlink(missing_ok=True)
        if problem and shutil.disk_usage(root).free > _SPARE_BYTES / 2:
            write_whole(target / LEFT_OUT, f"{problem}\n".encode())
        if problem and slide.acknowledged:
            reviewed += 1
        elif problem:
            problems.append(problem)
    if reviewed:
        problems.append(_("scans of earlier slides that were left out: %(count)s", count=reviewed))
    return problems


def make_way(store: Store, root: Path) -> bool:
    """For a result: deletes the least needed scan from a stick. False if none can be spared."""
    spare = _spare(store, root, waiting(store)) or _of_other_devices(store, root)
    if spare:
        scans.discard(spare[0])
    return bool(spare)


def collect(root: Path, uuid: str, kept_folder: Path) -> None:
    """Copies a slide's scan off a stick, if it has one, and leaves the scan's receipt there."""
    source = stick.slide_folder(root, uuid)
    parts = [part for part in scans.PARTS if files.listed(source / part)]
    for part in parts:
        if files.listed(source / part) == files.listed(kept_folder / part):
            if files.is_whole(kept_folder / part):
                continue
        elif part == scans.CLOSE_UPS and _has_more_close_ups(kept_folder, source):
            continue  # this stick is older than one that was collected
        if damaged := files.damaged(source / part, files.listed(source / part)):
            (source / part / files.CHECKSUMS).unlink()  # so that the device copies it anew
            raise InputError(
                f"{part}/{damaged[0]} is damaged; plug the stick into the device again"
            )
        _copy(source / part, kept_folder / part)
    if parts:
        receipt = ScanReceipt(scan=scans.identity(kept_folder))
        write_whole(root / _RECEIPTS / f"{uuid}.json", receipt.model_dump_json().encode())


def _has_more_close_ups(first: Path, second: Path) -> bool:
    return scans.close_ups(first).keys() > scans.close_ups(second).keys()


def _spare(store: Store, root: Path, held: Sequence[SlideRecord]) -> list[Path]:
    """The slides on a stick whose scan has done its work, and then those of `held`."""
    here = [folder for folder in sorted(root.glob("slides/*/")) if scans.holds_any(folder)]
    done = [folder for folder in here if _may_go(store, root, folder)]
    copies = (stick.slide_folder(root, slide.uuid) for slide in reversed(held))
    return list(dict.fromkeys([*done, *(folder for folder in copies if folder in here)]))


def _may_go(store: Store, root: Path, copy: Path) -> bool:
    """By the device's own rule, also when the receipt came with another stick."""
    if _receipt(root, copy.name) == scans.identity(copy):
        return True
    if (slide := slides.find(store, copy.name)) is None:
        return False
    own = store.slide_folder(slide.uuid)
    if scans.receipt_covers(own, copy):
        return True
    # While the device still holds it, it is due on the stick, and would only be copied again.
    return not scans.holds_any(own) and is_closed_as_normal(case.load(store, slide.code))


def _of_other_devices(store: Store, root: Path) -> list[Path]:
    """The lowest risk first. Their devices keep them until they have a receipt."""
    others = (one for one in stick.read_stick(root) if not slides.find(store, one.uuid))
    folders = (stick.slide_folder(root, s.uuid) for s in sorted(others, key=lambda s: s.risk or 0))
    return [folder for folder in folders if scans.holds_any(folder)]


def _make_room(store: Store, root: Path, later: Sequence[SlideRecord], needed: int) -> bool:
    """Deletes nothing if even all that can be spared is too little."""
    lacking = needed + _SPARE_BYTES - shutil.disk_usage(root).free
    spare = _spare(store, root, later) if lacking > 0 else []
    sizes = [sum(_size(folder / part) for part in scans.PARTS) for folder in spare]
    if sum(sizes) < lacking:
        return False
    for folder, size in zip(spare, sizes, strict=True):
        if lacking > 0:
            scans.discard(folder)
            lacking -= size
    return True


def _send(
    slide: SlideRecord,
    source: Path,
    target: Path,
    make_room: Callable[[int], bool],
    tick: Callable[[], None],
) -> str:
    """Returns what went wrong."""
    problem = ""
    for part in scans.PARTS:
        if files.listed(source / part) in ({}, files.listed(target / part)):
            continue
        try:
            if not make_room(_size(source / part) - _size(target / part)):
                raise OSError(errno.ENOSPC, "no room")
            if not _copy(source / part, target / part, tick):
                _drop_damaged(source / part, files.listed(target / part))
                problem = _("part of the scan of slide %(code)s is damaged", code=slide.code)
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
            shutil.rmtree(target / part, ignore_errors=True)
            return _(
                "the scan of slide %(code)s (%(size)s MB) did not fit; it stays on the device",
                code=slide.code,
                size=_size(source / part) // 10**6 + 1,
            )
    if scans.is_waiting(source):
        return _("the scan of slide %(code)s is still being stitched", code=slide.code)
    return problem


def _drop_damaged(folder: Path, sound: Mapping[str, str]) -> None:
    """The rest is still of use. What stayed unlisted would be shown and converted unchecked."""
    for name in files.listed(folder).keys() - sound.keys():
        (folder / name).unlink(missing_ok=True)
    files.seal(folder, sound)


def _copy(source: Path, target: Path, tick: Callable[[], None] = lambda: None) -> bool:
    """Goes on where an earlier copy stopped. False if it left damaged files out."""
    (target / files.CHECKSUMS).unlink(missing_ok=True)
    listed, copied = files.listed(source), {}
    for name, checksum in listed.items():
        tick()
        if files.damaged(target, {name: checksum}):
            if files.damaged(source, {name: checksum}):
                continue
            files.copy(source / name, target / name)
        copied[name] = checksum
    files.seal(target, copied)
    return copied == listed


def _size(folder: Path) -> int:
    sizes = (path.stat().st_size for path in folder.rglob("*"))
    return sum(-(-size // _CLUSTER_BYTES) * _CLUSTER_BYTES for size in sizes)


def _receipt(root: Path, uuid: str) -> str | None:
    try:
        with (root / _RECEIPTS / f"{uuid}.json").open("rb") as stream:
            return ScanReceipt.model_validate_json(stream.read(_MAX_RECEIPT_BYTES)).scan
    except (OSError, ValueError):
        return None
