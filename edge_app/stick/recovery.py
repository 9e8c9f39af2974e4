"""After a restore, takes from each stick what the old device did after its backup was made."""

from pathlib import Path

from edge_app.cases import worklist
from edge_app.messages import _
from edge_app.reports.review_file import read_all
from edge_app.stick import layout as stick
from edge_app.stick.histories import read_histories
from edge_app.stick.reviews import left_by_devices
from edge_app.stick.visit import Visit
from edge_app.store import files, history, slides
from edge_app.store.database import Store
from edge_app.store.history import Kind
from edge_app.store.identity import lineage
from edge_app.store.reviews import ABNORMAL
from edge_app.store.slides import RESULT, SlideRecord


def take_back(store: Store, root: Path, visit: Visit) -> list[str]:
    """Slides, corrected codes and the history; `take_reviews` does the rest. Returns problems."""
    *predecessors, own = lineage(store)
    if not predecessors:
        return []
    histories, problems = read_histories(root)
    ours = [part for part in histories if not set(part.devices).isdisjoint(predecessors)]
    family = {*predecessors, *(device for part in ours for device in part.devices)} - {own}
    earlier, copies = [part for part in ours if part.devices[-1] != own], stick.read_stick(root)
    records = [*copies, *(record for part in earlier for record in part.slides)]
    new = set()
    for record in sorted(records, key=lambda record: record.seq):
        with store.transaction():  # one at a time, so that screening never waits long
            if held := slides.find(store, record.uuid):
                _take_code(store, held, record)
            elif record.device in family and record.outcome:
                slides.set_purged(store, slides.adopt(store, record).uuid, True)
                new.add(record.uuid)
    history.add(store, (event for part in earlier for event in part.events))
    visit.recovered += len(new)
    for copy in copies:
        _take_pictures(store, copy.uuid, stick.slide_folder(root, copy.uuid), copy.uuid in new)
    # A stick of release 0.1.0 has no history, and tells of absent slides only by their reviews.
    said = read_all(file for file in left_by_devices(root) if file.name[:12] in family)[0]
    abnormal = {review.slide for review in said if review.finding in ABNORMAL}
    if missing := sum(not slides.find(store, uuid) for uuid in abnormal):
        text = _(
            "abnormal slides that are neither on this stick nor in the backup: %(count)s. "
            "Plug in the other sticks, or ask the laboratory",
            count=missing,
        )
        problems.append(text)
    return problems


def _take_pictures(store: Store, uuid: str, folder: Path, is_new: bool) -> None:
    """Not those that were deleted to make room, unless a reviewer still needs them."""
    slide = slides.find(store, uuid)
    if not (slide and slide.purged):
        return
    scan, entry = worklist.scan_and_entry(store, uuid)
    if (is_new or scan in entry.to_review) and slides.has_result(folder, slide):
        files.copy(folder / RESULT, store.slide_folder(uuid) / RESULT)
        slides.seal(store, slide)
        slides.set_purged(store, uuid, False)


def _take_code(store: Store, held: SlideRecord, record: SlideRecord) -> None:
    """A correction that was made since the restore is newer than any on the stick."""
    if record.code_revision < held.code_revision or not held.outcome:
        return
    if (record.code_revision, record.code) == (held.code_revision, held.code):
        return
    events = history.near(store, held.code)
    corrections = (e for e in events if e.kind is Kind.CODE and e.slides == (held.uuid,))
    if any(history.is_since_restore(store, event) for event in corrections):
        slides.change_code(store, held, held.code, record.code_revision + 1)
    elif record.code_revision > held.code_revision:
        slides.change_code(store, held, record.code, record.code_revision)
