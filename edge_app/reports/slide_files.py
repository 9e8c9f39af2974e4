"""What one stored slide looks like to the outside."""

from edge_app.reports.fhir import FHIR, fhir_bundle
from edge_app.reports.report import report_page
from edge_app.reports.results import picture_files, result_files
from edge_app.slide.result import SlideResult
from edge_app.store.slides import RECORD, SlideRecord

_EARLIER_REVIEW = "An earlier scan of this slide needs review, and this scan does not undo that."


def slide_report(slide: SlideRecord, result: SlideResult) -> str:
    return report_page(result, slide.code, _facts(slide), _warning(slide))


def record_files(slide: SlideRecord) -> dict[str, bytes]:
    """The files that need only the database."""
    return {RECORD: slide.as_file(), FHIR: fhir_bundle(slide)}


def drawn_files(slide: SlideRecord, result: SlideResult) -> dict[str, bytes]:
    return result_files(result, slide.code, _facts(slide), _warning(slide)) | picture_files(result)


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
