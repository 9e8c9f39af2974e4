"""The top of a stick: the review page, the register, and the device's reviews and history."""

from collections.abc import Sequence
from pathlib import Path

from edge_app.cases.case import load
from edge_app.cases.worklist import by_uuid
from edge_app.reports.register import REGISTER, register_csv
from edge_app.reports.review_file import read_all
from edge_app.stick import review_page
from edge_app.stick.histories import cases_in, history_files, read_histories
from edge_app.stick.review_page import Listed
from edge_app.stick.reviews import left_by_devices, left_by_reviewers, received_files
from edge_app.store import history, reviews, slides
from edge_app.store.database import Store
from edge_app.store.identity import identity, lineage
from edge_app.store.slides import SlideRecord


def overview_files(
    store: Store, root: Path, records: Sequence[SlideRecord], language: str
) -> dict[str, bytes]:
    """By relative path. `records` are the slides on the stick."""
    listed = [one for one in _listed(store, root, records) if not one[0].is_superseded]
    return {
        **review_page.index_files(listed, language, *read_all(left_by_reviewers(root))),
        REGISTER: register_csv(listed),
        **received_files(reviews.everything(store), identity(store).device),
        **history_files(lineage(store), history.everything(store), slides.finished(store)),
    }


def _listed(store: Store, root: Path, records: Sequence[SlideRecord]) -> list[Listed]:
    """Another device's slides are shown as that device left them."""
    own = {record.uuid: slides.find(store, record.uuid) for record in records}
    cases = [load(store, code) for code in {slide.code for slide in own.values() if slide}]
    if others := [record for record in records if not own[record.uuid]]:
        received = read_all(left_by_devices(root))[0]
        cases = cases_in(others, received, read_histories(root)[0]) + cases  # ours are newer
    found = by_uuid(cases)
    return [found[record.uuid] for record in records if record.uuid in found]
