import io
import re
from datetime import timedelta

import pytest

from edge_app.store import clock, sticks
from tests.clinic import CLEAR, NOON


@pytest.fixture
def wait(monkeypatch):
    now = [NOON]
    monkeypatch.setattr(clock, "now", lambda: now[0])
    monkeypatch.setattr(clock, "is_trusted", lambda store: True)
    return lambda days: now.insert(0, now[0] + timedelta(days))


def send(operator, page, action, **form):
    """With the hidden fields that the page holds now."""
    hidden = re.findall('name="(step|shown_age|shown_hpv)" value="(.*?)"', operator.get(page).text)
    return operator.post(f"{page}/{action}", data=dict(hidden) | form, follow_redirects=True)


def test_a_recall_is_followed_on_her_page_until_she_is_treated(clinic, operator, wait):
    clinic.review(slide := clinic.screen("K-1"), "HSIL")
    clinic.screen("K-1", "inadequate")
    page = f"/slides/{slide.uuid}"
    assert "Some cells need a closer look" in operator.get(f"{page}/slip").text
    send(operator, page, "informed")
    wait(40)
    assert "Overdue" in operator.get("/slides").text
    visit = {"kind": "colposcopy", "day": "2026-04-01"}
    assert "Give the histology" in send(operator, page, "visit", **visit).text
    assert "Arrange her treatment" in send(operator, page, "visit", **visit, histology="CIN2").text
    for _ in range(2):  # a double tap
        send(operator, page, "visit", kind="treated", day="2026-04-10")
    assert "K-1" not in operator.get("/slides").text
    *_, colposcopy, treated = clinic.entry(slide).case.history
    assert (colposcopy.value, str(treated.day)) == ("CIN2", "2026-04-10")
    assert "Arrange her treatment" in send(operator, page, "undo", event=treated.id).text


def test_a_treated_woman_whose_code_is_corrected_is_not_recalled_again(clinic, operator):
    clinic.review(slide := clinic.screen("K-1"), "HSIL")
    page = f"/slides/{slide.uuid}"
    assert "Whom were" not in operator.get(page).text
    clinic.follow_up(slide, "treated")
    assert "Whom were" in operator.get(page).text
    send(operator, page, "code", code="K-7", by="T1", whose="this")
    assert "No slides here" in operator.get("/slides").text


def test_the_slip_of_a_woman_who_declined_treatment_does_not_deny_her_cancer(clinic, operator):
    clinic.review(slide := clinic.screen("K-1"), "SCC")
    clinic.follow_up(slide, "colposcopy", "cancer")
    clinic.follow_up(slide, "declined")
    slip = operator.get(f"/slides/{slide.uuid}/slip").text
    assert "needs treatment" in slip and "does not mean" not in slip


def test_a_glass_that_was_read_under_a_mistyped_code_is_questioned(clinic, operator):
    clinic.review(slide := clinic.screen("K-1", CLEAR), on_glass=True)
    assert "read under the code" not in operator.get(f"/slides/{slide.uuid}").text
    clinic.correct(slide, "K-7")
    assert "read under the code K-1" in operator.get(f"/slides/{slide.uuid}").text


def test_after_a_restore_the_steps_are_in_doubt_until_the_sticks_are_back(clinic, operator):
    pages = ("/slides", f"/slides/{clinic.screen('K-1').uuid}")
    sticks.enrol(clinic.store, "token")
    sticks.doubt_all(clinic.store)
    assert all("may be missing" in operator.get(page).text for page in pages)
    sticks.enrol(clinic.store, "token")
    assert not any("may be missing" in operator.get(page).text for page in pages)


def test_age_and_hpv_are_typed_and_the_slip_gives_the_date(clinic, operator, wait):
    clinic.review(slide := clinic.screen("K-1"))
    page = f"/slides/{slide.uuid}"
    assert send(operator, page, "details", age="1985", hpv="other").status_code == 409
    assert clinic.entry(slide).case.hpv is None
    send(operator, page, "details", age="41", hpv="other")
    slip = operator.get(f"{page}/slip").text
    assert "2027-03-04" in slip and "12 months after" in slip
    stale = {"age": "41", "shown_age": "41", "shown_hpv": "other"}
    clinic.type_in(slide, "hpv", "16/18")
    assert operator.post(f"{page}/details", data=stale | {"hpv": "negative"}).status_code == 409
    assert "you need a closer examination" in operator.get(f"{page}/slip").text


def test_an_imported_recall_has_a_page_before_it_has_a_slide(operator):
    def upload(text):
        return operator.post("/slides/import", data={"table": (io.BytesIO(text), "hpv.csv")}).text

    assert "hpv.csv, line 2" in upload(b"code,hpv\nK-1,positive")
    assert "too large" in upload(bytes(600_000))
    assert "New values: 1" in upload(b"code,hpv\nK-1,16")
    page = re.search('href="(/slides/[0-9a-f]{16})"', operator.get("/slides").text)[1]
    assert "come back to the clinic soon" in operator.get(f"{page}/slip").text
    assert "No slides here" in send(operator, page, "details", age="", hpv="").text


def test_figures_count_each_woman_once_in_the_month_of_her_first_scan(clinic, operator, wait):
    treated, lost, normal, scant, _ = (
        clinic.screen(f"K-{number}", outcome)
        for number, outcome in enumerate(["review", "review", CLEAR, "inadequate", "review"])
    )
    clinic.screen("K-9", synthetic=True)
    for slide, age in ((treated, "30"), (lost, "39"), (normal, "50"), (scant, "29")):
        clinic.type_in(slide, "age", age)
    for slide, finding, days in ((treated, "HSIL", 2), (lost, "LSIL", 4), (normal, "NILM", 4)):
        wait(days)
        clinic.review(slide, finding, on_glass=True)
    wait(30)
    clinic.screen("K-0", "inadequate")
    clinic.follow_up(treated, "treated")
    clinic.follow_up(lost, "lost")
    clinic.inform(normal)
    text = operator.get("/slides/figures.csv?month=2026-03").data.decode("utf-8-sig")
    assert text.replace('"', "").splitlines()[:7] == [
        "year,month,clinic,age_band,screened,awaiting_result,unsatisfactory,positive,informed,"
        "treated,lost,median_days_to_result",
        "2026,3,Hill Clinic,under 30,1,0,1,0,0,0,0,0.0",
        "2026,3,Hill Clinic,30-39,2,0,0,2,1,1,1,4.0",
        "2026,3,Hill Clinic,40-49,0,0,0,0,0,0,0,",
        "2026,3,Hill Clinic,50+,1,0,0,0,1,0,0,10.0",
        "2026,3,Hill Clinic,unknown,1,1,0,0,0,0,0,",
        "2026,3,Hill Clinic,all,5,1,1,2,2,1,1,4.0",
    ]
    assert "Hill Clinic,all,0," in operator.get("/slides/figures.csv").text.replace('"', "")
    assert "Synthetic slides" in operator.get("/slides/figures?month=2026-03").text
