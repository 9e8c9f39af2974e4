"""Finds crowded cells, and judges each crowd as a whole."""

import cv2
import numpy as np

from calibration.arrays import Floats
from calibration.scores import logit, sigmoid
from edge_app.field import Group
from edge_app.vision.working import UM_PER_PX

_MIN_CELLS = 4
_JUDGED_CELLS = 3  # or the higher half, in a larger group
_SQUARE_UM = 2.5
_REACH = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))  # joins nuclei about 13 µm apart


def crowded_groups(
    centres: Floats, places: Floats, high_scores: Floats, threshold: float
) -> tuple[Group, ...]:
    """`centres` are the cells in working pixels, and `places` the same in those of the source."""
    if len(centres) < _MIN_CELLS:
        return ()
    x, y = (centres * (UM_PER_PX / _SQUARE_UM)).astype(int).T + len(_REACH)
    nuclei = np.zeros((y.max() + len(_REACH), x.max() + len(_REACH)), np.uint8)
    nuclei[y, x] = 1
    _, crowds = cv2.connectedComponents(cv2.dilate(nuclei, _REACH))
    crowd = crowds[y, x]
    order = np.lexsort((-high_scores, crowd))
    ends = np.cumsum(sizes := np.bincount(crowd))
    groups = []
    for number in np.flatnonzero(sizes >= _MIN_CELLS):
        cells = order[ends[number] - sizes[number] : ends[number]]
        highest = high_scores[cells[: max(_JUDGED_CELLS, len(cells) // 2)]]
        score = float(np.float32(sigmoid(logit(highest).mean(keepdims=True))[0]))
        middle_x, middle_y = places[cells].mean(axis=0).tolist()
        members = tuple(cells.tolist())
        flagged = bool(score >= np.float32(threshold))
        groups.append(Group(middle_x, middle_y, _area_um2(centres[cells]), score, flagged, members))
    return tuple(groups)


def _area_um2(centres: Floats) -> float:
    """Of the hull of the nuclei, with half a cell all round."""
    hull, rim_um = cv2.convexHull((centres * UM_PER_PX).astype(np.float32)), 6
    return float(cv2.contourArea(hull) + rim_um * cv2.arcLength(hull, True) + np.pi * rim_um**2)
