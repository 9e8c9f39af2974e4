"""Reads and writes bundles: a folder or zip of a manifest, networks and arrays."""

import hashlib
import io
import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from calibration.arrays import Floats
from edge_app.errors import BundleError
from edge_app.inference.manifest import FORMAT, Manifest
from edge_app.inference.network import Int8Network, Network
from edge_app.inference.upgrade import from_format_1

SHIPPED = Path(__file__).parent.parent / "bundles"
DEFAULT = "screening"
MANIFEST = "manifest.json"
MAX_BYTES = 200_000_000  # unpacked; an int8 ResNet-101 takes 45 MB
_MAX_MANIFEST_BYTES = 2_000_000

# What the zip, JSON, NumPy and LiteRT readers raise on damaged bytes.
_DAMAGE = (
    OSError,
    EOFError,
    ValueError,
    KeyError,
    TypeError,
    RuntimeError,
    zipfile.BadZipFile,
    zlib.error,
)


@dataclass(frozen=True)
class Bundle:
    """A model ready to run. On the desktop, float networks can stand in for the int8 ones."""

    manifest: Manifest
    networks: Mapping[str, Network]
    arrays: Mapping[str, Mapping[str, Floats]]

    @property
    def identity(self) -> str:
        """Changes with any weight or threshold; every result records it."""
        digest = _sha256(self.manifest.model_dump_json(exclude_defaults=True).encode())
        return f"{self.manifest.method}-{digest[:12]}"


def locate(name: str | Path) -> Path:
    """The bundle at this path or, failing that, the shipped one of this name."""
    shipped = {folder.parent.name: folder.parent for folder in SHIPPED.glob(f"*/{MANIFEST}")}
    path = Path(name)
    if str(name) in shipped and not (path / MANIFEST).exists():
        return shipped[str(name)]
    if not path.exists():
        names = ", ".join(sorted(shipped))
        raise BundleError(f"no bundle named {name}: give a folder, a zip or one of: {names}")
    return path


def open_bundle(name: str | Path | None = None, threads: int = 1) -> Bundle:
    """Loads a bundle whole, or refuses it by name. `None` is the shipped default."""
    name = SHIPPED / DEFAULT if name is None else name
    manifest, files = read_bundle(name)
    with _refusing(name):
        return assemble(manifest, files, threads)


def assemble(manifest: Manifest, files: Mapping[str, bytes], threads: int = 1) -> Bundle:
    networks = {n: Int8Network(data, threads) for n, data in files.items() if n.endswith(".tflite")}
    arrays = {n: _unpack_arrays(data) for n, data in files.items() if n.endswith(".npz")}
    return Bundle(manifest, networks, arrays)


def read_bundle(name: str | Path) -> tuple[Manifest, dict[str, bytes]]:
    """The manifest and the files it lists, each checked. Nothing is unpacked to disk."""
    path = locate(name)
    with _refusing(name), _root(path) as root:
        manifest = _parse(_read(root / MANIFEST, _MAX_MANIFEST_BYTES))
        files: dict[str, bytes] = {}
        for file, checksum in manifest.checksums.items():
            files[file] = _read(root / file, MAX_BYTES - sum(map(len, files.values())))
            if _sha256(files[file]) != checksum:
                raise ValueError(f"{file} is damaged (wrong checksum); copy the bundle again")
        return manifest, files


def write_bundle(folder: Path, manifest: Manifest, files: Mapping[str, bytes]) -> None:
    """The manifest goes last, so a half-written bundle never passes its checksums."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        (folder / name).write_bytes(data)
    checksums = {name: _sha256(data) for name, data in sorted(files.items())}
    text = manifest.model_copy(update={"checksums": checksums}).model_dump_json(indent=1)
    (folder / MANIFEST).write_text(text + "\n", encoding="utf-8")


def pack_arrays(arrays: Mapping[str, Floats]) -> bytes:
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **arrays)  # type: ignore[arg-type]  # no array is named allow_pickle
    return buffer.getvalue()


def _unpack_arrays(data: bytes) -> dict[str, Floats]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise ValueError(f"its arrays unpack to more than {MAX_BYTES // 10**6} MB")
    with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
        return dict(arrays)


def _parse(text: bytes) -> Manifest:
    content = json.loads(text)
    version = content.get("format") if isinstance(content, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise ValueError(f"it has format {version}, newer than {FORMAT}; upgrade papscreen")
    return Manifest.model_validate(from_format_1(content) if version == 1 else content)


@contextmanager
def _root(path: Path) -> Iterator[Path | zipfile.Path]:
    if path.is_dir():
        yield path
        return
    with zipfile.ZipFile(path) as archive:
        # Zipping a folder by right-click puts the files one level down.
        found = [name for name in archive.namelist() if name.split("/")[-1] == MANIFEST]
        yield zipfile.Path(archive, min(found, key=len, default="").removesuffix(MANIFEST))


def _read(file: Path | zipfile.Path, limit: int) -> bytes:
    if not file.is_file():
        raise ValueError(f"{file.name} is missing")
    with file.open("rb") as stream:
        data = stream.read(limit + 1)
    if len(data) > limit:
        raise ValueError(
            f"{file.name} is too large; a bundle holds {MAX_BYTES // 10**6} MB at most"
        )
    return data


@contextmanager
def _refusing(name: str | Path) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise BundleError(
            f"bundle {name} is refused: {MANIFEST}, {place}: {first['msg']}"
        ) from error
    except _DAMAGE as error:
        raise BundleError(f"bundle {name} is refused: {error}") from error


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
