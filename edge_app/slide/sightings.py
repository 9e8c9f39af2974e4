"""Tells which of a view's cells, groups and clusters the slide already has.

Ground belongs to the first view that analysed it. A later view adds no cell there, because the
union of several views would hold more doubtful nuclei than any single one. The exception is
whatever is flagged, which is never dropped.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from calibration.arrays import Floats, Integers, Mask
from edge_app.slide.cell_count import UNCOUNTED, points_um
from edge_app.slide.slide_map import SAME_CELL_UM, MappedView
from edge_app.slide.squares import Square
from edge_app.slide.view import Kind, View
from edge_app.tracking.alignment import inside, pair_up, transform

_EDGE_UM = 12.0  # nearer its edge, a view misses some nuclei and mistakes others
# The centre of a group moves when a view's edge cuts it.
_SAME_UM = {Kind.CELLS: SAME_CELL_UM, Kind.GROUPS: 30.0, Kind.CLUSTERS: 40.0}


@dataclass(frozen=True, slots=True)
class _Pending:
    points_um: Floats
    flagged: Mask
    ids: Integers
    new: Mask


class Sightings:
    """Of one view. All start as new, and each stored view that shows their ground settles some."""

    def __init__(self, view: View, um_per_px: float, counted: bool) -> None:
        """Unless the view is `counted`, only what is flagged can be new."""
        self._kinds: dict[Kind, _Pending] = {}
        size_um = (view.width_px * um_per_px, view.height_px * um_per_px)
        for kind in Kind:
            rows = view.sightings(kind)
            ids = np.full(len(rows), UNCOUNTED, np.int32)
            points = points_um(rows, um_per_px)
            # A sweep leaves its rim to the next view. If both counted there, doubts would add up.
            is_own = inside(points, size_um, _EDGE_UM) | view.photo | view.adrift
            new = rows["flagged"] | (is_own & counted)
            self._kinds[kind] = _Pending(points, rows["flagged"], ids, new)
        self._dust = list(view.dust)
        self._kinds[Kind.CELLS].new[self._dust] = False

    def open_um(self) -> Floats:
        """Where those lie that may still be new."""
        return np.vstack([pending.points_um[pending.new] for pending in self._kinds.values()])

    def settle(self, overlaps: Iterable[tuple[MappedView, Floats]]) -> None:
        for other, matrix in overlaps:
            for kind, pending in self._kinds.items():
                if len(pending.ids):
                    _compare(pending, transform(pending.points_um, matrix), other, kind)
        self._kinds[Kind.CELLS].ids[self._dust] = UNCOUNTED

    def of(self, kind: Kind) -> tuple[Integers, Mask]:
        """The id that each already has, and which are new to the slide."""
        return self._kinds[kind].ids, self._kinds[kind].new


def _compare(pending: _Pending, there: Floats, other: MappedView, kind: Kind) -> None:
    points, ids = other.sightings[kind]
    ours, theirs = pair_up(there, points, _SAME_UM[kind])
    # Two that one view tells apart are never merged into one.
    is_free = (pending.ids[ours] == UNCOUNTED) & ~np.isin(ids[theirs], pending.ids)
    pending.ids[ours[is_free]] = ids[theirs[is_free]]
    is_owned = other.shows(there, Square.OBSCURED, _EDGE_UM) & other.counted
    pending.new[(pending.ids != UNCOUNTED) | (is_owned & ~pending.flagged)] = False
