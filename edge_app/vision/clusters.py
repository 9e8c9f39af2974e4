"""Finds dense, dark groups in which no single cells can be told apart."""

import cv2
import numpy as np

from calibration.arrays import Floats
from edge_app.field import Cluster
from edge_app.vision.working import GLASS, UM_PER_PX, Working

_STEP_PX = 4
_DARK = 0.2 * GLASS  # in green, which haematoxylin absorbs most
_CORE = np.ones((7, 7), np.uint8)  # 17 µm: wider than one nucleus
_MIN_AREA_UM2 = 700.0  # about ten crowded cells
_MAX_AREA_PER_NUCLEUS_UM2 = 250.0  # with more nuclei found than this, the group is resolved


def dense_clusters(frame: Working, nuclei: Floats) -> tuple[Cluster, ...]:
    dark = (frame.image[::_STEP_PX, ::_STEP_PX, 1] < _DARK).view(np.uint8)
    solid = cv2.morphologyEx(cv2.medianBlur(dark, 3), cv2.MORPH_OPEN, _CORE)
    if not solid.any():
        return ()
    count, labels, stats, centres = cv2.connectedComponentsWithStats(solid)
    areas = stats[:, cv2.CC_STAT_AREA] * (_STEP_PX * UM_PER_PX) ** 2
    x, y = (nuclei // _STEP_PX).astype(int).T
    resolved = np.bincount(labels[y, x], minlength=count) * _MAX_AREA_PER_NUCLEUS_UM2
    places = frame.to_source(centres * _STEP_PX)
    return tuple(
        Cluster(float(places[i, 0]), float(places[i, 1]), float(areas[i]))
        for i in range(1, count)
        if areas[i] >= max(_MIN_AREA_UM2, resolved[i])
    )
