"""The page on which a cytologist reviews slides: a stick's index, and the device's `/review/`.

A page opened from `file://` may not fetch data, but it may load scripts. So each slide's gallery
is a script beside its pictures.
"""

import json
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from edge_app.cases.follow_up import Step, deciding, latest, marked_for_glass, next_step
from edge_app.field import CLASSES
from edge_app.pages.rendering import STATIC, render
from edge_app.reports.review_file import COLUMNS, FORMAT, read_all
from edge_app.slide.result import Finding, SlideResult
from edge_app.stick import layout as stick
from edge_app.stick.reviews import README, REVIEWS, left_by_devices, received_files
from edge_app.store import reviews
from edge_app.store.database import Store
from edge_app.store.identity import identity
from edge_app.store.reviews import ABNORMAL, FINDINGS, Review
from edge_app.store.slides import SlideRecord

SCRIPT = "gallery.js"
_ASSETS = ("base.css", "review.css", "drafts.js", "gallery.js", "review.js")


def index_files(store: Store, root: Path, language: str) -> dict[str, bytes]:
    """For the top of a stick, by relative path."""
    held, device = reviews.everything(store), identity(store).device
    others = (file for file in left_by_devices(root) if not file.name.startswith(device))
    received = [*held, *read_all(others)[0]]
    page = index_page(stick.read_stick(root), received, language, on_device=False)
    return {
        "index.html": page.encode(),
        f"{REVIEWS}/{README}": render("reviews_folder.txt", language).encode(),
        **{f"static/{name}": (STATIC / name).read_bytes() for name in _ASSETS},
        **received_files(held, device),
    }


def index_page(
    slides: Iterable[SlideRecord], received: Iterable[Review], language: str, on_device: bool
) -> str:
    by_slide = defaultdict(list)
    for review in received:
        by_slide[review.slide].append(review)
    in_order = sorted(slides, key=lambda slide: _urgency(slide, by_slide[slide.uuid]))
    return render(
        "review.html",
        language,
        slides=[_entry(slide, by_slide[slide.uuid]) for slide in in_order],
        labels=CLASSES,
        abnormal=ABNORMAL,
        findings=FINDINGS,
        file={"columns": COLUMNS, "format": FORMAT},
        on_device=on_device,
    )


def slide_files(slide: SlideRecord, result: SlideResult) -> dict[str, bytes]:
    gallery = {
        "cells": [_cell(finding, result) for finding in (*result.gallery, *result.clusters)],
        "fields": result.random_fields,
    }
    return {SCRIPT: f"galleryLoaded({json.dumps([slide.uuid, gallery])});\n".encode()}


def _urgency(slide: SlideRecord, received: list[Review]) -> tuple[float, ...]:
    """What still waits comes first, and of that the highest risk."""
    step = next_step(slide, deciding(received))
    return (
        step not in (Step.REVIEW, Step.GLASS),
        bool(received),
        -(slide.risk or 0),
    )


def _entry(slide: SlideRecord, received: list[Review]) -> dict[str, object]:
    shown = {"uuid", "code", "site", "preparation", "outcome", "priority", "reasons", "synthetic"}
    shown |= {"started_at", "squamous_cells", "area_mm2", "earlier_review", "result_sha256"}
    return slide.model_dump(mode="json", include=shown) | {
        "glass": marked_for_glass(slide) and not any(review.on_glass for review in received),
        "received": [
            review.model_dump(mode="json", exclude={"slide", "result_sha256"})
            for review in latest(received)
        ],
    }


def _cell(finding: Finding, result: SlideResult) -> dict[str, object]:
    field = result.fields[finding.field]
    return finding.model_dump(include={"id", "field", "label", "score", "area_um2"}) | {
        "side_um": finding.side_px * result.um_per_px,
        "across": finding.x / field.width_px,
        "down": finding.y / field.height_px,
    }
