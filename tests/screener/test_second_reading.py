import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from calibration.scores import recalibrate
from edge_app.capture.synthetic import synthetic_field
from edge_app.field import CLASSES
from edge_app.inference.layers import softmax
from edge_app.inference.manifest import Site
from edge_app.screener.candidates import candidates
from edge_app.screener.groups import crowded_groups
from edge_app.screener.scoring import abnormality, at_site, high_grade

FIELD = synthetic_field(abnormal_share=0.3)


def chances(*cells):
    """Each cell is its class and its score."""
    rows = np.zeros((len(cells), len(CLASSES)), np.float32)
    for row, (label, score) in zip(rows, cells, strict=True):
        row[[0, CLASSES.index(label)]] = 1 - score, score
    return rows


def test_second_reading_changes_scores_and_never_which_cells_there_are(screener):
    first, second = screener.analyse(FIELD, 0.5), screener.analyse(FIELD, 0.5, thorough=True)
    assert [(c.x, c.y, c.area_um2) for c in first.cells] == [
        (c.x, c.y, c.area_um2) for c in second.cells
    ]
    changed = sum(a.score != b.score for a, b in zip(first.cells, second.cells, strict=True))
    assert 0 < changed == second.second_readings < len(first.cells)
    assert (first.second_readings, first.unread, second.unread) == (0, 0, 0)


def test_candidates_beyond_the_allowance_keep_their_first_score_and_are_counted(screener):
    whole, none = (screener.analyse(FIELD, 0.5, True, allowance) for allowance in (None, 0))
    assert none.cells == screener.analyse(FIELD, 0.5).cells
    assert (none.second_readings, none.unread) == (0, whole.second_readings)


def test_dwindling_allowance_is_kept_for_the_highest_first_scores(screener):
    screening = screener.screening
    faint = 1.1 * screening.second_reading[0].threshold
    first = chances(("LSIL", faint), ("HSIL", 0.9), ("LSIL", 0.9), ("LSIL", 0.001))
    limit = screening.second_reading_limit

    def chosen(allowance, limit=limit):
        rows, unread = candidates(
            first, screening.model_copy(update={"second_reading_limit": limit}), allowance
        )
        return rows.tolist(), unread

    assert chosen(limit) == chosen(limit // 2 + 1) == ([0, 1, 2], 0)
    assert chosen(limit // 4) == ([1, 2], 1)
    assert chosen(1, limit=1) == ([1], 2)


def test_crowd_is_judged_by_its_higher_half_and_loose_cells_are_no_group():
    crowd = np.array([(100 + 15 * x, 100 + 15 * y) for x in range(4) for y in range(2)], float)
    centres = np.vstack([crowd, crowd * 3 + 300])
    scores = np.float32([0.01, 0.4, 0.01, 0.4, 0.4, 0.01, 0.01, 0.4] + [0.9] * 8)
    (group,) = crowded_groups(centres, 2 * centres, scores, threshold=0.3)
    assert group.flagged and group.score == pytest.approx(0.4)
    assert set(group.cells[:4]) == {1, 3, 4, 7} and len(group.cells) == 8
    assert (group.x, group.y) == tuple(2 * crowd.mean(axis=0))


@given(arrays(float, (3, 7), elements=st.floats(-5, 5)), st.floats(0.3, 3), st.floats(-3, 3))
def test_a_sites_scaling_moves_both_scores_as_it_moves_their_thresholds(logits, slope, intercept):
    usual = softmax(logits)
    scaled = at_site(usual, Site(name="Hill", slope=slope, intercept=intercept))
    for score in (abnormality, high_grade):
        np.testing.assert_allclose(
            score(scaled), recalibrate(score(usual), slope, intercept), atol=1e-5
        )
