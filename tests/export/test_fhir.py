import pytest
from fhir.resources.R4B.bundle import Bundle

from edge_app.cases import worklist
from edge_app.reports.fhir import fhir_bundle
from edge_app.store import clock
from tests.clinic import CLEAR, Clinic


@pytest.fixture
def clinic(tmp_path):
    return Clinic(tmp_path)


def read(clinic, slide):
    """The report, and every resource by its address."""
    bundle = Bundle.model_validate_json(
        fhir_bundle(*worklist.scan_and_entry(clinic.store, slide.uuid))
    )
    return bundle.entry[0].resource, {entry.fullUrl: entry.resource for entry in bundle.entry}


@pytest.mark.parametrize("outcome", ["review", CLEAR, "inadequate"])
def test_unread_slide_is_a_valid_preliminary_report_whose_references_resolve(clinic, outcome):
    clock.confirm(clinic.store)
    report, by_url = read(clinic, slide := clinic.screen("<b> Ñandú 7", outcome))
    assert (report.status, report.effectiveDateTime) == ("preliminary", slide.started_at)
    assert [(c.system, c.code) for c in report.code.coding] == [("http://loinc.org", "10524-7")]
    assert by_url[report.specimen[0].reference].accessionIdentifier.value == slide.code
    assert by_url[report.result[0].reference].valueString == outcome
    assert "&lt;b&gt; Ñandú 7" in by_url[report.presentedForm[0].url].data.decode()


@pytest.mark.parametrize(
    ("outcome", "finding", "status"),
    [
        ("review", "AIS", "final"),
        ("review", "NILM", "final"),
        ("review", "unsatisfactory", "final"),
        ("review", "needs-glass", "preliminary"),
        (CLEAR, "NILM", "preliminary"),  # it is still to be read on the glass
    ],
)
def test_report_is_final_once_a_cytologist_has_settled_it(clinic, outcome, finding, status):
    clinic.review(slide := clinic.screen("K-1", outcome), finding)
    clinic.type_in(slide, "hpv", "other")
    report, by_url = read(clinic, slide)
    values = [by_url[result.reference].valueCodeableConcept.text for result in report.result[1:]]
    assert (report.status, values) == (status, [finding] * (status == "final") + ["other"])


def test_doubtful_date_is_left_out_and_another_scans_finding_is_told(clinic, monkeypatch):
    monkeypatch.setattr(clock, "is_trusted", lambda store: False)
    clinic.review(clinic.screen("K-1"), "HSIL")
    clinic.review(second := clinic.screen("K-1", CLEAR), on_glass=True)
    report, _ = read(clinic, second)
    assert report.effectiveDateTime is None
    assert "Another scan of this code: HSIL. Next step: Recall" in report.conclusion
