from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_app.field import Rejection
from edge_app.inference.manifest import Lesion
from edge_app.slide.outcome import Conditions, decide
from edge_app.slide.result import Outcome, Preparation, Reason, Tally
from edge_app.slide.rule import Doubt, Priority, doubts, evidence, priority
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


WARY = SCREENING.slide_rule.model_copy(
    update={"lesion": Lesion(cutoff=0.8, high_grade_cutoff=0.35, telling_share=0.4)}
)


@pytest.mark.parametrize("cells", [5000, 8000, 50_000, 300_000])
@pytest.mark.parametrize(("score", "high_grade"), [(0.85, False), (0.4, True)])
def test_lesion_cannot_hide_on_a_slide_with_no_false_scores(cells, score, high_grade):
    scores = np.where(np.arange(cells) < cells / 2000, score, 0.0)
    leans_high = np.full(cells, high_grade)
    assert priority(scores, leans_high, SCREENING.slide_rule) is None
    assert priority(scores, leans_high, WARY)
    assert priority(scores * 0, leans_high, WARY) is None


def test_model_too_weak_to_rule_a_lesion_out_reviews_every_slide_that_could_be_clear():
    lesion = WARY.lesion.model_copy(update={"telling_share": 0.1})
    weak = WARY.model_copy(update={"lesion": lesion})

    def urgency(cells):
        return priority(np.zeros(cells), np.zeros(cells, bool), weak)

    smallest = min(preparation.min_cells for preparation in Preparation)
    assert [urgency(n) for n in (40, smallest, 50_000)] == [None, Priority.LOW, None]


def test_few_faint_high_grade_cells_stand_out_among_false_low_grade_ones():
    rule = SCREENING.slide_rule.model_copy(
        update={"cutoffs": (0.2,), "normal_rates": (0.04,), "high_grade_rates": (0.0001,)}
    )
    scores = np.r_[np.full(320, 0.3), np.zeros(7680)]
    assert priority(scores, np.arange(8000) < 1, rule) is None
    assert priority(scores, np.arange(8000) < 10, rule) is Priority.HIGH


@given(st.lists(st.floats(0, 1), min_size=1, max_size=50), st.floats(0, 1))
def test_raising_a_score_never_lowers_the_evidence(scores, higher):
    raised = [max(scores[0], higher), *scores[1:]]
    leans_high = np.arange(len(scores)) % 3 == 0
    before, after = (evidence(np.array(s), leans_high, WARY) for s in (scores, raised))
    assert after >= before


@pytest.mark.parametrize(("factor", "wrong"), [(0.25, True), (1, False), (4, True)])
def test_nuclei_of_the_wrong_size_are_doubted(factor, wrong):
    areas = factor * np.linspace(20, 64, 100)
    assert (Doubt.WRONG_SCALE in doubts(areas, 0.1, SCREENING)) == wrong
