"""Copies sticks into the collection, and leaves a receipt for what is safely there."""

from collections.abc import Callable, Iterable
from pathlib import Path

from edge_app.atomic import write_whole
from edge_app.errors import InputError
from edge_app.reports.review_file import read_all
from edge_app.stick import layout as stick
from edge_app.stick import scans
from edge_app.stick.histories import HISTORY, History, history_files, read_histories
from edge_app.stick.reviews import left_by_devices, left_by_reviewers, received_files
from edge_app.stick.slide_copy import DAMAGED
from edge_app.store import files
from edge_app.store.slides import RECORD, RESULT, SlideRecord, read_record, read_result
from model_export.sites.collection import SUMMARY, Summary

MAX_SLIDE_BYTES = 200_000_000  # an ordinary slide takes under 20 MB


def find_sticks(path: Path) -> list[Path]:
    """`path` is a stick, its `papscreen` folder, or a folder of copied sticks."""
    for depth in range(4):
        if marks := sorted(path.glob("*/" * depth + stick.MARK)):
            return [mark.parent for mark in marks]
    raise InputError(f"{path} holds no papscreen stick: there is no {stick.ROOT}/{stick.MARK}")


class Intake:
    def __init__(self, collection: Path) -> None:
        self.problems: list[str] = []
        self.new_slides = self.new_reviews = 0
        self._collection = collection
        self._verified: dict[str, SlideRecord | None] = {}
        self._reviews = {review.identity for review in read_all(left_by_devices(collection))[0]}
        held = read_histories(collection)[0]
        self._events = {event.id for part in held for event in part.events}
        self._records = {_listing(part, record) for part in held for record in part.slides}
        self._lineages = {tuple(part.devices) for part in held}

    def take(self, root: Path, watch: Callable[[list[Path]], Iterable[Path]] = iter) -> None:
        self._take_reviews(root)
        self._take_histories(root)
        arrived = []
        for folder in watch(sorted(filter(Path.is_dir, root.glob("slides/[!.]*")))):
            try:
                arrived.append(self._take_slide(folder))
            except InputError as error:
                self.problems.append(f"{folder} was left out: {error}")
        try:
            if arrived:
                stick.write_receipt(root, arrived)
        except OSError as error:
            self.problems.append(
                f"{root} got no receipt ({error.strerror}), so its slides will come again"
            )
        for record in arrived:
            try:
                scans.collect(root, record.uuid, stick.slide_folder(self._collection, record.uuid))
            except (InputError, OSError) as error:
                self.problems.append(f"the scan of slide {record.code} was left out: {error}")

    def _take_histories(self, root: Path) -> None:
        """Only what is new, so that an older stick takes nothing away."""
        found, problems = read_histories(root)
        self.problems += problems
        for part in found:
            new = [event for event in part.events if event.id not in self._events]
            records = [r for r in part.slides if _listing(part, r) not in self._records]
            if new or records or tuple(part.devices) not in self._lineages:
                for content in history_files(part.devices, new, records).values():
                    name = f"{part.devices[-1]}-{files.sha256(content)[:16]}.json"
                    write_whole(self._collection / HISTORY / name, content)
            self._events.update(event.id for event in new)
            self._records.update(_listing(part, record) for record in records)
            self._lineages.add(tuple(part.devices))

    def _take_reviews(self, root: Path) -> None:
        found, problems = read_all([*left_by_devices(root), *left_by_reviewers(root)])
        self.problems += problems
        by_identity = {review.identity: review for review in found}
        new = sorted(by_identity.keys() - self._reviews)
        batch = files.sha256("".join(new).encode())[:16]
        for name, data in received_files([by_identity[key] for key in new], batch).items():
            write_whole(self._collection / name, data)
        self._reviews.update(new)
        self.new_reviews += len(new)

    def _take_slide(self, folder: Path) -> SlideRecord:
        """Returns the stick's record once the collection holds its result whole."""
        record = read_record(folder)
        if record is None:
            raise InputError(_why_unreadable(folder))
        target = stick.slide_folder(self._collection, record.uuid)
        if record.uuid not in self._verified:
            self._verified[record.uuid] = read_record(target) if files.is_whole(target) else None
        held = self._verified[record.uuid]
        if held and held.result_sha256 != record.result_sha256:
            raise InputError("the collection holds another result under this UUID")
        has_result = held is not None and RESULT in files.listed(target)
        brings_result = RESULT in files.listed(folder)
        if not (held or brings_result) and RESULT in files.listed(target):
            raise InputError("its result is damaged on the device, and its copy here is not whole")
        newest = held if held and held.code_revision >= record.code_revision else record
        if held is None or (brings_result and (newest is record or not has_result)):
            (target / DAMAGED).unlink(missing_ok=True)
            files.write_sealed(target, _contents(folder, record) | {RECORD: newest.as_file()})
        elif newest is record:  # a corrected code, for a result that is damaged on the device
            kept = {name: digest for name, digest in files.listed(target).items() if name != RECORD}
            files.write_sealed(target, {RECORD: record.as_file()}, kept)
        self._verified[record.uuid] = newest
        self.new_slides += held is None
        if not (has_result or brings_result):
            raise InputError("its result is damaged on the device; only its outcome was kept")
        return record


def _listing(part: History, record: SlideRecord) -> tuple[str, str, int]:
    """With who lists it, as that tells of a card that was moved into another board."""
    return part.devices[0], record.uuid, record.code_revision


def _why_unreadable(folder: Path) -> str:
    if RECORD in files.listed(folder) and files.is_whole(folder):
        return "it is of a newer format, or is no slide; upgrade papscreen"
    return "its export did not finish; plug the stick into the device again"


def _contents(folder: Path, record: SlideRecord) -> dict[str, bytes]:
    checksums = files.listed(folder)
    try:
        if sum((folder / name).stat().st_size for name in checksums) > MAX_SLIDE_BYTES:
            raise InputError(f"it is larger than {MAX_SLIDE_BYTES // 10**6} MB")
        if damaged := files.damaged(folder, checksums):
            raise InputError(f"{damaged[0]} is damaged; plug the stick into the device again")
        contents = {name: (folder / name).read_bytes() for name in checksums}
    except OSError as error:
        raise InputError(f"{error.filename} cannot be read ({error.strerror})") from error
    if RESULT in contents:
        contents[SUMMARY] = Summary.of(read_result(folder, record)).model_dump_json().encode()
    return contents
