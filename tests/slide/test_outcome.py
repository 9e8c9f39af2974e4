from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_app.field import Rejection
from edge_app.slide.result import Outcome, Preparation, Reason, Tally
from edge_app.slide.rule import Doubt, Priority, doubts, evidence, priority
from edge_app.slide.verdict import Conditions, decide
from tests.slides import SpotScreener, screened

SCREENING = SpotScreener.screening


def outcome(conditions=None, urgent=None, doubted=(), wrong_scale=0.0, stopped=False, **counts):
    adequate = {
        "preparation": Preparation.CONVENTIONAL,
        "squamous_cells": 8000,
        "flagged_cells": 0,
        "area_mm2": 800.0,
        "deposit_mm2": 1000.0,
        "obscured_share": 0.75,
    }
    conditions = Conditions(**{"accepted": 100} | (conditions or {}))
    return decide(Tally(**adequate | counts), conditions, urgent, [*doubted], wrong_scale, stopped)


FAULTS = {
    Reason.SCANT: {"squamous_cells": 7999},
    Reason.PARTLY_EXAMINED: {"area_mm2": 799.0},
    Reason.OBSCURED: {"obscured_share": 0.76},
    Reason.INTERRUPTED: {"stopped": True},
    Reason.UNREADABLE: {"conditions": {"unreadable": 1}},
    Reason.DIM_LAMP: {"conditions": {"dim_accepted": 10}},
    Reason.MANY_DISCARDED: {"doubted": [Doubt.MANY_DISCARDED]},
    Reason.WRONG_SCALE: {"wrong_scale": 0.1},
}


def test_adequate_quiet_slide_is_clear_and_a_liquid_one_needs_fewer_cells():
    assert outcome() == (Outcome.NO_SUSPICIOUS_CELLS, ())
    assert outcome(preparation="liquid", squamous_cells=5000)[0] is Outcome.NO_SUSPICIOUS_CELLS


@pytest.mark.parametrize("reason", FAULTS)
def test_each_fault_alone_keeps_a_slide_from_being_clear_but_not_from_review(reason):
    verdict, reasons = outcome(**FAULTS[reason])
    assert verdict is Outcome.INADEQUATE and reason in reasons
    assert outcome(urgent=Priority.LOW, **FAULTS[reason])[0] is Outcome.REVIEW


def test_wrong_scale_or_stain_is_inadequate_whatever_the_scores():
    stained = Counter({Rejection.NOT_PAP: 101})
    assert outcome({"rejected": stained}, Priority.HIGH)[0] is Outcome.INADEQUATE
    assert outcome(None, Priority.HIGH, [Doubt.WRONG_SCALE])[0] is Outcome.INADEQUATE


def test_slide_with_no_frame_is_inadequate():
    assert screened([]).outcome is Outcome.INADEQUATE


def test_rule_allows_for_the_number_of_cells_seen():
    def urgency(normal, high_grade=False):
        scores = np.r_[np.full(16, 0.9), np.zeros(normal)]
        return priority(scores, np.full(len(scores), high_grade), SCREENING.slide_rule)

    assert (urgency(200), urgency(200, True), urgency(8000)) == (Priority.LOW, Priority.HIGH, None)


def test_high_grade_cells_under_many_low_grade_ones_still_set_the_priority():
    scores = np.r_[np.full(30, 0.95), np.full(15, 0.7), np.zeros(200)]
    assert priority(scores, scores == 0.7, SCREENING.slide_rule) is Priority.HIGH


def test_doubt_sends_a_slide_to_review_only_where_it_could_otherwise_be_clear():
    wary = SCREENING.slide_rule.model_copy(update={"alarm": -1.0, "alarm_growth": 1.0})

    def urgency(cells):
        usual = np.where(np.arange(1, cells + 1) % 500, 0.0, 0.9)
        return priority(usual, np.zeros(cells, bool), wary)

    smallest = min(preparation.min_cells for preparation in Preparation)
    assert [urgency(n) for n in (40, smallest, 50_000)] == [None, Priority.LOW, None]


@given(st.lists(st.floats(0, 1), min_size=1, max_size=50), st.floats(0, 1))
def test_raising_a_score_never_lowers_the_evidence(scores, higher):
    raised = [max(scores[0], higher), *scores[1:]]
    before, after = (evidence(np.array(s), SCREENING.slide_rule) for s in (scores, raised))
    assert after >= before


@pytest.mark.parametrize(("factor", "wrong"), [(0.25, True), (1, False), (4, True)])
def test_nuclei_of_the_wrong_size_are_doubted(factor, wrong):
    areas = factor * np.linspace(20, 64, 100)
    assert (Doubt.WRONG_SCALE in doubts(areas, 0.1, SCREENING)) == wrong
