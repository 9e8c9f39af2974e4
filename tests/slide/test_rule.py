import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from edge_app.inference.manifest import Screening
from edge_app.slide.rule import HIGH_RISK, LOW_RISK, Priority, assess
from tests.spots import SHIPPED

RULE, NOTHING = SHIPPED.slide_rule, np.empty(0, np.float32)
RANK = {None: 0, Priority.LOW: 1, Priority.HIGH: 2}

shares = st.floats(0, 1, width=32)
cells = st.lists(st.tuples(shares, shares), max_size=12)
groups = st.lists(shares, max_size=3)


def assessed(cells, groups=()):
    """A cell is its score, and the share of it that is high-grade."""
    scores, parts = np.reshape(np.float32(cells), (-1, 2)).T
    return assess(scores, scores * parts, np.float32(groups), RULE)


@given(cells, groups, cells, groups)
def test_further_findings_never_lower_priority_or_risk(some, few, more, others):
    before, after = assessed(some, few), assessed(some + more, few + others)
    assert RANK[after.priority] >= RANK[before.priority] and after.risk >= before.risk


@given(cells, groups)
def test_risk_orders_slides_by_priority_first(some, few):
    result = assessed(some, few)
    bounds = (0, LOW_RISK, HIGH_RISK, 1)[RANK[result.priority] :]
    assert bounds[0] <= result.risk <= bounds[1]


@given(cells, groups)
def test_what_decides_is_flagged_and_would_decide_alone(some, few):
    result = assessed(some, few)
    deciding = [some[index] for index in result.cells], [few[index] for index in result.groups]
    assert assessed(*deciding).priority is result.priority
    for score, part in np.float32(deciding[0]):
        assert score >= SHIPPED.flag_threshold or score * part >= SHIPPED.high_grade_threshold


def test_lesion_is_not_diluted_by_300_000_normal_cells():
    normal = np.random.default_rng(0).beta(0.3, 60, 300_000).astype(np.float32)
    scores = np.r_[normal, np.float32([0.95])]
    assert assess(normal, normal / 10, NOTHING, RULE).priority is None
    assert assess(scores, scores / 10, NOTHING, RULE).priority is Priority.LOW
    assert assess(scores, np.r_[normal / 10, scores[-1:]], NOTHING, RULE).cells == (300_000,)


def test_field_with_eight_flagged_cells_is_reviewed():
    assert assessed([(SHIPPED.flag_threshold, 0)] * 8).priority is Priority.LOW


def test_rule_that_would_decide_by_cells_that_are_not_flagged_is_refused():
    with pytest.raises(ValidationError, match="not flagged"):
        Screening.model_validate(SHIPPED.model_dump() | {"flag_threshold": 0.99})
