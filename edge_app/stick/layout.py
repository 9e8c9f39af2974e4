"""The layout of a stick, as devices and the desktop both read it. Devices may share a stick.

`root` is always the folder `papscreen` at the top of the stick.
"""

import secrets
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from edge_app.atomic import write_whole
from edge_app.messages import _
from edge_app.store import files
from edge_app.store.slides import SlideRecord, read_record

ROOT = "papscreen"
MARK = "stick.json"
RECEIPTS = "receipts"
_MAX_BYTES = 20_000_000  # a receipt for 100,000 slides


class Mark(BaseModel):
    format: Literal[1] = 1
    token: str = Field(pattern="^[0-9a-f]{32}$")


class Received(BaseModel):
    """Names the code as well, so that a slide whose code was corrected is sent again."""

    uuid: str
    code: str
    result_sha256: str | None


class Receipt(BaseModel):
    format: Literal[1] = 1
    slides: list[Received]


def slide_folder(root: Path, uuid: str) -> Path:
    return root / "slides" / uuid


def read_stick(root: Path) -> list[SlideRecord]:
    """The slides whose export was completed. `files.is_whole` checks a slide's every file."""
    found = (read_record(folder) for folder in root.glob("slides/*"))
    return sorted(filter(None, found), key=lambda record: (record.device, record.seq))


def read_token(root: Path) -> str | None:
    """`None` for a stick that was never enrolled anywhere."""
    try:
        return Mark.model_validate_json(read_text(root / MARK)).token
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None


def give_token(root: Path) -> str:
    """Keeps a token that is there already, which other devices may know."""
    if token := read_token(root):
        return token
    mark = Mark(token=secrets.token_hex(16))
    write_whole(root / MARK, mark.model_dump_json().encode())
    return mark.token


def write_receipt(root: Path, records: Iterable[SlideRecord]) -> None:
    """Tells the devices that these slides are safely stored elsewhere."""
    received = [Received.model_validate(record, from_attributes=True) for record in records]
    text = Receipt(slides=received).model_dump_json(indent=1).encode()
    write_whole(root / RECEIPTS / f"{files.sha256(text)[:16]}.json", text)


def read_receipts(root: Path) -> tuple[list[Received], list[str]]:
    """The slides that have arrived, and a line for each receipt that cannot be read."""
    received, problems = [], []
    for path in sorted(root.glob(f"{RECEIPTS}/[!.]*.json")):
        try:
            received += Receipt.model_validate_json(read_text(path)).slides
        except (OSError, ValueError):
            problems.append(unreadable(path))
    return received, problems


def unreadable(path: Path) -> str:
    return _("%(file)s is damaged or too new, and was ignored", file=path)


def read_text(path: Path) -> str:
    if path.stat().st_size > _MAX_BYTES:
        raise ValueError("too large")
    return path.read_text(encoding="utf-8-sig")
