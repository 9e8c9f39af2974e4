"""A slide's result as an HL7 FHIR R4 bundle. It names a specimen and never a patient."""

import json
from typing import Any
from uuid import UUID, uuid5

from edge_app.slide.result import NOTICE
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


def fhir_bundle(slide: SlideRecord) -> bytes:
    resources = {
        "DiagnosticReport": _report(slide),
        "Specimen": {
            "accessionIdentifier": {"value": slide.code},
            "type": {"text": f"Cervical cytology slide, {slide.preparation}"},
        },
        "Observation": _observation(slide),
        "Device": {
            "identifier": [{"value": slide.device}],
            "deviceName": [{"name": "papscreen", "type": "model-name"}],
            "version": [{"value": slide.bundle}],
        },
    }
    entries = [
        {"fullUrl": _url(slide, kind), "resource": {"resourceType": kind, **content}}
        for kind, content in resources.items()
    ]
    bundle = {"resourceType": "Bundle", "id": slide.uuid, "type": "collection", "entry": entries}
    return json.dumps(bundle, ensure_ascii=False, indent=1).encode() + b"\n"


def _report(slide: SlideRecord) -> dict[str, Any]:
    report = {
        "identifier": [{"system": "urn:ietf:rfc:3986", "value": f"urn:uuid:{slide.uuid}"}],
        "status": "preliminary",
        "category": [{"coding": [_CYTOPATHOLOGY]}],
        "code": {"coding": [_CERVICAL_CYTOLOGY]},
        "specimen": [{"reference": _url(slide, "Specimen")}],
        "result": [{"reference": _url(slide, "Observation")}],
        "conclusion": _conclusion(slide),
        "presentedForm": [{"contentType": "text/html", "url": "report.html"}],
    }
    # A wrong date in a health record does more harm than none.
    dated = {"effectiveDateTime": slide.started_at.isoformat()} if slide.clock_trusted else {}
    return report | dated


def _observation(slide: SlideRecord) -> dict[str, Any]:
    area = {"value": round(slide.area_mm2, 1), "system": "http://unitsofmeasure.org", "code": "mm2"}
    return {
        "status": "preliminary",
        "code": {"text": "Automated triage outcome"},
        "valueString": slide.outcome,
        "specimen": {"reference": _url(slide, "Specimen")},
        "device": {"reference": _url(slide, "Device")},
        "component": [
            {"code": {"text": "Distinct squamous cells"}, "valueInteger": slide.squamous_cells},
            {"code": {"text": "Area examined"}, "valueQuantity": area},
        ],
    }


def _conclusion(slide: SlideRecord) -> str:
    sentences = [
        slide.synthetic and "A synthetic slide, from no patient",
        _CONCLUSIONS[str(slide.outcome)],
        slide.priority and f"Priority: {slide.priority} grade",
        slide.reasons and f"Reasons: {', '.join(slide.reasons).replace('_', ' ')}",
        slide.earlier_review and "An earlier scan of this slide needs review, and that stands",
    ]
    return " ".join([*(f"{sentence}." for sentence in sentences if sentence), NOTICE])


def _url(slide: SlideRecord, kind: str) -> str:
    """The same at every export, so that a receiver can tell a repeat."""
    return uuid5(UUID(slide.uuid), kind).urn
