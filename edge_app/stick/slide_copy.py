"""Keeps one slide's folder on a stick up to date, and never trades a whole copy for a worse one."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from edge_app.atomic import write_whole
from edge_app.cases import worklist
from edge_app.cases.scan import Scan
from edge_app.cases.worklist import Entry
from edge_app.errors import InputError
from edge_app.messages import _
from edge_app.reports.slide_files import case_files, drawn_files, is_current
from edge_app.stick import layout as stick
from edge_app.stick import review_page
from edge_app.stick.visit import Visit
from edge_app.store import files, slides
from edge_app.store.database import Store
from edge_app.store.slides import RECORD, RESULT, SlideRecord

DAMAGED = "DAMAGED.txt"


def update_copy(
    store: Store, root: Path, uuid: str, visit: Visit, is_due: bool, guard: Callable[[], object]
) -> list[str]:
    """Reads back only a slide that `is_due`. `guard` is called before writing. Returns problems."""
    scan, entry = worklist.scan_and_entry(store, uuid)
    slide, folder = scan.slide, stick.slide_folder(root, uuid)
    listed = files.listed(folder)
    is_sound = RESULT in listed and listed.get(RECORD) == files.sha256(slide.as_file())
    problems: list[str] = []
    if is_due and uuid not in visit.verified:
        is_sound = is_sound and files.is_whole(folder)
        problems += _mend_device(store, slide, folder)
    if not (is_sound and is_current(listed, scan, entry)):
        contents, kept = _contents(store, folder, scan, entry, listed if is_sound else {})
        guard()
        _write(folder, contents, kept, listed)
        if DAMAGED not in contents and not is_sound:
            visit.copied.add(uuid)
        if DAMAGED in contents and is_due:
            text = _("slide %(code)s is damaged: only its outcome was copied", code=slide.code)
            problems.append(text)
    if is_due:
        visit.verified.add(uuid)
    if not slide.exported:
        slides.mark_exported(store, uuid, slide.code_revision)
    return problems


def _contents(
    store: Store, folder: Path, scan: Scan, entry: Entry, sound: Mapping[str, str]
) -> tuple[dict[str, bytes], dict[str, str]]:
    """What to write, and the checksums of what stays. A whole result on the stick stays."""
    slide = scan.slide
    is_there = slides.has_result(folder, slide)
    source, record = folder if is_there else store.slide_folder(slide.uuid), slide.as_file()
    try:
        result = slides.read_result(source, slide)
    except InputError as error:
        note = f"{error}; read the glass.\n".encode()
        return case_files(scan, entry) | {RECORD: record, DAMAGED: note}, {}
    if sound and is_there:
        news = case_files(scan, entry, result)
        return news, {name: digest for name, digest in sound.items() if name not in news}
    contents = drawn_files(scan, entry, result) | review_page.slide_files(slide, result)
    contents |= case_files(scan, entry) | {RECORD: record}
    if is_there:
        return contents, {RESULT: str(slide.result_sha256)}
    return contents | {RESULT: (source / RESULT).read_bytes()}, {}


def _mend_device(store: Store, slide: SlideRecord, folder: Path) -> list[str]:
    own = store.slide_folder(slide.uuid)
    if slides.has_result(own, slide) or not slides.has_result(folder, slide):
        return []
    write_whole(own / RESULT, (folder / RESULT).read_bytes())
    slides.seal(store, slide)
    return [_("slide %(code)s was damaged here, and was mended from the stick", code=slide.code)]


def _write(
    folder: Path, contents: Mapping[str, bytes], kept: Mapping[str, str], old: Mapping[str, str]
) -> None:
    """Leaves alone what else the folder holds, such as the scan."""
    try:
        _delete(folder, {*old, DAMAGED} - contents.keys() - kept.keys())
        files.write_sealed(folder, contents, kept)
    except OSError:
        with suppress(OSError):
            _delete(folder, {*contents, files.CHECKSUMS})  # makes room for the index
        raise


def _delete(folder: Path, names: set[str]) -> None:
    for name in names:
        (folder / name).unlink(missing_ok=True)
