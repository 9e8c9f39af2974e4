"""All that `collect` derives from the collection. It is written anew each time."""

from collections.abc import Callable, Sequence
from pathlib import Path

from edge_app.atomic import write_whole
from edge_app.reports.register import REGISTER, register_csv
from edge_app.store.reviews import Review
from model_export.evaluation.page import write_page
from model_export.sites import agreement, drift
from model_export.sites.collection import Case, by_site, site_folder
from model_export.sites.training_set import Line, copy_cells, write_labels

SITES = "sites"
AGREEMENT = "agreement.html"

_REVIEW_COLUMNS: dict[str, Callable[[Review], str]] = {
    "finding": lambda review: review.finding,
    "read_on": lambda review: "glass" if review.on_glass else "pictures",
    "reviewer": lambda review: review.reviewer,
    "reviewed_at": lambda review: review.reviewed_at.isoformat(timespec="seconds"),
    "note": lambda review: review.note,
}


def write_reports(collection: Path, cases: Sequence[Case]) -> dict[str, dict[str, object]]:
    """Returns each site's main figures."""
    write_whole(collection / REGISTER, _register(cases))
    reports = {}
    real: list[Line] = []
    for site, members in by_site(cases).items():
        folder = collection / SITES / site_folder(site)
        write_page(folder / AGREEMENT, f"Agreement at {site}", agreement.sections(members))
        lines = copy_cells(members, folder)
        write_labels(folder, lines)
        real += [] if members[0].record.synthetic else lines
        reports[site] = {
            "slides": len(members),
            "reviewed": sum(bool(case.reviews) for case in members),
            "overturned": len(agreement.overturned(members)),
            **agreement.figures(members),
            "drift": " ".join(drift.changes(members)) or "none found",
            "labelled cells": len(lines),
            "report": folder / AGREEMENT,
        }
    write_labels(collection, real)
    return reports


def _register(cases: Sequence[Case]) -> bytes:
    reviews = {case.record.uuid: case.review for case in cases if case.review}
    columns = {
        name: {uuid: text(review) for uuid, review in reviews.items()}
        for name, text in _REVIEW_COLUMNS.items()
    }
    return register_csv([case.record for case in cases], columns)
