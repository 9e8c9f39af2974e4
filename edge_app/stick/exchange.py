"""One visit of an enrolled stick: receipts, reviews and models come in, and slides go out.

Nothing on the device changes because a slide was written to a stick. Only a receipt counts, so a
stick that is pulled, full or lost costs nothing but another try.
"""

import errno
import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from edge_app.errors import InputError
from edge_app.reports.slide_files import drawn_files, record_files
from edge_app.settings import Settings
from edge_app.stick import layout as stick
from edge_app.stick import review_page
from edge_app.stick.overview import overview_files
from edge_app.stick.reviews import take_reviews
from edge_app.stick.updates import Models, Verdict
from edge_app.store import files, slides, sticks
from edge_app.store.database import Store
from edge_app.store.slides import RECORD, RESULT, SlideRecord

DAMAGED = "DAMAGED.txt"


def enrol(store: Store, root: Path) -> int:
    """Returns the stick's number."""
    return sticks.enrol(store, stick.give_token(root))


def enrolment(store: Store, root: Path) -> sticks.Stick | None:
    token = stick.read_token(root)
    return sticks.find(store, token) if token else None


def exchange(
    store: Store,
    settings: Settings,
    root: Path,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
    verified: set[str] | None = None,
) -> list[str]:
    """Returns a line for each thing that was left out. Raises `OSError` if the stick fails.

    `verified` remembers what was read back, for as long as the stick stays plugged in.
    """
    with FileLock(store.folder / "exchange.lock"):  # the service, or `papscreen export`
        _require_enrolled(store, root)
        problems = _take_receipts(store, root) + take_reviews(store, root)[1]
        notice = Models(store).take(root, settings.trusted_keys, settings.site)
        if notice and notice.verdict is Verdict.REFUSED:
            problems.append(f"{notice.file} was refused: {notice.detail}")
        (root / files.CHECKSUMS).unlink(missing_ok=True)
        try:
            problems += _send(store, root, on_progress, set() if verified is None else verified)
        except OSError as error:
            if error.errno == errno.ENOSPC:
                _write_overview(store, settings, root)  # what did fit can be reviewed
            raise
        _write_overview(store, settings, root)
        return problems


def _require_enrolled(store: Store, root: Path) -> None:
    known = enrolment(store, root)
    if known is None or known.revoked:
        raise InputError(f"{root.parent} was pulled, was revoked, or is not enrolled here")


def _take_receipts(store: Store, root: Path) -> list[str]:
    received, problems = stick.read_receipts(root)
    arrived = {(entry.uuid, entry.code, entry.result_sha256) for entry in received}
    with store.transaction():
        for slide in slides.unacknowledged(store):
            if (slide.uuid, slide.code, slide.result_sha256) in arrived:
                slides.acknowledge(store, slide.uuid)
    return problems


def _send(
    store: Store, root: Path, on_progress: Callable[[int, int], None], verified: set[str]
) -> list[str]:
    waiting = slides.to_send(store)
    problems = []
    for done, slide in enumerate(waiting):
        on_progress(done, len(waiting))
        folder, version = stick.slide_folder(root, slide.uuid), files.sha256(slide.as_file())
        listed = files.listed(folder)
        is_current = listed.get(RECORD) == version and RESULT in listed
        if not (is_current and (version in verified or files.is_whole(folder))):
            contents = _contents(store, slide)
            _require_enrolled(store, root)  # another stick may have taken its place by now
            _write_slide(folder, contents)
            if DAMAGED in contents:
                problems.append(f"slide {slide.code} is damaged: only its outcome was exported")
        verified.add(version)
        if not slide.exported:
            slides.mark_exported(store, slide.uuid)
    on_progress(len(waiting), len(waiting))
    return problems


def _write_slide(folder: Path, contents: dict[str, bytes]) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    try:
        files.write_sealed(folder, contents)
    except OSError:
        shutil.rmtree(folder, ignore_errors=True)  # makes room for the index
        raise


def _contents(store: Store, slide: SlideRecord) -> dict[str, bytes]:
    stored = store.slide_folder(slide.uuid)
    try:
        result = slides.read_result(stored, slide)
    except InputError as error:
        return record_files(slide) | {DAMAGED: f"{error}; read the glass.\n".encode()}
    return {
        RESULT: (stored / RESULT).read_bytes(),
        **record_files(slide),
        **drawn_files(slide, result),
        **review_page.slide_files(slide, result),
    }


def _write_overview(store: Store, settings: Settings, root: Path) -> None:
    """The root's checksums come last of all, and cover each slide's own."""
    records = stick.read_stick(root)
    overview = overview_files(store, root, settings.language)
    _require_enrolled(store, root)
    seals = (stick.slide_folder(root, record.uuid) / files.CHECKSUMS for record in records)
    files.write_sealed(
        root,
        overview,
        kept={seal.relative_to(root).as_posix(): files.sha256(seal.read_bytes()) for seal in seals},
    )
