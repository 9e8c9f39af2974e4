"""What a folder holds: images, other files that may show the slide, and those that cannot."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

UNKNOWN_TYPE = "papscreen cannot screen this type of file; convert it, or move it out of the folder"

DICOM = {".dcm", ".dicom"}
MAKERS = {".bif", ".mrxs", ".ndpi", ".scn", ".svs", ".svslide", ".vms", ".vmu", *DICOM}
"""The extensions of scanners' own formats."""

_IMAGES = {".bmp", ".heic", ".heif", ".jfif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
# Pictures that cannot be read are found too, so that they are named and not passed over.
_FOREIGN = {".avif", ".gif", ".jp2"}
_TEXT = {".csv", ".htm", ".html", ".json", ".geojson", ".log", ".md", ".toml", ".tsv", ".txt"}
_TEXT |= {".doc", ".docx", ".ods", ".odt", ".rtf", ".xls", ".xlsx", ".xml", ".yaml", ".yml"}
_SIDECARS = {".aae", ".cfg", ".ini", ".lnk", ".md5", ".sha256", ".thm", ".url", ".view", ".xmp"}
_SIDECARS |= {".ndpa", ".qpdata", ".qpproj"}  # annotations of a scanner's file
_NO_PICTURES = {"ehthumbs.db", "license", "readme", "result.bin", "sha256sums", "thumbs.db"}
_NO_PICTURES |= {"dicomdir"}
_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}
_OF_THE_LABEL = re.compile(
    r"(.*[\W_])?(slide)?(label|macro|overview|preview|thumb(nail)?)[\W_]?(image)?", re.IGNORECASE
)
_OWN_SCAN = "scan.json"  # marks the tiles that an earlier run wrote


def is_image(path: Path) -> bool:
    return path.suffix.lower() in _IMAGES or path.suffix.lower() in _FOREIGN


def find_images(folder: Path) -> list[Path]:
    return list(filter(is_image, find_inputs(folder)))


def find_inputs(folder: Path) -> list[Path]:
    """Every file below a folder, `img2` before `img10`, but for hidden, system and text files."""
    found: list[Path] = []
    visited: set[Path] = set()
    for parent, folders, files in os.walk(folder, onerror=_fail, followlinks=True):
        real = Path(parent).resolve()
        if real in visited or (visited and _OWN_SCAN in files):
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(filter(is_users_folder, folders))
        # A MIRAX file keeps its pixels, and its label, in a folder of the same name.
        parts = {Path(name).stem for name in files if name.lower().endswith(".mrxs")}
        folders[:] = [name for name in folders if name not in parts]
        paths = [path for name in files if may_show_the_slide(path := Path(parent, name))]
        found += set(paths).difference(*map(_listed_parts, paths))
    return sorted(found, key=lambda path: ([natural(part) for part in path.parts], path))


def is_users_folder(name: str) -> bool:
    return name[0] != "." and name not in _SYSTEM_FOLDERS


def may_show_the_slide(path: Path) -> bool:
    name, suffix = path.name.lower(), path.suffix.lower()
    return not (name[0] == "." or name in _NO_PICTURES or suffix in _TEXT or suffix in _SIDECARS)


def natural(name: str) -> list[int | str]:
    parts = re.split(r"([0-9]+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def pictures_of_labels(paths: Sequence[Path], scans: Sequence[Path]) -> set[Path]:
    """Those among `paths` that lie with a scanner's file, and are named after it or its label."""
    own = {(scan.parent, name) for scan in scans for name in (scan.name, scan.name.split(".")[0])}
    own |= {(scan.parent, scan.stem) for scan in scans}
    others = (path for path in set(paths) - set(scans) if scans and is_image(path))
    return {p for p in others if _OF_THE_LABEL.fullmatch(p.stem) or (p.parent, p.stem) in own}


def parts_of(scan: Path) -> list[Path]:
    """The other files that may hold a scanner file's pixels."""
    suffix = scan.suffix.lower()
    if suffix == ".mrxs":
        return sorted(scan.with_suffix("").glob("*"))
    if suffix in {*DICOM, ""}:
        return sorted(p for p in scan.parent.iterdir() if p.suffix == scan.suffix and p.is_file())
    return sorted(filter(Path.is_file, _listed_parts(scan)))


def _listed_parts(path: Path) -> set[Path]:
    if path.suffix.lower() not in (".vms", ".vmu") or not path.is_file():
        return set()
    lines = path.read_text("utf-8", "replace").splitlines()
    return {path.parent / line.partition("=")[2].strip() for line in lines}


def _fail(error: OSError) -> None:
    raise error
