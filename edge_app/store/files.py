"""Files that survive a power cut, and folders that can tell whether they are whole.

A folder's `SHA256SUMS` is written last, because renaming is not safe against power cuts on FAT.
`sha256sum -c SHA256SUMS` reads it too.
"""

import hashlib
import os
import sys
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

CHECKSUMS = "SHA256SUMS"
_MAX_LIST_BYTES = 200_000_000  # a backup of 10,000 slides lists about a million files


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def write_whole(path: Path, data: bytes) -> None:
    """A reader finds the old content or the new, never a part."""
    draft = path.with_name(f"{path.name}.part")
    path.parent.mkdir(parents=True, exist_ok=True)
    draft.write_bytes(data)
    _flush(draft)
    draft.replace(path)
    _flush(path.parent)


def checksums_of(folder: Path) -> dict[str, str]:
    """Of every file below a folder, as read back from the medium."""
    names = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    return {name: read_back(folder / name) for name in sorted(names) if name != CHECKSUMS}


def read_back(path: Path) -> str:
    """The checksum of what the medium holds, as opposed to the cache."""
    _flush(path)
    return _digest(path)


def seal(folder: Path, checksums: Mapping[str, str]) -> None:
    """Declares the folder whole. Its files must have been read back."""
    for parent in {(folder / name).parent for name in checksums} | {folder.parent}:
        _flush(parent)
    listing = "".join(f"{digest}  {name}\n" for name, digest in checksums.items()).encode()
    write_whole(folder / CHECKSUMS, listing)
    if _digest(folder / CHECKSUMS) != sha256(listing):
        raise OSError(f"{folder / CHECKSUMS} does not read back as it was written")


def write_sealed(folder: Path, files: Mapping[str, bytes]) -> None:
    """Writes the files, reads each back, and seals the folder. Other files in it are left."""
    (folder / CHECKSUMS).unlink(missing_ok=True)
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    checksums = {name: sha256(data) for name, data in files.items()}
    for name, digest in checksums.items():
        if read_back(folder / name) != digest:
            raise OSError(f"{folder / name} does not read back as it was written")
    seal(folder, checksums)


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


def _digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _flush(path: Path) -> None:
    """Forces a file or folder onto the medium and out of the cache."""
    if sys.platform == "linux":  # as on the device; a desktop only writes receipts
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
            os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
        finally:
            os.close(descriptor)
