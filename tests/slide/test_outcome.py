from collections import Counter

import numpy as np
import pytest

from edge_app.field import Rejection
from edge_app.slide.outcome import Conditions, decide
from edge_app.slide.result import Outcome, Preparation, Reason, Tally
from edge_app.slide.rule import LOW_RISK, Assessment, Doubt, Priority, doubts
from edge_app.slide.view import Skip
from tests.slides import screened
from tests.spots import FIXED

QUIET = Assessment(None, 0.1, (), ())
LESION = Assessment(Priority.HIGH, 0.9, (0,), ())


def decision(assessment=QUIET, conditions=None, noted=(), **counts):
    adequate = {
        "preparation": Preparation.CONVENTIONAL,
        "squamous_cells": 8000,
        "flagged_cells": 0,
        "area_mm2": 800.0,
        "deposit_mm2": 1000.0,
        "obscured_share": 0.75,
    }
    conditions = Conditions(**{"accepted": 100} | (conditions or {}))
    return decide(assessment, Tally(**adequate | counts), conditions, noted)


NOTED = (Reason.INTERRUPTED, Reason.MANY_DISCARDED, Reason.WRONG_SCALE, Reason.UNRECOGNISED)
FAULTS = {
    Reason.SCANT: {"squamous_cells": 7999},
    Reason.PARTLY_EXAMINED: {"area_mm2": 799.0},
    Reason.OBSCURED: {"obscured_share": 0.76},
    Reason.UNREADABLE: {"conditions": {"skipped": Counter([Skip.UNREADABLE])}},
    Reason.PHOTOS_WAITING: {"conditions": {"skipped": Counter([Skip.WAITING])}},
    Reason.UNREAD: {"conditions": {"unread": 1}},
    Reason.DIM_LAMP: {"conditions": {"dim_accepted": 10}},
} | {reason: {"noted": [reason]} for reason in NOTED}


def test_adequate_quiet_slide_is_clear_and_a_liquid_one_needs_fewer_cells():
    assert decision() == (Outcome.NO_SUSPICIOUS_CELLS, None, 0.1, ())
    assert decision(preparation="liquid", squamous_cells=5000) == decision()


@pytest.mark.parametrize("reason", FAULTS)
def test_each_fault_alone_keeps_a_slide_from_being_clear_but_not_from_review(reason):
    quiet, lesion = decision(**FAULTS[reason]), decision(LESION, **FAULTS[reason])
    assert quiet.outcome is Outcome.INADEQUATE and reason in quiet.reasons
    assert lesion[:3] == (Outcome.REVIEW, Priority.HIGH, 0.9) and reason in lesion.reasons


@pytest.mark.parametrize("reason", [Reason.THICK_GROUPS, Reason.NOT_RETAKEN])
def test_what_cannot_be_judged_is_a_review_of_low_priority_however_little_was_seen(reason):
    assert decision(noted=[reason]) == (Outcome.REVIEW, Priority.LOW, LOW_RISK, (reason,))
    assert decision(noted=[reason], squamous_cells=10).outcome is Outcome.REVIEW
    assert decision(LESION, noted=[reason])[:3] == decision(LESION)[:3]


def test_another_stain_is_inadequate_whatever_the_scores_but_a_few_fields_hide_no_lesion():
    def stained(accepted, rejected):
        conditions = {"accepted": accepted, "rejected": Counter({Rejection.NOT_PAP: rejected})}
        return decision(LESION, conditions, [Reason.THICK_GROUPS])

    assert stained(100, 101) == (Outcome.INADEQUATE, None, 0.99 * LOW_RISK, (Reason.WRONG_STAIN,))
    assert stained(100, 99).priority is stained(1, 3).priority is Priority.HIGH


def test_slide_with_no_frame_is_inadequate():
    assert screened([]).outcome is Outcome.INADEQUATE


@pytest.mark.parametrize(("factor", "wrong"), [(0.25, True), (1, False), (4, True)])
def test_nuclei_of_the_wrong_size_are_doubted(factor, wrong):
    areas = factor * np.linspace(20, 64, 100)
    assert (Doubt.WRONG_SCALE in doubts(areas, 0.1, FIXED)) == wrong
