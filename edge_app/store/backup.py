"""Copies a device's data to a folder, and from there to a replacement device."""

import errno
import shutil
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

from tqdm import tqdm

from edge_app.errors import InputError
from edge_app.settings import settings_file
from edge_app.store import files, history, scans, slides, sticks
from edge_app.store.database import DATABASE, SLIDES, Store
from edge_app.store.identity import PREDECESSORS, forget_secrets, identity, lineage
from edge_app.store.migrations import mend_settings
from edge_app.store.slides import RECORD, RESULT, SlideRecord

MARK = "backup.txt"
_MODELS = "models/*.zip"
_CALIBRATION = "calibration/*"
_LINEAGE = "backup.devices"


def back_up(store: Store, target: Path) -> tuple[int, list[str]]:
    """Works while the service runs, and leaves out the secrets.

    Returns the number of slides, and a line for each thing that is not whole.
    """
    if target.exists() and any(target.iterdir()):
        raise InputError(f"{target} is not empty; give a new folder")
    if target.resolve().is_relative_to(store.folder.resolve()):
        raise InputError("a backup must lie outside the data folder")
    store.check()
    checksums, devices = {}, lineage(store)
    with _scratch(store) as scratch:
        with closing(Store(scratch)) as snapshot:
            store.copy_to(snapshot)
            forget_secrets(snapshot)
            snapshot.put(_LINEAGE, devices)
            snapshot.query("VACUUM")  # deleted rows would stay readable
            records = slides.finished(snapshot)
        (scratch / MARK).write_text("A papscreen backup. Use `papscreen restore`.\n")
        for name in (MARK, DATABASE):
            checksums[name] = files.copy(scratch / name, target / name)
    checksums |= _copy_files(store.folder, target, records, _MODELS)
    files.seal(target, checksums)
    return len(records), _damaged(target, records) + _copy_scans(store.folder, target, records)


def restore(store: Store, source: Path) -> tuple[int, list[str]]:
    """Fills a device that has no slides. It keeps its own identity and secrets.

    `source` is a backup, or a data folder whose database was damaged. Returns the number of
    slides, and a line for each thing that could not be brought over.
    """
    with store.exclusive():
        if slides.select(store, "LIMIT 1"):
            raise InputError(f"{store.folder} already holds slides; restore into an empty folder")
        identity(store)
        records, problems = (_restore_backup if (source / MARK).exists() else _salvage)(
            store, source
        )
        problems += _damaged(store.folder, records)
        return len(records), problems + _copy_scans(source, store.folder, records)


def _restore_backup(store: Store, source: Path) -> tuple[list[SlideRecord], list[str]]:
    """Without the calibration, which was that of another camera."""
    if not files.is_whole(source):
        raise InputError(
            f"the backup in {source} is incomplete or damaged. If there is no other, delete its "
            f"{MARK} and restore again, for the slides that are whole"
        )
    with _scratch(store) as scratch:
        shutil.copyfile(source / DATABASE, scratch / DATABASE)
        with closing(Store(scratch)) as snapshot:  # which migrates an old one
            for row in store.query("SELECT * FROM state WHERE key LIKE 'secret.%'"):
                snapshot.query("INSERT INTO state VALUES (?, ?)", tuple(row))
            # If this slide was finished later, a stick brings that result under the old UUID.
            snapshot.query("UPDATE slides SET uuid = ? WHERE outcome IS NULL", [str(uuid4())])
            records = slides.finished(snapshot)
            _take_over(snapshot, snapshot.get(_LINEAGE) or [record.device for record in records])
            for event in history.everything(store):  # results that were imported meanwhile
                history.record(snapshot, **event.model_dump(exclude={"number"}))
            _copy_files(source, store.folder, records, _MODELS)
            mend_settings(store.folder)
            snapshot.copy_to(store)
    return records, []


def _salvage(store: Store, source: Path) -> tuple[list[SlideRecord], list[str]]:
    """Every finished slide's folder holds its own record."""
    found = {folder: slides.read_record(folder) for folder in sorted(source.glob(f"{SLIDES}/*"))}
    records = sorted(filter(None, found.values()), key=lambda record: record.seq)
    if not records or source.resolve() == store.folder.resolve():
        raise InputError(f"{source} is neither a backup nor another data folder with slides")
    if len({record.seq for record in records}) < len(records):
        raise InputError(f"{source} holds the slides of several devices")
    _copy_files(source, store.folder, records, _CALIBRATION)
    mend_settings(store.folder)
    with store.transaction():
        for record in records:
            slides.adopt(store, record)
        _take_over(store, [record.device for record in records])
    left_out = [f"{folder} is damaged, and was left out" for folder in found if not found[folder]]
    rest = "Reviews and follow-up come back only from a stick. The model update is not recovered."
    return records, [*left_out, rest]


def _take_over(store: Store, devices: Sequence[str]) -> None:
    """Prepares for all that the old device did later, of which only its sticks can tell."""
    store.put(PREDECESSORS, list(dict.fromkeys(devices)))
    history.leave_room(store)
    sticks.doubt_all(store)


def _damaged(folder: Path, records: Sequence[SlideRecord]) -> list[str]:
    return [
        f"The pictures of slide {record.code} are damaged. A stick that holds them mends that."
        for record in records
        if not (record.purged or slides.has_result(folder / SLIDES / record.uuid, record))
    ]


def _copy_files(
    source: Path, target: Path, records: Sequence[SlideRecord], also: str
) -> dict[str, str]:
    """The settings, the slides' results and what matches `also`. Returns their checksums."""
    checksums = {}
    if (settings := settings_file(source)).exists():
        name = settings_file(target).name
        checksums[name] = files.copy(settings, target / name)
    names = [path.relative_to(source).as_posix() for path in source.glob(also)]
    own = (RESULT, RECORD, files.CHECKSUMS)
    names += [f"{SLIDES}/{record.uuid}/{name}" for record in records for name in own]
    for name in tqdm(names, unit="file", disable=None, leave=False):
        if (source / name).is_file():
            checksums[name] = files.copy(source / name, target / name)
    return checksums


def _copy_scans(source: Path, target: Path, records: Sequence[SlideRecord]) -> list[str]:
    """Last, and as far as there is room: they are large, and each has a seal of its own."""
    holders = [record for record in records if scans.holds_any(source / SLIDES / record.uuid)]
    for done, record in enumerate(tqdm(holders[::-1], unit="scan", disable=None, leave=False)):
        old, new = source / SLIDES / record.uuid, target / SLIDES / record.uuid
        try:
            for path in sorted(old.rglob("*"), key=lambda path: path.name == files.CHECKSUMS):
                if path.is_file() and not (copy := new / path.relative_to(old)).exists():
                    with suppress(FileNotFoundError):  # the service may be making room
                        files.copy(path, copy)
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
            scans.discard(new)
            return [f"Every result was copied, but the scans of {len(holders) - done} did not fit."]
    return []


@contextmanager
def _scratch(store: Store) -> Iterator[Path]:
    """On the device's own disk, as the database holds secrets until they are taken out."""
    with TemporaryDirectory(dir=store.folder, suffix=".part") as folder:
        yield Path(folder)
