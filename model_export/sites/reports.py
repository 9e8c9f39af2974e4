"""All that `collect` derives from the collection. It is written anew each time."""

from collections.abc import Sequence
from pathlib import Path

from model_export.evaluation.page import write_page
from model_export.sites import agreement, drift
from model_export.sites.collection import Case, by_site, site_folder
from model_export.sites.training_set import Line, copy_cells, write_labels

SITES = "sites"
AGREEMENT = "agreement.html"


def write_reports(collection: Path, cases: Sequence[Case]) -> dict[str, dict[str, object]]:
    """Returns each site's main figures."""
    reports = {}
    real: list[Line] = []
    for site, every in by_site(cases).items():
        folder = collection / SITES / site_folder(site)
        members = [case for case in every if not case.scan.is_superseded]
        write_page(folder / AGREEMENT, f"Agreement at {site}", agreement.sections(members))
        lines = copy_cells(every, folder)
        write_labels(folder, lines)
        real += [] if every[0].record.synthetic else lines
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
