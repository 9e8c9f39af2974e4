"""The page on which a cytologist reviews slides: a stick's index, and the device's `/review/`.

A page opened from `file://` may not fetch data, but it may load scripts. So each slide's gallery
is a script beside its pictures.
"""

import json
import secrets
from collections.abc import Iterable, Mapping, Sequence
from uuid import UUID

from edge_app.cases.scan import GRAVITY, Scan, marked_for_glass
from edge_app.cases.worklist import Entry
from edge_app.field import CLASSES
from edge_app.pages.rendering import STATIC, render
from edge_app.reports.review_file import COLUMNS, FORMAT
from edge_app.reports.viewer import rows_data, scan_data, viewer_files
from edge_app.slide.result import SlideResult
from edge_app.stick.reviews import README, REVIEWS
from edge_app.store.reviews import ABNORMAL, FINDINGS, Review
from edge_app.store.slides import SlideRecord

SCRIPT = "gallery.js"
_SCRIPTS = ("drafts.js", "gallery.js", "scan_pane.js", "result.js", "review.js")
_STYLES = ("base.css", "review.css")
_OF_ADEQUACY = ("squamous_cells", "area_mm2")
_OPINIONS = ("outcome", "priority", "reasons", "earlier_review", "glass", "step", *_OF_ADEQUACY)

Listed = tuple[Scan, Entry]
"""A scan, and the case that it belongs to."""


def index_files(
    listed: Sequence[Listed], language: str, readable: Iterable[Review], refused: Sequence[str]
) -> dict[str, bytes]:
    """For the top of a stick, by relative path. The last two are about its review files."""
    stick = {
        "visit": secrets.token_hex(4),
        "reviews": [review.name for review in readable],
        "refused": refused,
    }
    return {
        "index.html": index_page(listed, language, stick).encode(),
        "blinded.html": index_page(listed, language, stick, blinded=True).encode(),
        f"{REVIEWS}/{README}": render("reviews_folder.txt", language).encode(),
        **{f"static/{name}": (STATIC / name).read_bytes() for name in (*_STYLES, *_SCRIPTS)},
        **{f"static/{name}": content for name, content in viewer_files().items()},
    }


def index_page(
    listed: Iterable[Listed],
    language: str,
    stick: Mapping[str, object] | None = None,
    blinded: bool = False,
) -> str:
    """Without `stick`, as the device serves it. Blinded, not even the order tells of the model."""
    in_order = sorted(listed, key=_by_lot if blinded else _urgency)
    withheld = dict.fromkeys(_OPINIONS if blinded else ())
    return render(
        "review.html",
        language,
        slides=[page_entry(*pair) | withheld for pair in in_order],
        blinded=blinded,
        labels=CLASSES,
        abnormal=ABNORMAL,
        findings=FINDINGS,
        gravity=GRAVITY,
        scripts=("leaflet.js", "viewer.js", "close_ups.js", *_SCRIPTS),
        styles=("leaflet.css", "viewer.css", *_STYLES),
        file={"columns": COLUMNS, "format": FORMAT, "most": {"cells": 1000, "marks": 200}},
        stick=stick,
    )


def page_entry(scan: Scan, entry: Entry) -> dict[str, object]:
    shown = {"uuid", "code", "site", "preparation", "outcome", "priority", "reasons", "synthetic"}
    shown |= {"started_at", "squamous_cells", "area_mm2", "earlier_review", "result_sha256"}
    return scan.slide.model_dump(mode="json", include=shown | {"device", "seq"}) | {
        "glass": marked_for_glass(scan.slide) and not any(r.on_glass for r in scan.standing),
        "age": entry.case.age,
        "hpv": entry.case.hpv,
        "step": entry.step,
        "reviews": [_review(review, scan) for review in scan.reviews],
    }


def slide_files(slide: SlideRecord, result: SlideResult) -> dict[str, bytes]:
    gallery = {"rows": rows_data(result), "fields": result.random_fields, "scan": scan_data(result)}
    return {SCRIPT: f"galleryLoaded({json.dumps([slide.uuid, gallery])});\n".encode()}


def _urgency(listed: Listed) -> tuple[float, ...]:
    """What still waits comes first, then where reviewers differ; of each, the highest risk."""
    scan, entry = listed
    waits, risk = scan in entry.to_review, scan.slide.risk or 0
    return not waits, not scan.reviewers_differ, bool(scan.standing), -risk


def _by_lot(listed: Listed) -> tuple[float, ...]:
    return (UUID(listed[0].slide.uuid).int,)


def _review(review: Review, scan: Scan) -> dict[str, object]:
    stands = review in scan.standing
    unneeded = {"slide", "result_sha256"} | (set() if stands else {"cells", "marks"})
    return review.model_dump(mode="json", exclude=unneeded) | {
        "id": review.name,
        "stands": stands,
        "withdrawn": review in scan.withdrawn,
    }
