"""What the networks add to the marks that people made. All of it is model-labelled."""

from dataclasses import replace

import numpy as np

from calibration.arrays import Floats
from edge_app.field import CLASSES
from edge_app.inference.network import Network
from edge_app.vision.nuclei import heat_at, heat_map, peaks
from edge_app.vision.working import UM_PER_PX, on_glass, resample
from model_export.screening.augment import Augmenter
from model_export.screening.networks import READER_STRIDE
from model_export.screening.scenes import (
    NORMAL_INDEX,
    NOT_A_CELL_INDEX,
    STORED_UM_PER_PX,
    UNGRADED,
    Scene,
    is_high_grade,
)

# In log-odds.
_NUCLEUS_FROM = -1.5
_LOOKED_AT_FROM = -4.0
_SUSPICIOUS_FROM = -2.0
_SURELY_NORMAL_BELOW = -4.0
_MINED_FROM = -3.0
_MINED_UP_TO = 0.5  # surer finds are mostly real nuclei that nobody marked

_CLEARANCE_UM = 8.0
_BORDER = 0.1  # of a side: published abnormal fields were turned, and their borders smeared


def labelled(reader: Network, scene: Scene) -> Scene:
    """The scene with more points, so that training comes back to them more often.

    A field that was graded as a whole gets its nuclei. In one with marked nuclei, suspicious places
    that nobody marked are mined as counter-examples: benign groups, leucocytes and debris.
    """
    points, (nucleus, abnormal, high) = _finds(reader, scene)
    if scene.grade is None:
        apart = np.linalg.norm(points[:, None] - scene.points, axis=2).min(axis=1, initial=np.inf)
        mined = points[(abnormal > _SUSPICIOUS_FROM) & (apart * STORED_UM_PER_PX > _CLEARANCE_UM)]
        labels = np.r_[scene.labels, np.full(len(mined), NOT_A_CELL_INDEX)]
        return replace(scene, points=np.vstack([scene.points, mined]), labels=labels)

    kept = nucleus > _NUCLEUS_FROM
    if scene.grade == NORMAL_INDEX:
        labels = np.where(kept, NORMAL_INDEX, NOT_A_CELL_INDEX)
        kept |= abnormal > _SUSPICIOUS_FROM
    else:
        inner = (np.abs(points / scene.image.shape[1::-1] - 0.5) < 0.5 - _BORDER).all(axis=1)
        lesion = inner & (high > _SUSPICIOUS_FROM) & is_high_grade(np.array(scene.grade))
        choices = [CLASSES.index("HSIL"), NORMAL_INDEX]
        labels = np.select([lesion, abnormal < _SURELY_NORMAL_BELOW], choices, UNGRADED)
        kept |= lesion & (high > 0)
    return replace(scene, points=points[kept], labels=labels[kept], is_field=True)


def _finds(reader: Network, scene: Scene) -> tuple[Floats, Floats]:
    """Places in stored pixels, and a row for each of the network's three opinions of them."""
    image, zoom = resample(scene.image, UM_PER_PX / STORED_UM_PER_PX)
    height, width = image.shape[:2]
    padded = on_glass(image, 0, -height % READER_STRIDE, 0, -width % READER_STRIDE)
    heat = reader(padded[None])[0, : height // 2, : width // 2]
    centres = peaks(heat, _LOOKED_AT_FROM)
    return (centres + 0.5) * zoom - 0.5, heat_at(heat, centres).T


def false_finds(detector: Network, field: Scene, augmenter: Augmenter) -> Scene:
    """The field with what the detector wrongly finds in it, model-labelled as not a cell."""
    image, zoom = resample(field.image, UM_PER_PX / STORED_UM_PER_PX)
    known = field.points
    for seen in (image, augmenter.photograph(image), augmenter.photograph(image)):
        heat = heat_map(detector, seen)
        centres = peaks(heat, _MINED_FROM)
        unsure = heat_at(heat, centres)[:, 0] < _MINED_UP_TO
        found = (centres[unsure] + 0.5) * zoom - 0.5
        apart = np.linalg.norm(found[:, None] - known, axis=2).min(axis=1, initial=np.inf)
        known = np.vstack([known, found[apart * STORED_UM_PER_PX > _CLEARANCE_UM]])
    mined = known[len(field.points) :]
    return replace(field, points=mined, labels=np.full(len(mined), NOT_A_CELL_INDEX))
