"""All that `collect` derives from the collection. It is written anew each time."""

from collections.abc import Sequence
from pathlib import Path

from edge_app.atomic import write_whole
from edge_app.cases.worklist import entry_for
from edge_app.reports.register import REGISTER, register_csv
from edge_app.stick.histories import cases_in
from model_export.evaluation.page import write_page
from model_export.sites import agreement, drift
from model_export.sites.collection import Case, by_site, site_folder
from model_export.sites.training_set import Line, copy_cells, write_labels

SITES = "sites"
AGREEMENT = "agreement.html"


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
    entries = filter(None, map(entry_for, cases_in((case.scan for case in cases), [])))
    found = {scan.slide.uuid: (scan, entry) for entry in entries for scan in entry.case.scans}
    return register_csv(found[case.record.uuid] for case in cases)
