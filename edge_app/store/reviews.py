"""The reviews that a device has received, kept beside its own results."""

from edge_app.errors import InputError
from edge_app.store.database import Store
from edge_app.store.review_file import Review
from edge_app.store.slides import SlideRecord


def add(store: Store, slide: SlideRecord, review: Review) -> bool:
    """False if the review was here already. `worklist.file_review` is the way in."""
    if review.result_sha256 != slide.result_sha256:
        raise InputError(f"the review of slide {slide.uuid} saw another result than this device's")
    return bool(
        store.query(
            "INSERT OR IGNORE INTO reviews (identity, slide, review) VALUES (?, ?, ?) RETURNING 1",
            [review.identity, slide.uuid, review.model_dump_json()],
        )
    )


def of_slide(store: Store, uuid: str) -> list[Review]:
    return _select(store, "WHERE slide = ?", uuid)


def everything(store: Store) -> list[Review]:
    return _select(store, "")


def _select(store: Store, clause: str, *parameters: str) -> list[Review]:
    rows = store.query(f"SELECT review FROM reviews {clause} ORDER BY number", parameters)
    return [Review.model_validate_json(row["review"]) for row in rows]
