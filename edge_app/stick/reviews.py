"""Reviews on a stick: those that reviewers left on it, and those that devices acknowledge."""

from collections.abc import Sequence
from pathlib import Path

from edge_app.cases import worklist
from edge_app.cases.actions import file_review
from edge_app.errors import InputError
from edge_app.reports.review_file import ROWS_PER_FILE, dump_reviews, read_all
from edge_app.stick.visit import Visit
from edge_app.store import reviews, slides
from edge_app.store.database import Store
from edge_app.store.identity import identity
from edge_app.store.reviews import Review

REVIEWS = "reviews"
RECEIVED = "received"
README = "README.txt"
# A workbook cannot be read, but whoever saved one must be told so.
_SUFFIXES = {".csv", ".txt", ".tsv", ".xlsx", ".xls", ".ods"}


def take_reviews(store: Store, root: Path, visit: Visit) -> list[str]:
    """Stores the reviews of this device's slides. Returns a line for each problem.

    Those that a device left count too: this one may have been restored from an older backup.
    """
    own = identity(store).device
    found, problems = read_all(left_by_reviewers(root))
    passed_on = read_all(file for file in left_by_devices(root) if not file.name.startswith(own))
    held = reviews.identities(store)
    for review in (*passed_on[0], *found):
        if review.identity not in held and (slide := slides.find(store, review.slide)):
            try:
                visit.reviews += file_review(store, slide, review)
            except InputError as error:
                problems.append(str(error))
    worklist.refresh(store)
    _acknowledge(store, found)
    return problems + passed_on[1]


def _acknowledge(store: Store, found: Sequence[Review]) -> None:
    """A review is a receipt, unless it leaves the slide open or cannot show a corrected code."""
    seen = {(review.slide, review.result_sha256) for review in found}
    with store.transaction():
        for slide in slides.unacknowledged(store):
            if (slide.uuid, slide.result_sha256) in seen and not (
                slide.wanted or slide.code_revision
            ):
                slides.acknowledge(store, slide.uuid)


def received_files(held: Sequence[Review], holder: str) -> dict[str, bytes]:
    """The reviewer's acknowledgement, and a copy for `collect`, by relative path."""
    return {
        f"{RECEIVED}/{holder}-{number}.csv": dump_reviews(held[first : first + ROWS_PER_FILE])
        for number, first in enumerate(range(0, len(held), ROWS_PER_FILE))
    }


def left_by_reviewers(root: Path) -> list[Path]:
    """In `reviews`, or dropped beside it or at the top of the stick."""
    strays = (path for folder in (root, root.parent) for path in folder.glob("*"))
    named = (path for path in strays if path.name.lower().startswith("review"))
    return sorted(
        path
        for path in (*root.glob(f"{REVIEWS}/**/[!.~]*"), *named)
        if path.suffix.lower() in _SUFFIXES and path.name != README and path.is_file()
    )


def left_by_devices(root: Path) -> list[Path]:
    return sorted(root.glob(f"{RECEIVED}/[!.~]*.csv"))
