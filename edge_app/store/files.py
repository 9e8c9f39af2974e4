"""Files that survive a power cut, and folders that can tell whether they are whole.

A folder's `SHA256SUMS` is written last, because renaming is not safe against power cuts on FAT.
`sha256sum -c SHA256SUMS` reads it too.
"""

import hashlib
import os
import shutil
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from edge_app.atomic import flush, make_folder
from edge_app.atomic import write_whole as write_whole

CHECKSUMS = "SHA256SUMS"
_MAX_LIST_BYTES = 50_000_000  # a backup of 100,000 slides


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def copy(source: Path, target: Path) -> str:
    """Reads the copy back, and returns its checksum. FAT would refuse a copy of the permissions."""
    make_folder(target.parent)
    shutil.copyfile(source, target)
    _read_back(target, checksum := _digest(source))
    flush(target.parent)
    return checksum


def seal(folder: Path, checksums: Mapping[str, str]) -> None:
    """Declares the folder whole. Its files must be on the medium, and read back."""
    listing = "".join(f"{digest}  {name}\n" for name, digest in checksums.items()).encode()
    write_whole(folder / CHECKSUMS, listing)
    _read_back(folder / CHECKSUMS, sha256(listing))


def write_sealed(
    folder: Path, files: Mapping[str, bytes], kept: Mapping[str, str] | None = None
) -> None:
    """Writes the files, reads each back, and seals the folder.

    `kept` are the checksums of files that are there already and belong under the seal.
    """
    (folder / CHECKSUMS).unlink(missing_ok=True)
    for name, data in files.items():
        make_folder((folder / name).parent)
        (folder / name).write_bytes(data)
    checksums = {name: sha256(data) for name, data in files.items()}
    for name, digest in checksums.items():
        _read_back(folder / name, digest)
    for parent in {(folder / name).parent for name in files}:
        flush(parent)
    seal(folder, {**checksums, **(kept or {})})


def listed(folder: Path) -> dict[str, str]:
    """The checksums that a folder was sealed with. Empty if they are missing or garbled."""
    try:
        with (folder / CHECKSUMS).open(encoding="utf-8") as stream:
            text = stream.read(min(os.fstat(stream.fileno()).st_size, _MAX_LIST_BYTES))
    except (OSError, ValueError):
        return {}
    checksums = {line[66:]: line[:64] for line in text.splitlines()}
    return checksums if text.endswith("\n") and all(map(_stays_inside, checksums)) else {}


def is_whole(folder: Path) -> bool:
    checksums = listed(folder)
    return bool(checksums) and not damaged(folder, checksums)


def damaged(folder: Path, checksums: Mapping[str, str]) -> list[str]:
    """The names of the files that are missing or changed."""
    return [name for name, digest in checksums.items() if not _matches(folder / name, digest)]


def _matches(path: Path, digest: str) -> bool:
    try:
        return path.is_file() and _digest(path) == digest
    except OSError:
        return False


def _stays_inside(name: str) -> bool:
    path = PurePosixPath(name)
    plain = name.isprintable() and not {"\\", ":"} & set(name)
    return plain and bool(path.parts) and not path.is_absolute() and ".." not in path.parts


def _read_back(path: Path, checksum: str) -> None:
    """From the medium, as opposed to the cache."""
    flush(path)
    if _digest(path) != checksum:
        raise OSError(f"{path} does not read back as it was written")


def _digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
