"""Each device's history on a stick: for the laboratory, for reviewers, and for its replacement."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from edge_app.cases.case import Case, folded, gather
from edge_app.cases.scan import Scan
from edge_app.stick.layout import read_text, unreadable
from edge_app.store.history import Event
from edge_app.store.reviews import Review
from edge_app.store.slides import SlideRecord

HISTORY = "history"
_PER_FILE = 5000  # events, and as many slides


class History(BaseModel):
    format: Literal[1] = 1
    devices: list[Annotated[str, Field(pattern="^[0-9]{12}$")]] = Field(min_length=1)
    """The one that wrote it comes last, after those whose backups it was restored from."""
    events: list[Event]
    slides: list[SlideRecord] = []
    """Also those whose pictures are not on this stick: a replacement must miss no woman."""


def history_files(
    devices: list[str], events: Sequence[Event], slides: Sequence[SlideRecord] = ()
) -> dict[str, bytes]:
    """By relative path. There is always one, as it also says whose slides are whose."""
    cuts = (slice(i, i + _PER_FILE) for i in range(0, max(len(events), len(slides), 1), _PER_FILE))
    parts = (History(devices=devices, events=[*events[cut]], slides=[*slides[cut]]) for cut in cuts)
    return {
        f"{HISTORY}/{devices[-1]}-{number}.json": part.model_dump_json().encode()
        for number, part in enumerate(parts)
    }


def read_histories(root: Path) -> tuple[list[History], list[str]]:
    """Those that can be read, and a line for each of the others."""
    found, problems = [], []
    for path in sorted(root.glob(f"{HISTORY}/[!.]*.json")):
        try:
            found.append(History.model_validate_json(read_text(path)))
        except (OSError, ValueError):
            problems.append(unreadable(path))
    return found, problems


def cases_in(
    records: Iterable[SlideRecord], reviews: Iterable[Review], histories: Sequence[History]
) -> list[Case]:
    """One code on two devices may be two women, unless one took over the other's slides.

    A replacement does so from a backup, and another board from the card that is moved into it.
    """
    scans = _scans([*(r for part in histories for r in part.slides), *records], reviews)
    first_of = {device: part.devices[0] for part in histories for device in part.devices}
    listed = [(first_of[part.devices[0]], slide) for part in histories for slide in part.slides]
    origins = {  # the oldest scan of a code comes last, and stays
        (first, folded(slide.code)): first_of.get(slide.device, slide.device)
        for first, slide in sorted(listed, key=lambda pair: -pair[1].seq)
    }

    def home_of(device: str, code: str) -> str:
        first = first_of.get(device, device)
        return origins.get((first, folded(code)), first)

    own_scans, own_events, home = defaultdict(list), defaultdict(list), {}
    for scan in sorted(scans, key=lambda scan: scan.slide.seq):
        home[scan.slide.uuid] = home_of(scan.slide.device, scan.slide.code)
        own_scans[home[scan.slide.uuid]].append(scan)
    for part in histories:
        for event in part.events:
            slide = next(iter(event.slides), "")
            own_events[home.get(slide) or home_of(part.devices[0], event.code)].append(event)
    return [case for first in own_scans for case in gather(own_scans[first], own_events[first])]


def _scans(records: Iterable[SlideRecord], reviews: Iterable[Review]) -> list[Scan]:
    """Each slide once, under its latest code, with the reviews that saw its result."""
    latest = {record.uuid: record for record in sorted(records, key=lambda r: r.code_revision)}
    said: dict[tuple[str, str | None], dict[str, Review]] = defaultdict(dict)
    for review in reviews:
        said[review.slide, review.result_sha256][review.identity] = review
    return [Scan(r, tuple(said[r.uuid, r.result_sha256].values())) for r in latest.values()]
