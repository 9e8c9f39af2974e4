import math
from pathlib import Path
from uuid import UUID

import numpy as np
import pytest
from scipy.stats import beta

from model_export.sites import agreement, drift
from model_export.sites.collection import Case
from model_export.sites.references import share
from tests.clinic import CLEAR, Clinic, review_of


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    usual = Clinic(tmp_path_factory.mktemp("clinic")).screen("K-1", calibrated=True)

    def make(count, outcome, finding=None, drawn=True, on_glass=True, **changes):
        changes |= {"outcome": outcome, "uuid": str(UUID(int=0 if drawn else 1))}
        record = usual.model_copy(update=changes)
        said = (review_of(record, finding, on_glass=on_glass),) if finding else ()
        return [Case(record, Path("nowhere"), said)] * count

    return make


@pytest.fixture
def flagged(cases):
    return cases(40, "review", "HSIL") + cases(60, "review", "NILM")


def test_a_miss_in_the_drawn_tenth_stands_for_ten(cases, flagged):
    clear = cases(1, CLEAR, "LSIL") + cases(89, CLEAR, "NILM") + cases(810, CLEAR, drawn=False)
    figures = agreement.figures(flagged + clear + cases(250, "inadequate"))
    assert figures["sensitivity"].value == pytest.approx(40 / 50)
    assert figures["… for high grades"].value == 1
    assert figures["specificity"].value == pytest.approx(890 / 950)
    assert figures["inadequate rate"].value == pytest.approx(0.2)


def test_slides_from_before_calibration_are_weighted_apart(cases, flagged):
    before = {"site_reviewed_slides": 0, "drawn": False}
    clear = cases(10, CLEAR, "LSIL", **before) + cases(90, CLEAR, "NILM", **before)
    clear += cases(10, CLEAR, "NILM") + cases(90, CLEAR, drawn=False)
    assert agreement.figures(flagged + clear)["sensitivity"].value == pytest.approx(40 / 50)


def test_a_miss_found_outside_the_draw_counts_once(cases, flagged):
    clear = cases(10, CLEAR, "LSIL", drawn=False) + cases(10, CLEAR, "NILM")
    clear += cases(90, CLEAR, drawn=False)
    assert agreement.figures(flagged + clear)["sensitivity"].value == pytest.approx(40 / 50)


def test_without_readings_on_the_glass_there_is_no_sensitivity(cases, flagged):
    clear = cases(100, CLEAR, "NILM", on_glass=False)
    assert math.isnan(agreement.figures(flagged + clear)["sensitivity"].value)
    assert "100 others" in agreement.sections(flagged + clear)[0].text


def test_with_equal_weights_the_interval_is_jeffreys():
    found = share([1] * 18, [1] * 2, 1, 1)
    assert (found.low, found.high) == pytest.approx(beta.ppf([0.025, 0.975], 18.5, 2.5), abs=0.005)


def test_the_interval_holds_the_truth_though_only_a_tenth_of_misses_is_seen():
    random, held = np.random.default_rng(0), 0
    for _ in range(200):
        caught = random.binomial(100, 0.85)
        found = share([1] * caught, [10] * random.binomial(100 - caught, 0.1), 1, 10)
        held += found.low <= 0.85 <= found.high
    assert held >= 0.93 * 200


def test_a_rise_in_inadequate_slides_is_drift_and_a_steady_device_is_not(cases):
    usual = cases(1, "inadequate") + cases(2, "review") + cases(7, CLEAR)
    assert drift.changes(usual * 10) == []
    (found,) = drift.changes(usual * 10 + (usual + cases(5, "inadequate")) * 2)
    assert "inadequate rate went from 0.1 to 0.4" in found


def test_a_new_model_is_not_taken_for_drift(cases):
    assert drift.changes(cases(100, CLEAR) + cases(30, "review", bundle="new")) == []
