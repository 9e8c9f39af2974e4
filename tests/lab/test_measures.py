import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from edge_app.field import CLASSES
from model_export.evaluation.metrics import auc, bootstrap
from model_export.screening import slide_rule
from model_export.screening.conditions import Kind, Truth
from model_export.screening.measures import Comparison, Tally, calibration_error, field_measures
from model_export.screening.recipes import UNTUNED
from model_export.screening.slide_rule import fit_rule, simulate

NILM, LSIL = map(CLASSES.index, ("NILM", "LSIL"))


def field(points, cells):
    """Points are (x, label) and cells (x, score), along one line, in µm."""
    (x, labels), (found, scores) = (map(np.array, zip(*r, strict=True)) for r in (points, cells))
    places = np.c_[found, 0 * found]
    return Tally.of(Comparison(Truth("", np.c_[x, 0 * x], labels), places, scores))


def test_a_point_is_claimed_once_and_a_missed_one_lowers_the_ap():
    points = [(0, LSIL), (100, LSIL), (200, LSIL), (300, NILM)]
    measured = field_measures([field(points, [(1, 0.9), (2, 0.8), (107, 0.7), (300, 0.1)])])
    assert measured == pytest.approx(
        {
            "abnormal_cell_ap": (1 + 2 / 3) / 3,
            "sensitivity_at_one_false_flag": 2 / 3,
            "detection_f1": 2 * 2 / 8,  # 7 µm is a hit, but too far for a detection
            "abnormal_detected": 1 / 3,
        }
    )


def test_calibration_error_is_the_gap_between_score_and_truth():
    assert calibration_error([field([(0, LSIL)], [(0, 0.9), (50, 0.9)])]) == pytest.approx(0.4)


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5))))
def test_auc_agrees_with_scikit_learn(rows):
    positive, scores = map(np.array, zip(*rows, (True, 1), (False, 2), strict=True))
    assert auc(positive, scores) == pytest.approx(roc_auc_score(positive, scores))


def test_copies_within_a_group_do_not_narrow_an_interval():
    values = np.random.default_rng(0).random(10)

    def width(copies):
        groups = np.repeat(np.arange(10), copies)
        found = bootstrap(lambda rows: {"mean": values[groups[rows]].mean()}, groups)["mean"]
        return found.high - found.low

    assert width(50) == pytest.approx(width(1))


def sample(name, high_scores, label=None):
    labels = np.full(0 if label is None else len(high_scores), label or 0)
    places, scores = np.zeros((len(high_scores), 2)), np.float32(high_scores)
    truth = Truth(name, places[: len(labels)], labels, Kind.WHOLE)
    return Comparison(truth, places, scores, scores, scores > 0.3, scores[:0])


def test_slide_rule_is_set_where_few_normal_samples_meet_it_and_never_under_the_flag(monkeypatch):
    monkeypatch.setattr(slide_rule, "_SLIDES", 10)
    random = np.random.default_rng(0)
    lesions = [sample("", random.beta(6, 1, 8), CLASSES.index("HSIL")) for _ in range(10)]

    def fitted(spread):
        normal = [sample(str(n), random.beta(0.3, spread, 300)) for n in range(40)]
        rule = fit_rule(normal + lesions, UNTUNED)
        return rule, simulate(rule, normal + lesions)

    (noisy, shares), (clean, _) = fitted(5), fitted(60)
    assert noisy.high_grade[0].score > clean.high_grade[0].score == UNTUNED.high_grade_threshold
    assert 0 < shares["normal samples, as published"]["high priority"] <= 0.15
    assert shares["one field of a high-grade lesion"]["high priority"] == 1
    assert shares["300,000 normal cells"]["review"] > shares["1,000 normal cells"]["review"]
