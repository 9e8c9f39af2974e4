import sqlite3
from datetime import timedelta

import pytest

from edge_app.cases import worklist
from edge_app.store import clock
from tests.clinic import AWKWARD_CODES, CLEAR


def codes(clinic, *arguments):
    return [entry.case.code for entry in worklist.page(clinic.store, *arguments)]


def test_overturned_and_overdue_slides_are_on_top(clinic, monkeypatch):
    clinic.screen("overdue-1", "inadequate")
    later = clock.now() + timedelta(days=29)
    monkeypatch.setattr(clock, "now", lambda: later)
    clinic.screen("low-1", priority="low", risk=0.5)
    clinic.screen("high-1")
    clinic.review(clinic.screen("recall-1"), "LSIL")
    clinic.review(clinic.screen("overturned-1", CLEAR), "LSIL")
    assert codes(clinic) == ["overturned-1", "overdue-1", "recall-1", "high-1", "low-1"]


def test_a_woman_is_listed_once_and_stays_until_her_recall_ends(clinic):
    clinic.review(slide := clinic.screen("K-1"), "HSIL")
    clinic.screen("k-1", "inadequate")
    clinic.inform(slide)
    counts = worklist.counts(clinic.store)
    assert [counts[view] for view in ("all", "open", "recall", "repeat")] == [1, 1, 1, 0]
    clinic.follow_up(slide, "treated")
    assert codes(clinic) == codes(clinic, "recall") == []


def test_a_slide_that_awaits_review_cannot_be_closed(clinic):
    clinic.inform(clinic.screen("K-1"))
    assert codes(clinic) == ["K-1"]


def test_a_retest_leaves_the_list_when_she_is_told_and_returns_on_its_date(clinic, monkeypatch):
    clinic.review(slide := clinic.screen("K-1"))
    clinic.type_in(slide, "hpv", "other")
    clinic.inform(slide)
    assert (codes(clinic), codes(clinic, "retest")) == ([], ["K-1"])
    later = clock.now() + timedelta(days=368)
    monkeypatch.setattr(clock, "now", lambda: later)
    assert codes(clinic) == ["K-1"]
    clinic.follow_up(slide, "returned")
    assert codes(clinic) == []


def test_a_corrected_code_is_found_under_both_and_frees_the_other_womans_slide(clinic):
    clinic.screen("K-1", "inadequate")
    mistyped = clinic.screen("K-1")
    assert codes(clinic, "repeat") == []
    clinic.correct(mistyped, "K-7")
    assert codes(clinic, "all", "K-7") == ["K-7"]
    assert sorted(codes(clinic, "all", "k-1")) == ["K-1", "K-7"]
    assert codes(clinic, "repeat") == ["K-1"]


@pytest.mark.parametrize("change", ["DELETE FROM history", "UPDATE history SET event = '{}'"])
def test_the_history_is_only_added_to(clinic, change):
    clinic.review(clinic.screen("K-1"))
    with pytest.raises(sqlite3.IntegrityError):
        clinic.store.query(change)


def test_search_takes_every_character_as_it_is(clinic):
    for code in AWKWARD_CODES:
        clinic.screen(code)
    for code in (*AWKWARD_CODES, "ñANDÚ 7", "N\u0303andu\u0301", "nandu", "%"):
        assert len(codes(clinic, "all", code)) == 1


def test_pages_of_the_list_miss_no_slide(clinic, monkeypatch):
    monkeypatch.setattr(worklist, "PAGE", 2)
    made = [clinic.screen(f"K-{number}").code for number in range(5)]
    assert [code for page in range(3) for code in codes(clinic, "open", "", page)] == made
