"""Copies a device's data to a folder, and from there to a replacement device."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tqdm import tqdm

from edge_app.errors import InputError
from edge_app.settings import settings_file
from edge_app.store import files, slides
from edge_app.store.database import DATABASE, SLIDES, Store
from edge_app.store.identity import forget_secrets
from edge_app.store.migrations import mend_settings
from edge_app.store.slides import SlideRecord

MARK = "backup.txt"
_MODELS = "models/*.zip"
_CALIBRATION = "calibration/*"
_FINISHED = "WHERE outcome IS NOT NULL"


def back_up(store: Store, target: Path) -> int:
    """Works while the service runs. Leaves out the secrets. Returns the number of slides."""
    if target.exists() and any(target.iterdir()):
        raise InputError(f"{target} is not empty; give a new folder")
    if target.resolve().is_relative_to(store.folder.resolve()):
        raise InputError("a backup must lie outside the data folder")
    store.check()
    checksums = {}
    with _scratch(store) as scratch:
        with closing(Store(scratch)) as snapshot:
            store.copy_to(snapshot)
            forget_secrets(snapshot)
            snapshot.query("VACUUM")  # deleted rows would stay readable
            records = slides.select(snapshot, _FINISHED)
        (scratch / MARK).write_text("A papscreen backup. Use `papscreen restore`.\n")
        for name in (MARK, DATABASE):
            checksums[name] = files.copy(scratch / name, target / name)
    checksums |= _copy_files(store.folder, target, records, _MODELS)
    files.seal(target, checksums)
    return len(records)


def restore(store: Store, source: Path) -> tuple[int, list[str]]:
    """Fills a device that has no slides. It keeps its own identity and secrets.

    `source` is a backup, or a data folder whose database was damaged. Returns the number of
    slides, and a line for each thing that could not be brought over.
    """
    with store.exclusive():
        if slides.select(store, "LIMIT 1"):
            raise InputError(f"{store.folder} already holds slides; restore into an empty folder")
        if (source / MARK).exists():
            return _restore_backup(store, source), []
        return _salvage(store, source)


def _restore_backup(store: Store, source: Path) -> int:
    """Without the calibration, which was that of another camera."""
    if not files.is_whole(source):
        raise InputError(
            f"the backup in {source} is incomplete or damaged. If there is no other, delete its "
            f"{MARK} and restore again, for the slides that are whole"
        )
    with _scratch(store) as scratch:
        shutil.copyfile(source / DATABASE, scratch / DATABASE)
        with closing(Store(scratch)) as snapshot:
            for row in store.query("SELECT * FROM state WHERE key LIKE 'secret.%'"):
                snapshot.query("INSERT INTO state VALUES (?, ?)", tuple(row))
            records = slides.select(snapshot, _FINISHED)
            _copy_files(source, store.folder, records, _MODELS)
            mend_settings(store.folder)
            snapshot.copy_to(store)
    return len(records)


def _salvage(store: Store, source: Path) -> tuple[int, list[str]]:
    """Every finished slide's folder holds its own record."""
    found = {folder: slides.read_record(folder) for folder in sorted(source.glob(f"{SLIDES}/*"))}
    records = list(filter(None, found.values()))
    if not records or source.resolve() == store.folder.resolve():
        raise InputError(f"{source} is neither a backup nor another data folder with slides")
    if len({record.seq for record in records}) < len(records):
        raise InputError(f"{source} holds the slides of several devices")
    _copy_files(source, store.folder, records, _CALIBRATION)
    mend_settings(store.folder)
    with store.transaction():
        for record in records:
            slides.adopt(store, record)
    left_out = [f"{folder} is damaged, and was left out" for folder in found if not found[folder]]
    rest = "Reviews, the worklist's ticks, enrolled sticks and the model update are not recovered."
    return len(records), [*left_out, rest]


def _copy_files(
    source: Path, target: Path, records: Sequence[SlideRecord], also: str
) -> dict[str, str]:
    """The settings, the slides' folders and what matches `also`. Returns their checksums."""
    checksums = {}
    if (settings := settings_file(source)).exists():
        name = settings_file(target).name
        checksums[name] = files.copy(settings, target / name)
    patterns = [also, *(f"{SLIDES}/{record.uuid}/*" for record in records)]
    for pattern in tqdm(patterns, unit="slide", disable=None, leave=False):
        folder, _, names = pattern.rpartition("/")
        for path in (source / folder).glob(names):
            checksums[f"{folder}/{path.name}"] = files.copy(path, target / folder / path.name)
    return checksums


@contextmanager
def _scratch(store: Store) -> Iterator[Path]:
    """On the device's own disk, as the database holds secrets until they are taken out."""
    with TemporaryDirectory(dir=store.folder, suffix=".part") as folder:
        yield Path(folder)
