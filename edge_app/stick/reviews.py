"""Reviews on a stick: those that reviewers left on it, and those that devices acknowledge."""

from collections.abc import Sequence
from pathlib import Path

from edge_app.cases import worklist
from edge_app.errors import InputError
from edge_app.reports.review_file import ROWS_PER_FILE, dump_reviews, read_all
from edge_app.store import slides
from edge_app.store.database import Store
from edge_app.store.reviews import Review

REVIEWS = "reviews"
RECEIVED = "received"
README = "README.txt"
# A workbook cannot be read, but whoever saved one must be told so.
_SUFFIXES = {".csv", ".txt", ".tsv", ".xlsx", ".xls", ".ods"}


def take_reviews(store: Store, root: Path) -> list[str]:
    """Stores the reviews of this device's slides, each a receipt. Returns a line per problem."""
    found, problems = read_all(left_by_reviewers(root))
    with store.transaction():
        for review in found:
            if slide := slides.find(store, review.slide):  # others' slides share the stick
                try:
                    worklist.file_review(store, slide, review)
                except InputError as error:
                    problems.append(str(error))
                    continue
                if not slide.code_revision:  # a review does not show that the new code arrived
                    slides.acknowledge(store, slide.uuid)
    return problems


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
