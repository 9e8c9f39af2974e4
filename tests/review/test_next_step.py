from datetime import date, timedelta
from random import Random
from uuid import UUID

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_app.cases import actions, worklist
from edge_app.cases.scan import Scan, marked_for_glass
from edge_app.cases.steps import Step
from edge_app.errors import InputError
from edge_app.store import clock, reviews, slides
from edge_app.store.reviews import ABNORMAL, FINDINGS
from tests.clinic import CLEAR, NOON, Clinic, review_of


@pytest.fixture(scope="module")
def clear(tmp_path_factory):
    return Clinic(tmp_path_factory.mktemp("clinic")).screen("K-1", CLEAR)


@pytest.mark.parametrize(
    ("outcome", "finding", "on_glass", "step"),
    [
        ("review", None, False, "review"),
        ("review", "NILM", False, "tell"),
        ("review", "ASC-US", False, "recall"),
        ("review", "needs-glass", False, "glass"),
        ("review", "unsatisfactory", True, "repeat"),
        (CLEAR, None, False, "glass"),
        (CLEAR, "NILM", False, "glass"),
        (CLEAR, "NILM", True, "tell"),
        (CLEAR, "AGC", False, "recall"),
        ("inadequate", None, False, "repeat"),
        ("inadequate", "NILM", False, "repeat"),
        ("inadequate", "NILM", True, "tell"),
        ("inadequate", "HSIL", False, "recall"),
    ],
)
def test_the_next_step_follows_from_result_and_review(clinic, outcome, finding, on_glass, step):
    slide = clinic.screen("K-1", outcome)
    if finding:
        clinic.review(slide, finding, on_glass=on_glass)
    assert clinic.entry(slide).step == step


def test_normal_pictures_do_not_clear_a_slide_that_was_only_partly_examined(clinic):
    slide = clinic.screen("K-1", reasons=("suspicious_cells", "partly_examined"))
    clinic.review(slide, "NILM")
    assert clinic.entry(slide).step == "repeat"


def test_all_clear_slides_go_to_the_glass_until_calibration_and_then_a_tenth(clear):
    random = Random(0)
    uuids = [str(UUID(int=random.getrandbits(128), version=4)) for _ in range(3000)]

    def share(reviewed):
        changes = ({"uuid": uuid, "site_reviewed_slides": reviewed} for uuid in uuids)
        return sum(marked_for_glass(clear.model_copy(update=change)) for change in changes) / 3000

    assert share(0) == 1
    assert share(80) == pytest.approx(0.1, abs=0.015)


def test_a_review_stands_beside_the_result_and_is_kept_once(clinic):
    slide = clinic.screen("K-1", CLEAR)
    clinic.review(slide, "HSIL")
    clinic.review(slide, "HSIL")
    assert slides.find(clinic.store, slide.uuid) == slide
    assert reviews.of_slide(clinic.store, slide.uuid) == [review_of(slide, "HSIL")]
    assert len(clinic.entry(slide).case.history) == 1


@given(st.lists(st.tuples(st.sampled_from(FINDINGS), st.booleans()), min_size=1), st.randoms())
def test_recall_outranks_glass_outranks_repeat_outranks_inform(clear, opinions, random):
    said = [
        review_of(clear, finding, random.randint(0, 9), on_glass=on_glass, reviewer=f"R{number}")
        for number, (finding, on_glass) in enumerate(opinions)
    ]
    findings, scan = {review.finding for review in said}, Scan(clear, tuple(said))
    if findings & set(ABNORMAL):
        assert scan.step == Step.RECALL
    elif "needs-glass" in findings:
        assert scan.step == Step.GLASS
    elif "unsatisfactory" in findings:
        assert scan.step == Step.REPEAT
    assert scan.reviewers_differ == (len(findings) > 1)


def test_only_a_reading_of_the_glass_that_names_a_request_closes_it(clinic):
    slide = clinic.screen("K-1")
    request = clinic.review(slide, "needs-glass")
    clinic.review(slide, reviewer="R2", on_glass=True, minutes=5)
    clinic.review(slide, reviewer="R3", after=[request])
    assert clinic.entry(slide).step == "glass"
    answer = clinic.review(slide, reviewer="R4", on_glass=True, after=[request], minutes=-5)
    answer = clinic.review(slide, reviewer="R4", on_glass=True, after=[answer], note="Atrophy")
    assert clinic.entry(slide).step == "tell"
    clinic.review(slide, "withdrawn", reviewer="R4", after=[answer])
    assert clinic.entry(slide).step == "glass"


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("first", "then", "step"),
    [("NILM", "HSIL", "recall"), ("HSIL", "NILM", "tell"), ("HSIL", "withdrawn", "review")],
)
def test_a_correction_stands_whatever_the_clock_and_the_order(clinic, first, then, step, order):
    slide = clinic.screen("K-1")
    old = review_of(slide, first)
    for review in [old, review_of(slide, then, minutes=-600, after=[old])][::order]:
        actions.file_review(clinic.store, slide, review)
    entry = clinic.entry(slide)
    assert entry.step == step
    assert entry.case.scans[0].withdrawn == ([old] if first == "HSIL" else [])


@pytest.mark.parametrize(
    "attempt",
    [
        lambda scc: {},
        lambda scc: {"id": ""},
        lambda scc: {"reviewer": "R2", "on_glass": True, "after": [scc]},
        lambda scc: {"replaces": {scc.name: "LSIL"}},
        lambda scc: {"id": scc.id, "after": [scc]},
    ],
    ids=["same name", "format 1", "a colleague", "another finding", "a copied row"],
)
def test_an_abnormal_finding_is_withdrawn_only_by_name_and_by_its_reviewer(clear, attempt):
    scc = review_of(clear, "SCC")
    assert Scan(clear, (scc, review_of(clear, minutes=9, **attempt(scc)))).finding == "SCC"


@pytest.mark.parametrize(
    ("first", "then", "reviewer", "stands"),
    [
        ("HSIL", "NILM", "R1", "HSIL"),
        ("LSIL", "HSIL", "R1", "HSIL"),
        ("unsatisfactory", "NILM", "R1", "NILM"),
        ("unsatisfactory", "NILM", "R2", "unsatisfactory"),
        ("needs-glass", "NILM", "R2", "NILM"),
        ("NILM", "needs-glass", "R2", "needs-glass"),
    ],
)
def test_in_format_1_the_clock_corrects_but_never_withdraws(clear, first, then, reviewer, stands):
    later = review_of(clear, then, 5, id="", reviewer=reviewer, on_glass=True)
    assert Scan(clear, (later, review_of(clear, first, id="", on_glass=True))).finding == stands


@pytest.mark.parametrize(
    ("first", "second", "step"),
    [
        (("review", "HSIL"), ("inadequate", None), "recall"),
        (("inadequate", None), ("review", "HSIL"), "recall"),
        (("inadequate", None), ("review", None), "review"),
        (("inadequate", None), ("review", "NILM"), "tell"),
        (("review", None), ("review", "NILM"), "review"),
        (("review", "NILM"), ("inadequate", None), "repeat"),
        (("review", "unsatisfactory"), ("review", "NILM"), "repeat"),
    ],
)
def test_a_code_screened_twice_has_one_step(clinic, first, second, step):
    scans = [(clinic.screen("K-1", outcome), finding) for outcome, finding in (first, second)]
    for slide, finding in scans:
        if finding:
            clinic.review(slide, finding)
    assert [clinic.entry(slide).step for slide, _ in scans] == [step, step]


def test_a_new_sample_meets_a_call_for_a_repeat_once_a_person_has_read_it(clinic, monkeypatch):
    monkeypatch.setattr("edge_app.cases.scan.marked_for_glass", lambda slide: False)
    clinic.review(clinic.screen("K-1"), "unsatisfactory")
    new = clinic.screen("K-1", CLEAR)
    assert clinic.entry(new).step == "glass"
    clinic.review(new)
    assert clinic.entry(new).step == "tell"


def test_a_typo_into_her_code_takes_nothing_from_her_once_it_is_corrected(clinic):
    hers = clinic.screen("K-1")
    clinic.review(hers)
    clinic.type_in(hers, "age", "34")
    clinic.inform(hers)
    before = clinic.entry(hers).next
    typo = clinic.screen("k-1")
    assert clinic.entry(hers).step == "review"
    clinic.correct(typo, "K-7")
    assert (clinic.entry(hers).next, clinic.entry(hers).case.age) == (before, 34)
    assert (clinic.entry(typo).next.informed, clinic.entry(typo).case.age) == (None, None)


def test_a_woman_who_was_recalled_for_another_womans_slide_is_told_again(clinic):
    hers = clinic.screen("K-1")
    clinic.review(hers)
    clinic.inform(hers)
    clinic.review(typo := clinic.screen("K-1"), "HSIL")
    clinic.inform(hers)
    clinic.correct(typo, "K-7")
    steps = [clinic.entry(slide).next for slide in (hers, typo)]
    assert [(plan.step, plan.informed) for plan in steps] == [("tell", None), ("recall", None)]


@pytest.mark.parametrize(
    ("whose", "listed"),
    [
        ("this", {"K-7": ("treat", 34, "16/18")}),
        ("another", {"K-7": ("recall", None, None), "K-1": ("treat", 34, "16/18")}),
        ("unknown", {"K-7": ("recall", 34, "16/18"), "K-1": ("treat", None, "16/18")}),
    ],
)
def test_what_was_entered_under_a_mistyped_code_goes_to_the_woman_it_was_about(
    clinic, whose, listed
):
    clinic.review(slide := clinic.screen("K-1"), "HSIL")
    clinic.type_in(slide, "age", "34")
    clinic.type_in(slide, "hpv", "16/18")
    clinic.follow_up(slide, "colposcopy", "CIN3")
    clinic.correct(slide, "K-7", whose)
    entries = worklist.page(clinic.store)
    assert {e.case.code: (e.step, e.case.age, e.case.hpv) for e in entries} == listed


def test_hpv_is_not_lost_when_two_scans_leave_a_code_for_two_others(clinic):
    first, second = clinic.screen("K-1"), clinic.screen("K-1")
    clinic.type_in(second, "hpv", "16/18")
    clinic.correct(first, "K-2")
    clinic.correct(second, "K-3", "this")
    assert (clinic.entry(first).step, clinic.entry(second).step) == ("review", "recall")


def test_a_negative_test_that_moves_in_with_a_scan_does_not_cancel_her_retest(clinic):
    own, stray = clinic.screen("K-1", CLEAR), clinic.screen("K-2", CLEAR)
    clinic.type_in(own, "hpv", "other")
    clinic.type_in(stray, "hpv", "negative")
    clinic.correct(stray, "K-1")
    assert clinic.entry(own).case.hpv == "other"


def test_a_woman_with_hpv_and_no_cytology_stays_listed_until_she_comes_back(clinic):
    clinic.review(slide := clinic.screen("K-1"), "unsatisfactory")
    clinic.type_in(slide, "hpv", "other")
    clinic.inform(slide)
    (entry,) = worklist.page(clinic.store)
    assert entry.step == "repeat" and entry.next.informed
    clinic.follow_up(slide, "returned")
    assert worklist.page(clinic.store) == []


def test_she_is_told_anew_that_she_needs_treatment(clinic):
    clinic.review(slide := clinic.screen("K-1"), "HSIL")
    clinic.inform(slide)
    clinic.follow_up(slide, "colposcopy", "CIN3")
    assert clinic.entry(slide).next.informed is None
    clinic.inform(slide)
    clinic.follow_up(slide, "treated")
    assert clinic.entry(slide).next.informed.value == "treat"


def test_graver_news_for_a_woman_who_declined_treatment_calls_for_treatment(clinic):
    clinic.review(slide := clinic.screen("K-1"), "HSIL")
    clinic.follow_up(slide, "colposcopy", "CIN3")
    clinic.follow_up(slide, "declined")
    clinic.type_in(slide, "hpv", "16/18")
    assert clinic.entry(slide).step == "treat"


@pytest.mark.parametrize("finding", [None, "NILM", "unsatisfactory", "needs-glass"])
def test_hpv_16_18_recalls_whatever_the_cytology(clinic, finding):
    slide = clinic.screen("K-1")
    clinic.type_in(slide, "hpv", "16/18")
    if finding:
        clinic.review(slide, finding, on_glass=True)
    entry = clinic.entry(slide)
    assert (entry.step, bool(entry.to_review)) == ("recall", finding in (None, "needs-glass"))


@pytest.mark.parametrize(("months", "day"), [(12, date(2025, 2, 28)), (24, date(2026, 2, 28))])
def test_another_hpv_type_with_nilm_gets_a_date(clinic, monkeypatch, months, day):
    monkeypatch.setattr(clock, "now", lambda: NOON.replace(2024, 2, 29))
    slide = clinic.screen("K-1")
    clinic.review(slide)
    clinic.inform(slide)
    clinic.type_in(slide, "hpv", "other", months)
    plan = clinic.entry(slide).next
    assert (plan.step, plan.retest_on, plan.informed, plan.is_open) == ("retest", day, None, True)


@pytest.mark.parametrize(
    ("visits", "step"),
    [
        ([], "recall"),
        ([("colposcopy", "awaited")], "recall"),
        ([("colposcopy", "awaited"), ("colposcopy", "CIN1")], "closed"),
        ([("colposcopy", "CIN3")], "treat"),
        ([("colposcopy", "CIN3"), ("treated",)], "closed"),
        ([("colposcopy", "CIN2"), ("declined",)], "closed"),
        ([("treated",), ("colposcopy", "CIN3")], "closed"),
        ([("treated",), ("colposcopy", "cancer")], "treat"),
        ([("treated",), ("colposcopy", "cancer"), ("treated",)], "closed"),
        ([("colposcopy", "CIN3"), ("colposcopy", "no-biopsy")], "treat"),
        ([("colposcopy", "cancer"), ("colposcopy", "awaited")], "treat"),
        ([("colposcopy", "CIN3"), ("lost",), ("colposcopy", "normal")], "treat"),
        ([("colposcopy", "CIN3"), ("treated",), ("colposcopy", "normal")], "closed"),
        ([("lost",)], "closed"),
        ([("lost",), ("colposcopy", "AIS")], "treat"),
    ],
)
def test_a_recall_stays_open_and_becomes_overdue_until_it_ends(clinic, monkeypatch, visits, step):
    slide = clinic.screen("K-1")
    clinic.review(slide, "HSIL")
    clinic.inform(slide)
    for visit in visits:
        clinic.follow_up(slide, *visit)
    assert (clinic.entry(slide).step, clinic.entry(slide).overdue) == (step, False)
    later = clock.now() + timedelta(days=29)
    monkeypatch.setattr(clock, "now", lambda: later)
    assert clinic.entry(slide).overdue == (step != "closed")


def test_graver_news_reopens_a_recall_that_had_ended(clinic):
    slide = clinic.screen("K-1")
    clinic.review(slide, "ASC-US")
    clinic.inform(slide)
    clinic.follow_up(slide, "declined")
    clinic.review(slide, "ASC-US", reviewer="R2")
    assert clinic.entry(slide).step == "closed"
    clinic.review(slide, "SCC", reviewer="R3")
    assert (clinic.entry(slide).step, clinic.entry(slide).next.informed) == ("recall", None)


@pytest.mark.parametrize("ending", ["lost", "declined"])
@pytest.mark.parametrize(("histology", "step"), [("awaited", "recall"), ("CIN3", "treat")])
def test_an_untreated_woman_who_is_screened_again_is_back_on_the_list(
    clinic, ending, histology, step
):
    clinic.review(slide := clinic.screen("K-1"), "HSIL")
    clinic.follow_up(slide, "colposcopy", histology)
    clinic.follow_up(slide, ending)
    typo = clinic.screen("K-1")
    assert clinic.entry(slide).step == step
    clinic.correct(typo, "K-7")
    assert clinic.entry(slide).step == "closed"
    clinic.follow_up(slide, ending)
    clinic.screen("K-1", "inadequate")
    clinic.follow_up(slide, ending)
    assert clinic.entry(slide).step == "closed"


def test_an_inadequate_sample_is_repeated_only_if_it_came_after_her_treatment(clinic):
    clinic.review(slide := clinic.screen("K-1"), "HSIL")
    clinic.screen("K-1", "inadequate")
    clinic.follow_up(slide, "treated")
    assert clinic.entry(slide).step == "closed"
    clinic.screen("K-1", "inadequate")
    assert clinic.entry(slide).step == "repeat"


def test_histology_stands_when_the_cytology_is_withdrawn(clinic):
    slide = clinic.screen("K-1")
    first = clinic.review(slide, "LSIL")
    clinic.follow_up(slide, "colposcopy", "CIN3")
    clinic.review(slide, after=[first])
    assert clinic.entry(slide).step == "treat"
    clinic.follow_up(slide, "treated")
    assert clinic.entry(slide).step == "closed"


@pytest.mark.parametrize(("days", "message"), [(-5, "not before"), (5, "in the future")])
def test_a_visit_has_a_date_that_can_be_true(clinic, days, message):
    clock.confirm(clinic.store)
    clinic.review(slide := clinic.screen("K-1"), "HSIL")
    with pytest.raises(InputError, match=message):
        clinic.follow_up(slide, "treated", day=clock.now().date() + timedelta(days))


@pytest.mark.parametrize("kind", ["treated", "declined", "lost"])
def test_a_visit_from_before_the_lesion_was_found_does_not_close_it(clinic, kind):
    clinic.review(slide := clinic.screen("K-1"), "HSIL")
    clinic.follow_up(slide, "colposcopy", "CIN3", date(2026, 5, 10))
    with pytest.raises(InputError, match="found on 2026-05-10"):
        clinic.follow_up(slide, kind, day=date(2026, 3, 10))


def test_a_clock_that_was_once_set_a_year_ahead_bars_no_visit(clinic, monkeypatch):
    monkeypatch.setattr(clock, "is_trusted", lambda store: True)
    monkeypatch.setattr(clock, "now", lambda: NOON + timedelta(365))
    clinic.review(slide := clinic.screen("K-1"), "HSIL")
    monkeypatch.setattr(clock, "now", lambda: NOON)
    clinic.follow_up(slide, "treated")
    assert clinic.entry(slide).step == "closed"
