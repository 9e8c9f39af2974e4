"""One visit of an enrolled stick: receipts, reviews and models come in, and slides go out.

Nothing on the device is deleted because a slide was written to a stick. Only a receipt counts, so a
stick that is pulled, full or lost costs nothing but another try.
"""

import errno
from collections.abc import Callable
from functools import partial
from pathlib import Path

from filelock import FileLock

from edge_app.errors import InputError
from edge_app.messages import _
from edge_app.settings import Settings
from edge_app.stick import layout as stick
from edge_app.stick import scans
from edge_app.stick.overview import overview_files
from edge_app.stick.recovery import take_back
from edge_app.stick.reviews import take_reviews
from edge_app.stick.slide_copy import update_copy
from edge_app.stick.updates import Models, Verdict
from edge_app.stick.visit import Visit
from edge_app.store import files, history, slides, sticks
from edge_app.store.database import Store
from edge_app.store.slides import SlideRecord

Progress = Callable[[int, int], None]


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
    on_progress: Progress = lambda done, total: None,
    visit: Visit | None = None,
) -> list[str]:
    """Returns a line for each thing that was left out. Raises `OSError` if the stick fails.

    `visit` is told what was taken and brought. It lasts for as long as the stick stays plugged in.
    """
    visit = visit or Visit()
    with FileLock(store.folder / "exchange.lock"):  # the service, or `papscreen export`
        number = _require_enrolled(store, root)
        try:
            problems = _take(store, settings, root, visit)
            visit.history_length = history.length(store)
            problems += _give(store, settings, root, on_progress, visit)
        finally:
            visit.keep(store, number)
        return problems + scans.send(store, root, on_progress)


def _require_enrolled(store: Store, root: Path) -> int:
    """Asked before each write, as another stick may have taken this one's place."""
    known = enrolment(store, root)
    if known is None or not known.in_use:
        raise InputError(_("the stick was pulled, was revoked, or is not enrolled here"))
    return known.number


def _take(store: Store, settings: Settings, root: Path, visit: Visit) -> list[str]:
    problems = take_back(store, root, visit)
    received, unreadable = stick.read_receipts(root)
    arrived = {(entry.uuid, entry.code, entry.result_sha256) for entry in received}
    with store.transaction():
        for slide in slides.unacknowledged(store):
            if (slide.uuid, slide.code, slide.result_sha256) in arrived:
                slides.acknowledge(store, slide.uuid)
                visit.receipts += 1
    scans.take_receipts(store, root)
    problems += unreadable + take_reviews(store, root, visit)
    notice = Models(store).take(root, settings.trusted_keys, settings.site)
    if notice and notice.verdict is Verdict.REFUSED:
        problems.append(_("%(file)s was refused: %(cause)s", file=notice.file, cause=notice.why))
    return problems


def _give(
    store: Store, settings: Settings, root: Path, on_progress: Progress, visit: Visit
) -> list[str]:
    """Slides that have no receipt first; then news for those that the stick holds already."""
    (root / files.CHECKSUMS).unlink(missing_ok=True)
    due = {slide.uuid: slide for slide in slides.to_send(store)}
    held = (slides.find(store, folder.name) for folder in sorted(root.glob("slides/*/")))
    listed = due | {slide.uuid: slide for slide in held if slide and slide.outcome}
    overview = partial(_write_overview, store, settings, root)
    problems = []
    try:
        for done, slide in enumerate(listed.values()):
            on_progress(done, len(listed))
            problems += _send(store, root, slide, visit, is_due=slide.uuid in due)
        on_progress(len(listed), len(listed))
    except OSError as error:
        if error.errno == errno.ENOSPC:
            overview()  # what did fit can be reviewed
        raise
    _making_way(store, root, overview)
    slides.mark_purged_as_exported(store)  # their corrected codes have left in the history
    if _send_for_their_scans(store, root, visit):
        _making_way(store, root, overview)
    return problems


def _send(store: Store, root: Path, slide: SlideRecord, visit: Visit, is_due: bool) -> list[str]:
    problems: list[str] = []

    def send() -> None:
        guard = partial(_require_enrolled, store, root)
        problems.extend(update_copy(store, root, slide.uuid, visit, is_due, guard))

    _making_way(store, root, send)
    return problems


def _send_for_their_scans(store: Store, root: Path, visit: Visit) -> bool:
    """A scan needs its result beside it, though that has its receipt. True if any was written."""
    absent = [s for s in scans.waiting(store) if not stick.slide_folder(root, s.uuid).exists()]
    for slide in absent:
        try:
            update_copy(
                store, root, slide.uuid, visit, False, partial(_require_enrolled, store, root)
            )
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
            break
    return bool(absent)


def _making_way(store: Store, root: Path, write: Callable[[], None]) -> None:
    """On a full stick, a result counts for more than a scan."""
    while True:
        try:
            return write()
        except OSError as error:
            if error.errno != errno.ENOSPC or not scans.make_way(store, root):
                raise


def _write_overview(store: Store, settings: Settings, root: Path) -> None:
    """The root's checksums come last of all, and cover each slide's own."""
    records = stick.read_stick(root)
    overview = overview_files(store, root, records, settings.language)
    _require_enrolled(store, root)
    seals = (stick.slide_folder(root, record.uuid) / files.CHECKSUMS for record in records)
    files.write_sealed(
        root,
        overview,
        kept={seal.relative_to(root).as_posix(): files.sha256(seal.read_bytes()) for seal in seals},
    )
