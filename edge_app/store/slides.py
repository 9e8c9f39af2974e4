"""The record of every slide, from its start to its receipt."""

import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal
from uuid import uuid4

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, ValidationError, model_validator

from edge_app.errors import InputError
from edge_app.messages import _
from edge_app.slide.assumed_risk import assumed_risk
from edge_app.slide.result import Outcome, Preparation, SlideResult
from edge_app.slide.rule import Priority
from edge_app.store import clock, files, scans
from edge_app.store.database import Store
from edge_app.store.identity import identity

RECORD = "slide.json"
RESULT = "result.bin"
NOT_COPIED = "outcome IS NOT NULL AND NOT exported"
UUID_PATTERN = r"^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$"


class SlideRecord(BaseModel):
    """One row of `slides`; on a stick, a slide's `slide.json`."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    format: Literal[2] = 2
    seq: int
    uuid: str = Field(pattern=UUID_PATTERN)
    code: str
    code_revision: int = 0
    """How often the code was corrected."""
    site: str
    device: str
    preparation: Preparation
    bundle: str
    site_reviewed_slides: int
    calibration: str
    started_at: AwareDatetime
    clock_trusted: bool
    boot_id: str
    outcome: Outcome | None
    finished_at: AwareDatetime | None
    priority: Priority | None
    risk: float | None = Field(ge=0, le=1)
    reasons: tuple[str, ...]
    squamous_cells: int
    area_mm2: float
    synthetic: bool = False
    result_sha256: str | None
    earlier_review: bool = False
    """An earlier scan of this code ended as `review`, which this one does not undo."""
    exported: bool = Field(False, exclude=True)
    acknowledged: bool = Field(False, exclude=True)
    purged: bool = Field(False, exclude=True)
    wanted: bool = Field(False, exclude=True)

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, given: object) -> object:
        if not (isinstance(given, dict) and given.get("format") == 1):
            return given
        risk = assumed_risk(given.get("outcome", ""), given.get("priority"))
        return given | {"format": 2, "risk": risk}

    def as_file(self) -> bytes:
        return self.model_dump_json(indent=1).encode() + b"\n"


def select(store: Store, clause: str, parameters: Sequence[object] = ()) -> list[SlideRecord]:
    """`clause` is the SQL after `FROM slides`. Users' text goes in `parameters`."""
    rows = store.query(
        "SELECT slides.*, EXISTS (SELECT 1 FROM slides AS earlier INDEXED BY slides_by_code"
        " WHERE earlier.code = slides.code AND earlier.seq < slides.seq"
        f" AND earlier.outcome = 'review') AS earlier_review FROM slides {clause}",
        parameters,
    )
    return [SlideRecord(**{**row, "reasons": json.loads(row["reasons"])}) for row in rows]


def find(store: Store, uuid: str) -> SlideRecord | None:
    return next(iter(select(store, "WHERE uuid = ?", [uuid])), None)


def with_code(store: Store, code: str) -> list[SlideRecord]:
    """Every scan of a code, oldest first. A later one never replaces an earlier one."""
    return select(store, "WHERE code = ? ORDER BY seq", [code])


def unfinished(store: Store) -> SlideRecord | None:
    return next(iter(select(store, "INDEXED BY one_open_slide WHERE outcome IS NULL")), None)


def finished(store: Store) -> list[SlideRecord]:
    return select(store, "WHERE outcome IS NOT NULL ORDER BY seq")


def unacknowledged(store: Store) -> list[SlideRecord]:
    return select(store, "WHERE outcome IS NOT NULL AND NOT acknowledged ORDER BY seq")


def to_send(store: Store) -> list[SlideRecord]:
    """The highest risk first, in case a stick fills up."""
    wanted = select(store, "WHERE wanted AND acknowledged AND NOT purged")
    return sorted(unacknowledged(store) + wanted, key=lambda slide: -(slide.risk or 0))


def count_not_copied(store: Store) -> int:
    return int(store.query(f"SELECT count(*) FROM slides WHERE {NOT_COPIED}")[0][0])


def begin(
    store: Store,
    code: str,
    *,
    site: str,
    preparation: str,
    bundle: str,
    calibration: str,
    site_reviewed_slides: int = 0,
) -> SlideRecord:
    """Records a new slide. The database refuses it while another is unfinished."""
    values = {
        "uuid": str(uuid4()),
        "code": code,
        "site": site,
        "device": identity(store).device,
        "preparation": preparation,
        "bundle": bundle,
        "site_reviewed_slides": site_reviewed_slides,
        "calibration": calibration,
        "started_at": clock.now().isoformat(),
        "clock_trusted": clock.is_trusted(store),
        "boot_id": clock.boot_id(),
    }
    _insert(store, values)
    return select(store, "WHERE uuid = ?", [values["uuid"]])[0]


def add_views(store: Store, slide: SlideRecord, views: Sequence[bytes]) -> None:
    """Keeps what was seen of the open slide, so that it can go on after a power cut."""
    with store.transaction():
        for view in views:
            store.query("INSERT INTO views (slide, content) VALUES (?, ?)", [slide.seq, view])


def views(store: Store, slide: SlideRecord) -> Iterator[bytes]:
    """One at a time: together they can outweigh the slide that is rebuilt from them."""
    for (number,) in store.query(
        "SELECT number FROM views WHERE slide = ? ORDER BY number", [slide.seq]
    ):
        yield store.query("SELECT content FROM views WHERE number = ?", [number])[0]["content"]


def finish(store: Store, uuid: str, result: SlideResult) -> SlideRecord:
    """Seals the slide's folder, and only then commits. A result is never changed afterwards."""
    content = result.to_bytes()
    values = {
        "outcome": result.outcome,
        "priority": result.priority,
        "risk": result.risk,
        "reasons": json.dumps(result.reasons),
        "squamous_cells": result.squamous_cells,
        "area_mm2": result.area_mm2,
        "synthetic": result.synthetic,
        "result_sha256": files.sha256(content),
        "finished_at": clock.now().isoformat(),
    }
    changes = ", ".join(f"{name} = ?" for name in values)
    with store.transaction():
        if not store.query(
            f"UPDATE slides SET {changes} WHERE uuid = ? AND outcome IS NULL RETURNING 1",
            [*values.values(), uuid],
        ):
            raise LookupError(f"slide {uuid} is not open")
        store.query("DELETE FROM views")
        (record,) = select(store, "WHERE uuid = ?", [uuid])
        # With its own copy of the record, a slide outlives a damaged database.
        files.write_sealed(store.slide_folder(uuid), {RESULT: content, RECORD: record.as_file()})
    return record


def cancel(store: Store, uuid: str) -> None:
    """Forgets an open slide, as if it had never been started."""
    with store.transaction():
        slide = unfinished(store)
        if slide is None or slide.uuid != uuid:
            raise LookupError(f"slide {uuid} is not open")
        store.query("DELETE FROM views")
        store.query("DELETE FROM slides WHERE seq = ?", [slide.seq])
    shutil.rmtree(store.slide_folder(uuid), ignore_errors=True)


def read_result(folder: Path, record: SlideRecord) -> SlideResult:
    """From a slide's folder, on the device or on a stick."""
    try:
        content = (folder / RESULT).read_bytes()
        if files.sha256(content) != record.result_sha256:
            raise ValueError("wrong checksum")
        return SlideResult.from_bytes(content)
    except (OSError, ValueError) as error:
        raise InputError(
            _("the result of slide %(code)s is missing or damaged", code=record.code)
        ) from error


def read_record(folder: Path) -> SlideRecord | None:
    """The record in a sealed slide folder, on the device or on a stick; `None` if it is damaged."""
    checksum = files.listed(folder).get(RECORD)
    if checksum is None or files.damaged(folder, {RECORD: checksum}):
        return None
    try:
        record = SlideRecord.model_validate_json((folder / RECORD).read_bytes())
    except ValidationError:
        return None
    return record if record.uuid == folder.name and record.outcome else None


def has_result(folder: Path, record: SlideRecord) -> bool:
    return not files.damaged(folder, {RESULT: str(record.result_sha256)})


def adopt(store: Store, record: SlideRecord) -> SlideRecord:
    """Enters a finished slide from its own copy of the record, under its old number if it can."""
    is_taken = store.query("SELECT 1 FROM slides WHERE seq = ?", [record.seq])
    values = record.model_dump(mode="json", exclude={"format", "earlier_review"})
    values |= {"reasons": json.dumps(record.reasons), "seq": None if is_taken else record.seq}
    _insert(store, values)
    return select(store, "WHERE uuid = ?", [record.uuid])[0]


def change_code(store: Store, slide: SlideRecord, code: str, revision: int | None = None) -> None:
    """The slide is exported anew. Its own record changes too, as a rebuilt database trusts that."""
    with store.transaction():
        store.query(
            "UPDATE slides SET code = ?, code_revision = coalesce(?, code_revision + 1),"
            " acknowledged = purged, exported = 0 WHERE seq = ?",
            [code, revision, slide.seq],
        )
        (changed,) = select(store, "WHERE seq = ?", [slide.seq])
        if changed.result_sha256 and not changed.purged:
            seal(store, changed)


def seal(store: Store, slide: SlideRecord) -> None:
    """Writes the record beside a result that is in its folder already."""
    kept = {RESULT: str(slide.result_sha256)}
    files.write_sealed(store.slide_folder(slide.uuid), {RECORD: slide.as_file()}, kept)


def mark_exported(store: Store, uuid: str, code_revision: int = 0) -> None:
    """Not if its code was corrected while it was being copied."""
    condition = "uuid = ? AND code_revision = ?"
    store.query(f"UPDATE slides SET exported = 1 WHERE {condition}", [uuid, code_revision])


def set_purged(store: Store, uuid: str, purged: bool) -> None:
    """After a restore: a slide that came without its pictures has none to send until they do."""
    changes = "purged = ?1, acknowledged = ?1, exported = 1"
    store.query(f"UPDATE slides SET {changes} WHERE uuid = ?2", [purged, uuid])


def mark_purged_as_exported(store: Store) -> None:
    store.query("UPDATE slides SET exported = 1 WHERE purged AND NOT exported")


def set_wanted(store: Store, uuid: str, wanted: bool) -> None:
    store.query("UPDATE slides SET wanted = ? WHERE uuid = ?", [wanted, uuid])


def acknowledge(store: Store, uuid: str) -> None:
    """The slide has arrived: it is exported no more, and its files may make room for new ones."""
    store.query(
        "UPDATE slides SET acknowledged = 1, exported = 1"
        " WHERE uuid = ? AND outcome IS NOT NULL AND NOT acknowledged",
        [uuid],
    )


def make_room(store: Store, reserve_mb: int) -> bool:
    """Deletes the files of acknowledged slides, oldest first, until the reserve is free.

    A scan has a receipt of its own, and its result stays for as long as it does.
    """

    def has_room() -> bool:
        return shutil.disk_usage(store.folder).free >= reserve_mb * 10**6

    spare = "SELECT uuid FROM slides WHERE acknowledged AND NOT purged AND NOT wanted ORDER BY seq"
    for (uuid,) in () if has_room() else store.query(spare):
        if not scans.holds_any(store.slide_folder(uuid)):
            shutil.rmtree(store.slide_folder(uuid), ignore_errors=True)
            store.query("UPDATE slides SET purged = 1 WHERE uuid = ?", [uuid])
            if has_room():
                break
    return has_room()


def _insert(store: Store, values: Mapping[str, object]) -> None:
    marks = ", ".join("?" * len(values))
    store.query(f"INSERT INTO slides ({', '.join(values)}) VALUES ({marks})", [*values.values()])
