"""A slide's result as an HL7 FHIR R4 bundle. It names a specimen and never a patient."""

import base64
import json
from collections.abc import Iterable, Mapping
from typing import Any
from uuid import UUID, uuid5

from edge_app.cases.scan import Scan
from edge_app.cases.worklist import Entry
from edge_app.pages.rendering import render
from edge_app.reports.case_facts import case_facts, case_lines
from edge_app.slide.result import NOTICE
from edge_app.store.history import Histology
from edge_app.store.slides import SlideRecord

FHIR = "fhir.json"

_CERVICAL_CYTOLOGY = {
    "system": "http://loinc.org",
    "code": "10524-7",
    "display": "Microscopic observation [Identifier] in Cervix by Cyto stain",
}
_CYTOPATHOLOGY = {"system": "http://terminology.hl7.org/CodeSystem/v2-0074", "code": "CP"}
_CONCLUSIONS = {
    "review": "Needs review by a cytologist",
    "no_suspicious_cells": "No suspicious cells found",
    "inadequate": "Inadequate, no result",
}


def fhir_bundle(scan: Scan, entry: Entry) -> bytes:
    """It is final once a cytologist has given a result for this scan."""
    slide, lines = (
        scan.slide,
        case_lines(scan, entry) | {"Automated triage": _conclusion(scan.slide)},
    )
    status = "final" if scan.result else "preliminary"
    triage = _triage(slide) | {"status": status, "specimen": _reference(slide, "Specimen")}
    observations = {"Observation": triage} | _case_observations(case_facts(scan, entry))
    sheet = render("result_sheet.html", "en", code=slide.code, lines=lines).encode()
    resources = {
        "DiagnosticReport": _report(scan, lines, observations) | {"status": status},
        "Specimen": {
            "accessionIdentifier": {"value": slide.code},
            "type": {"text": f"Cervical cytology slide, {slide.preparation}"},
        },
        **observations,
        "Device": {
            "identifier": [{"value": slide.device}],
            "deviceName": [{"name": "papscreen", "type": "model-name"}],
            "version": [{"value": slide.bundle}],
        },
        "Binary": {"contentType": "text/html", "data": base64.b64encode(sheet).decode()},
    }
    entries = [
        {"fullUrl": _url(slide, name), "resource": {"resourceType": name.split()[0], **content}}
        for name, content in resources.items()
    ]
    bundle = {"resourceType": "Bundle", "id": slide.uuid, "type": "collection", "entry": entries}
    return json.dumps(bundle, ensure_ascii=False, indent=1).encode() + b"\n"


def _report(scan: Scan, lines: Mapping[str, str], results: Iterable[str]) -> dict[str, Any]:
    slide = scan.slide
    report: dict[str, Any] = {
        "identifier": [{"system": "urn:ietf:rfc:3986", "value": f"urn:uuid:{slide.uuid}"}],
        "category": [{"coding": [_CYTOPATHOLOGY]}],
        "code": {"coding": [_CERVICAL_CYTOLOGY]},
        "specimen": [_reference(slide, "Specimen")],
        "result": [_reference(slide, name) for name in results],
        "conclusion": " ".join(f"{name}: {text.rstrip('.')}." for name, text in lines.items()),
        # Inside the bundle: a receiver would look for a file's name on its own server.
        "presentedForm": [{"contentType": "text/html", "url": _url(slide, "Binary")}],
    }
    if scan.result:
        report["resultsInterpreter"] = [{"display": scan.result.reviewer}]
        report["conclusionCode"] = [{"text": scan.result.finding}]
    if slide.clock_trusted:  # a wrong date in a health record does more harm than none
        report["effectiveDateTime"] = slide.started_at.isoformat()
    return report


def _triage(slide: SlideRecord) -> dict[str, Any]:
    area = {"value": round(slide.area_mm2, 1), "system": "http://unitsofmeasure.org", "code": "mm2"}
    return {
        "code": {"text": "Automated triage outcome"},
        "valueString": slide.outcome,
        "device": _reference(slide, "Device"),
        "component": [
            {"code": {"text": "Distinct squamous cells"}, "valueInteger": slide.squamous_cells},
            {"code": {"text": "Area examined"}, "valueQuantity": area},
        ],
    }


def _case_observations(facts: Mapping[str, str]) -> dict[str, dict[str, Any]]:
    codes = {
        "final_result": {"coding": [_CERVICAL_CYTOLOGY]},
        "hpv": {"text": "HPV test"},
        "histology": {"text": "Histology at colposcopy"},
    }
    return {
        f"Observation {name}": {
            "status": "final",
            "code": code,
            "valueCodeableConcept": {"text": facts[name]},
        }
        for name, code in codes.items()
        if facts[name] not in ("", Histology.AWAITED)
    }


def _reference(slide: SlideRecord, name: str) -> dict[str, str]:
    return {"reference": _url(slide, name)}


def _conclusion(slide: SlideRecord) -> str:
    sentences = [
        slide.synthetic and "A synthetic slide, from no patient",
        _CONCLUSIONS[str(slide.outcome)],
        slide.priority and f"Priority: {slide.priority}",
        slide.reasons and f"Reasons: {', '.join(slide.reasons).replace('_', ' ')}",
        slide.earlier_review and "An earlier scan of this slide needs review, and that stands",
    ]
    return " ".join([*(f"{sentence}." for sentence in sentences if sentence), NOTICE])


def _url(slide: SlideRecord, name: str) -> str:
    """The same at every export, so that a receiver can tell a repeat."""
    return uuid5(UUID(slide.uuid), name).urn
