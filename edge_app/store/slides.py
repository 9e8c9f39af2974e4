"""The record of every slide, from its start to its receipt."""

import json
import shutil
from collections.abc import Sequence
from typing import Literal
from uuid import uuid4

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from edge_app.store import clock
from edge_app.store.database import Store
from edge_app.store.identity import identity

UUID_PATTERN = r"^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$"


class SlideRecord(BaseModel):
    """One row of `slides`; on a stick, a slide's `slide.json`."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    format: Literal[1] = 1
    seq: int
    uuid: str = Field(pattern=UUID_PATTERN)
    code: str
    site: str
    device: str
    preparation: Literal["conventional", "liquid"]
    bundle: str
    site_reviewed_slides: int
    calibration: str
    started_at: AwareDatetime
    clock_trusted: bool
    boot_id: str
    outcome: Literal["review", "no_suspicious_cells", "inadequate"] | None
    finished_at: AwareDatetime | None
    priority: Literal["high", "low"] | None
    reasons: tuple[str, ...]
    squamous_cells: int
    area_mm2: float
    result_sha256: str | None
    exported: bool = Field(False, exclude=True)
    acknowledged: bool = Field(False, exclude=True)
    purged: bool = Field(False, exclude=True)


def select(store: Store, clause: str, parameters: Sequence[object] = ()) -> list[SlideRecord]:
    """`clause` is the SQL after `FROM slides`. Users' text goes in `parameters`."""
    rows = store.query(f"SELECT slides.* FROM slides {clause}", parameters)
    return [SlideRecord(**{**row, "reasons": json.loads(row["reasons"])}) for row in rows]


def find(store: Store, uuid: str) -> SlideRecord | None:
    return next(iter(select(store, "WHERE uuid = ?", [uuid])), None)


def with_code(store: Store, code: str) -> list[SlideRecord]:
    """Every scan of a code, oldest first. A later one never replaces an earlier one."""
    return select(store, "WHERE code = ? ORDER BY seq", [code])


def unfinished(store: Store) -> SlideRecord | None:
    return next(iter(select(store, "INDEXED BY one_open_slide WHERE outcome IS NULL")), None)


def unacknowledged(store: Store) -> list[SlideRecord]:
    return select(store, "WHERE outcome IS NOT NULL AND NOT acknowledged ORDER BY seq")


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
    marks = ", ".join("?" * len(values))
    store.query(f"INSERT INTO slides ({', '.join(values)}) VALUES ({marks})", [*values.values()])
    return select(store, "WHERE uuid = ?", [values["uuid"]])[0]


def finish(
    store: Store,
    uuid: str,
    *,
    outcome: str,
    result_sha256: str,
    priority: str | None = None,
    reasons: Sequence[str] = (),
    squamous_cells: int = 0,
    area_mm2: float = 0.0,
) -> SlideRecord:
    """Call this once the slide's files are on disk. A result is never changed afterwards."""
    result = [outcome, priority, json.dumps(reasons), squamous_cells, area_mm2, result_sha256]
    store.query(
        "UPDATE slides SET outcome = ?, priority = ?, reasons = ?, squamous_cells = ?,"
        " area_mm2 = ?, result_sha256 = ?, finished_at = ? WHERE uuid = ? AND outcome IS NULL",
        [*result, clock.now().isoformat(), uuid],
    )
    return select(store, "WHERE uuid = ?", [uuid])[0]


def mark_exported(store: Store, uuid: str) -> None:
    store.query("UPDATE slides SET exported = 1 WHERE uuid = ? AND NOT exported", [uuid])


def acknowledge(store: Store, uuid: str) -> None:
    """The slide has arrived: it is exported no more, and its files may make room for new ones."""
    store.query(
        "UPDATE slides SET acknowledged = 1"
        " WHERE uuid = ? AND outcome IS NOT NULL AND NOT acknowledged",
        [uuid],
    )


def make_room(store: Store, reserve_mb: int) -> bool:
    """Deletes the files of acknowledged slides, oldest first, until the reserve is free."""
    while shutil.disk_usage(store.folder).free < reserve_mb * 10**6:
        oldest = select(store, "WHERE acknowledged AND NOT purged ORDER BY seq LIMIT 1")
        if not oldest:
            return False
        shutil.rmtree(store.slide_folder(oldest[0].uuid), ignore_errors=True)
        store.query("UPDATE slides SET purged = 1 WHERE seq = ?", [oldest[0].seq])
    return True
