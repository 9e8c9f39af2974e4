"""A slide's scan and close-ups: sealed folders beside its result, with a receipt of their own."""

import json
import shutil
from contextlib import suppress
from pathlib import Path

from edge_app.atomic import write_whole
from edge_app.scan.focus_series import CloseUp
from edge_app.scan.recording import LANDMARKS, VIEWS
from edge_app.scan.tiles import SCAN
from edge_app.store import files
from edge_app.store.database import SLIDES, Store

CLOSE_UPS = "close-ups"
PARTS = (CLOSE_UPS, SCAN)
"""The small one first."""

_RECEIPT = "scan.receipt"
_INDEX, _CALL = "close-ups.js", "closeUpsLoaded("


def holders(store: Store) -> list[str]:
    """The UUIDs of the slides that have a scan, close-ups, or views that wait to be stitched."""
    folders = store.folder.glob(f"{SLIDES}/*/")
    return [folder.name for folder in folders if holds_any(folder)]


def holds_any(slide_folder: Path) -> bool:
    return any((slide_folder / part).is_dir() for part in (*PARTS, VIEWS))


def is_waiting(slide_folder: Path) -> bool:
    """Its views have not been stitched yet."""
    return (slide_folder / VIEWS).is_dir()


def identity(slide_folder: Path) -> str:
    """Changes when a close-up is added, so that an earlier receipt does not cover it."""
    seals = [files.listed(slide_folder / part) for part in PARTS]
    return files.sha256(json.dumps(seals, sort_keys=True).encode())


def note_receipt(slide_folder: Path) -> None:
    write_whole(slide_folder / _RECEIPT, identity(slide_folder).encode())


def has_receipt(slide_folder: Path) -> bool:
    return receipt_covers(slide_folder, slide_folder) and not is_waiting(slide_folder)


def receipt_covers(slide_folder: Path, copy: Path) -> bool:
    """The receipt outlasts the device's scan, for the copies on other sticks."""
    receipt = slide_folder / _RECEIPT
    return receipt.is_file() and receipt.read_bytes() == identity(copy).encode()


def discard(slide_folder: Path) -> None:
    """Leaves the result. Each seal goes first, so that no remnant passes for whole."""
    for part in (*PARTS, VIEWS):
        (slide_folder / part / files.CHECKSUMS).unlink(missing_ok=True)
        shutil.rmtree(slide_folder / part, ignore_errors=True)
    (slide_folder / LANDMARKS).unlink(missing_ok=True)


def close_ups(slide_folder: Path) -> dict[str, dict[str, object]]:
    """By the finding's id: the names of its planes, the sharpest of them, and their size."""
    folder = slide_folder / CLOSE_UPS
    checksum = files.listed(folder).get(_INDEX)
    if checksum is None or files.damaged(folder, {_INDEX: checksum}):
        return {}
    return dict(json.loads((folder / _INDEX).read_text().removeprefix(_CALL).rstrip(");\n")))


def discard_close_ups(slide_folder: Path) -> None:
    """By name, since a user's folder for results may hold anything."""
    folder = slide_folder / CLOSE_UPS
    if close_ups(slide_folder):
        for name in (*files.listed(folder), files.CHECKSUMS):
            (folder / name).unlink(missing_ok=True)
        with suppress(OSError):
            folder.rmdir()


def add_close_up(slide_folder: Path, finding: int, close_up: CloseUp) -> None:
    """Takes the place of the finding's earlier one."""
    folder, prefix = slide_folder / CLOSE_UPS, f"{finding}_"
    contents = {f"{prefix}{number}.jpg": jpeg for number, jpeg in enumerate(close_up.planes)}
    entry = {"planes": [*contents], "sharpest": close_up.sharpest, "side_um": close_up.side_um}
    index = close_ups(slide_folder) | {str(finding): entry}
    contents[_INDEX] = f"{_CALL}{json.dumps(index)});\n".encode()
    sealed = files.listed(folder)
    checksums = {name: digest for name, digest in sealed.items() if not name.startswith(prefix)}
    for name, content in contents.items():
        write_whole(folder / name, content)
        checksums[name] = files.sha256(content)
    files.seal(folder, checksums)
    for name in sealed.keys() - checksums.keys():
        (folder / name).unlink(missing_ok=True)
