"""Finds groups so thick that their cells cannot be judged, from the light that they take away.

No score and no count of nuclei plays a part: a model finds a few nuclei in most thick groups, and
says nothing of those beneath them. `benchmarks/floors.py` measures what the floor finds and costs.
"""

import cv2
import numpy as np

from calibration.arrays import Floats
from edge_app.field import Cluster
from edge_app.vision.working import GLASS, UM_PER_PX, Working, halve

_STEP_UM = 4 * UM_PER_PX
_FLARE = 4  # grey levels: keeps the noise in black from passing for thickness
_DENSITY = np.log((GLASS + _FLARE) / (np.arange(256, dtype=np.float32) + _FLARE))

# Optical densities, averaged with a Gaussian of so many µm. Piled nuclei take away both red and
# green, where piled pink or teal cytoplasm lets one of them through.
_CORE_UM, _MIN_CORE = 7.5, 1.5
# One dark nucleus, or a speck of dirt, has a core but no body.
_BODY_UM, _MIN_BODY = 15.0, 1.2
_EDGE_OF_BODY = 0.9


def dense_clusters(frame: Working) -> tuple[Cluster, ...]:
    if min(frame.image.shape[:2]) < 4:
        return ()
    red, green, _ = (cv2.LUT(plane, _DENSITY) for plane in cv2.split(halve(halve(frame.image))))
    is_thick = _spread((red + green) / 2, _CORE_UM) >= _MIN_CORE
    if not is_thick.any():
        return ()
    body = _spread(green, _BODY_UM)
    _, labels, stats, centres = cv2.connectedComponentsWithStats(
        (body >= _EDGE_OF_BODY).view(np.uint8)
    )
    clusters = []
    for label in np.unique(labels[is_thick & (body >= _MIN_BODY)]).tolist():
        x, y = frame.to_source(4 * centres[label] + 1.5).tolist()
        clusters.append(Cluster(x, y, float(stats[label, cv2.CC_STAT_AREA] * _STEP_UM**2)))
    return tuple(clusters)


def _spread(density: Floats, sigma_um: float) -> Floats:
    return cv2.GaussianBlur(density, (0, 0), sigma_um / _STEP_UM, borderType=cv2.BORDER_CONSTANT)
