from datetime import timedelta
from random import Random
from uuid import UUID

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_app.cases import worklist
from edge_app.cases.follow_up import Step, deciding, marked_for_glass, next_step
from edge_app.store import clock, reviews, slides
from edge_app.store.reviews import ABNORMAL, FINDINGS
from tests.clinic import AWKWARD_CODES, CLEAR, Clinic, review_of


@pytest.fixture(scope="module")
def clear(tmp_path_factory):
    return Clinic(tmp_path_factory.mktemp("clinic")).screen("K-1", CLEAR)


def codes(clinic, *arguments):
    return [entry.slide.code for entry in worklist.page(clinic.store, *arguments)]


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


@given(st.lists(st.tuples(st.sampled_from(FINDINGS), st.booleans()), min_size=1), st.randoms())
def test_one_abnormal_finding_recalls_whatever_other_reviewers_say(clear, opinions, random):
    said = [
        review_of(clear, finding, minutes, on_glass=on_glass, reviewer=f"R{minutes}")
        for minutes, (finding, on_glass) in enumerate(opinions)
    ]
    step = next_step(clear, deciding(said))
    assert (step == Step.RECALL) == any(review.finding in ABNORMAL for review in said)
    random.shuffle(said)
    assert next_step(clear, deciding(said)) == step


def test_a_reviewers_correction_stands_even_if_it_arrives_first(clinic):
    slide = clinic.screen("K-1")
    clinic.review(slide, "NILM", minutes=5)
    clinic.review(slide, "LSIL", minutes=0)
    assert clinic.entry(slide).step == "tell"


def test_a_review_stands_beside_the_result_and_is_kept_once(clinic):
    slide = clinic.screen("K-1", CLEAR)
    clinic.review(slide, "HSIL")
    clinic.review(slide, "HSIL")
    assert slides.find(clinic.store, slide.uuid) == slide
    assert reviews.of_slide(clinic.store, slide.uuid) == [review_of(slide, "HSIL")]


def test_overturned_and_overdue_slides_are_on_top(clinic, monkeypatch):
    clinic.screen("overdue-1", "inadequate")
    later = clock.now() + timedelta(days=29)
    monkeypatch.setattr(clock, "now", lambda: later)
    clinic.screen("low-1", priority="low")
    clinic.screen("high-1")
    clinic.review(clinic.screen("recall-1"), "LSIL")
    clinic.review(clinic.screen("overturned-1", CLEAR), "LSIL")
    assert codes(clinic) == ["overturned-1", "overdue-1", "recall-1", "high-1", "low-1"]


@pytest.mark.parametrize(("first", "step"), [("NILM", Step.TELL), ("ASC-US", Step.RECALL)])
def test_graver_news_reopens_a_slide_whose_woman_was_informed(clinic, first, step):
    slide = clinic.screen("K-1")
    clinic.review(slide, first)
    assert worklist.set_informed(clinic.store, slide, step)
    clinic.review(slide, first, reviewer="R2")
    assert codes(clinic) == []
    clinic.review(slide, "SCC", reviewer="R3")
    assert codes(clinic, "recall") == ["K-1"]


def test_a_slide_that_awaits_review_cannot_be_closed(clinic):
    slide = clinic.screen("K-1")
    assert not worklist.set_informed(clinic.store, slide, clinic.entry(slide).step)


def test_a_clear_second_scan_gives_no_good_news_while_the_first_awaits_review(clinic):
    first, second = clinic.screen("K-1"), clinic.screen("K-1", CLEAR)
    clinic.review(second, on_glass=True)
    assert [clinic.entry(scan).step for scan in (first, second)] == ["review", "other-scan"]
    clinic.review(first, "NILM")
    assert clinic.entry(second).step == "tell"


def test_a_repeat_is_closed_by_the_next_scan(clinic):
    first = clinic.screen("K-1", "inadequate")
    assert clinic.entry(first).step == "repeat"
    clinic.screen("K-1")
    assert clinic.entry(first).step == "other-scan"


def test_a_corrected_code_is_found_under_both_and_frees_the_other_womans_slide(clinic):
    other, mistyped = clinic.screen("K-1", "inadequate"), clinic.screen("K-1")
    worklist.correct_code(clinic.store, mistyped, "K-7", "T1")
    assert codes(clinic, "all", "K-7") == ["K-7"]
    assert sorted(codes(clinic, "all", "k-1")) == ["K-1", "K-7"]
    assert clinic.entry(other).step == "repeat"


def test_search_takes_every_character_as_it_is(clinic):
    for code in AWKWARD_CODES:
        clinic.screen(code)
    for code in (*AWKWARD_CODES, "ñANDÚ 7", "N\u0303andu\u0301", "nandu", "%"):
        assert len(codes(clinic, "all", code)) == 1


def test_pages_of_the_list_miss_no_slide(clinic, monkeypatch):
    monkeypatch.setattr(worklist, "PAGE", 2)
    made = [clinic.screen(f"K-{number}").code for number in range(5)]
    assert [code for page in range(3) for code in codes(clinic, "open", "", page)] == made
