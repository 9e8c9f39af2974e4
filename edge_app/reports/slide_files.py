"""What one stored slide looks like to the outside."""

import json
from collections.abc import Mapping

from edge_app.cases.scan import Scan
from edge_app.cases.worklist import Entry
from edge_app.reports.case_facts import case_facts, case_lines
from edge_app.reports.fhir import FHIR, fhir_bundle
from edge_app.reports.report import report_page
from edge_app.reports.results import REPORT, picture_files, result_files
from edge_app.slide.result import SlideResult
from edge_app.store.files import sha256
from edge_app.store.slides import SlideRecord

CASE = "case.json"
_EARLIER_REVIEW = "An earlier scan of this slide needs review, and this scan does not undo that."


def slide_report(scan: Scan, entry: Entry, result: SlideResult) -> str:
    slide = scan.slide
    return report_page(result, slide.code, _facts(slide), _warning(slide), case_lines(scan, entry))


def case_files(scan: Scan, entry: Entry, result: SlideResult | None = None) -> dict[str, bytes]:
    """The files that change as the case goes on. The report needs the result."""
    report = {REPORT: slide_report(scan, entry, result).encode()} if result else {}
    return {FHIR: fhir_bundle(scan, entry), **report, CASE: _case_json(scan, entry)}


def is_current(checksums: Mapping[str, str], scan: Scan, entry: Entry) -> bool:
    """Whether a folder with these checksums has the `case_files` of today."""
    return checksums.get(CASE) == sha256(_case_json(scan, entry))


def drawn_files(scan: Scan, entry: Entry, result: SlideResult) -> dict[str, bytes]:
    """The report, the tables and the pictures."""
    slide, final = scan.slide, case_lines(scan, entry)
    pages = result_files(result, slide.code, _facts(slide), _warning(slide), final)
    return pages | picture_files(result)


def _case_json(scan: Scan, entry: Entry) -> bytes:
    facts = {"format": 1, "code": scan.slide.code} | case_facts(scan, entry)
    return json.dumps(facts, ensure_ascii=False, indent=1).encode() + b"\n"


def _facts(slide: SlideRecord) -> dict[str, str]:
    doubt = "" if slide.clock_trusted else " (the clock was not set, so this may be wrong)"
    facts = {
        "Site": slide.site,
        "Started": f"{slide.started_at:%Y-%m-%d %H:%M} UTC{doubt}",
        "Device": f"{slide.device}, slide number {slide.seq}",
        "Calibration": slide.calibration,
        "UUID": slide.uuid,
    }
    return {name: value for name, value in facts.items() if value}


def _warning(slide: SlideRecord) -> str:
    return _EARLIER_REVIEW if slide.earlier_review else ""
