"""Which row of the gallery a cell belongs in, and in what order the rows hold their cells."""

from collections import Counter

import numpy as np

from calibration.arrays import Floats, Integers, Mask
from edge_app.field import HIGH_GRADE
from edge_app.inference.manifest import Screening
from edge_app.slide.result import RowKind

MAX_DECIDING = 8
"""No criterion of a slide rule asks for more findings."""
KEPT = {RowKind.HIGH_GRADE: 48, RowKind.LOW_GRADE: 36, RowKind.BORDERLINE: 24, RowKind.NORMAL: 6}

_FROM_ONE_FIELD = 3  # in each turn
_PLAIN = 0.25  # of the thresholds


def members(cells: Floats, screening: Screening) -> dict[RowKind, Mask]:
    """A plain cell may stand in either of the last two rows."""
    is_high = cells["high_score"] >= screening.high_grade_threshold
    is_high |= np.isin(cells["label"], np.array(HIGH_GRADE, "S8"))
    flagged = cells["flagged"]
    return {
        RowKind.HIGH_GRADE: flagged & is_high,
        RowKind.LOW_GRADE: flagged & ~is_high,
        RowKind.BORDERLINE: ~flagged,
        RowKind.NORMAL: ~flagged & (_nearness(cells, screening) < _PLAIN),
    }


def ranked(
    cells: Floats, fields: Integers, is_whole: Mask, screening: Screening
) -> dict[RowKind, list[int]]:
    """The ids worth keeping in each row, of cells given in the order of their ids.

    `fields` are where their pictures come from, and `is_whole` says which of those no edge cuts.
    The highest by either score are always kept, since the slide rule may name them.
    """
    ids, belongs = cells["id"], members(cells, screening)
    is_top = np.zeros(len(cells), np.bool_)
    for name in ("score", "high_score"):
        is_top[np.argsort(-cells[name], kind="stable")[:MAX_DECIDING]] = True
    keys = {
        RowKind.NORMAL: ids.astype(np.int64) * 2654435761 % 2**32,  # a lot that a replay draws too
        RowKind.HIGH_GRADE: cells["high_score"],
        RowKind.LOW_GRADE: cells["score"],
        RowKind.BORDERLINE: _nearness(cells, screening),
    }
    belongs[RowKind.NORMAL] &= is_whole & ~is_top
    rows = {}
    for kind, key in keys.items():
        among = np.flatnonzero(belongs[kind])
        order = among[np.argsort(-key[among], kind="stable")]
        order = order[_in_turns(key[order], fields[order])]
        kept = order[(np.arange(len(order)) < KEPT[kind]) | is_top[order]]
        belongs[RowKind.BORDERLINE][kept] = False
        rows[kind] = ids[kept].tolist()
    return rows


def _nearness(cells: Floats, screening: Screening) -> Floats:
    """1 is on a threshold."""
    high = cells["high_score"] / screening.high_grade_threshold
    return np.asarray(np.maximum(cells["score"] / screening.flag_threshold, high))


def _in_turns(keys: Floats, fields: Integers) -> Integers:
    """Reorders cells that come highest first, so that no crowded field fills a row.

    Each turn that a field takes halves its keys, and a third waits until all have had two. So
    doubtful cells from everywhere do not bury the plain lesion of one field either.
    """
    given: Counter[int] = Counter()
    turns = np.zeros(len(fields))
    for index, field in enumerate(fields.tolist()):
        turns[index] = given[field] // _FROM_ONE_FIELD
        given[field] += 1
    return np.lexsort((-keys * 0.5**turns, turns // 2))
