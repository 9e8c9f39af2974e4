"""Reviews on a stick: those that reviewers left on it, and those that devices acknowledge."""

from collections.abc import Iterable
from pathlib import Path

from edge_app.errors import InputError
from edge_app.store import reviews, slides, worklist
from edge_app.store.database import Store
from edge_app.store.identity import identity
from edge_app.store.review_file import Review, dump_reviews, read_reviews

REVIEWS = "reviews"
RECEIVED = "received"
_PER_FILE = 500  # keeps a file of the longest reviews under the size limit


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
                if not worklist.corrections(store, slide.uuid):  # a review does not name the code
                    slides.acknowledge(store, slide.uuid)
    return problems


def received_files(store: Store) -> dict[str, bytes]:
    """Every review that this device holds: the reviewer's acknowledgement, and `collect`'s copy."""
    held, device = reviews.everything(store), identity(store).device
    return {
        f"{RECEIVED}/{device}-{first // _PER_FILE}.json": dump_reviews(held[first:][:_PER_FILE])
        for first in range(0, len(held), _PER_FILE)
    }


def left_by_reviewers(root: Path) -> list[Path]:
    """In `reviews`, or dropped beside it or at the top of the stick; Notepad may add `.txt`."""
    strays = (path for folder in (root, root.parent) for path in folder.glob("*"))
    named = (path for path in strays if path.name.lower().startswith("review"))
    return sorted(
        path
        for path in (*root.glob(f"{REVIEWS}/**/[!.]*"), *named)
        if path.name.lower().endswith((".json", ".json.txt")) and path.is_file()
    )


def left_by_devices(root: Path) -> list[Path]:
    return sorted(root.glob(f"{RECEIVED}/[!.]*.json"))


def read_all(files: Iterable[Path]) -> tuple[list[Review], list[str]]:
    """The reviews in the files that can be read, and a line for each of the others."""
    found, problems = [], []
    for file in files:
        try:
            found += read_reviews(file)
        except (InputError, OSError) as error:
            problems.append(str(error))
    return found, problems
