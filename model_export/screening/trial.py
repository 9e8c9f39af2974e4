"""The real images on which a screener's int8 and float networks must agree."""

from collections.abc import Sequence
from itertools import cycle
from typing import TypeVar

import numpy as np

from calibration.arrays import Floats
from edge_app.inference.bundle import Bundle
from edge_app.screener import Screener
from edge_app.screener.classifier import Classifier
from edge_app.screener.scoring import OUTLINER
from edge_app.vision.outlines import outline
from model_export.datasets import Dataset, merge
from model_export.datasets.patches import read_patches
from model_export.export import Trial
from model_export.screening.conditions import CONDITIONS, view_of
from model_export.screening.measures import Comparison
from model_export.screening.scenes import NORMAL_INDEX, NOT_A_CELL_INDEX, by_image, is_whole_field

T = TypeVar("T")

_FIELDS = 30
_SINGLE_CELLS = 120


def trial(datasets: Sequence[Dataset]) -> Trial:
    """Decides, for each labelled cell, whether it is flagged. Cameras and objectives vary."""
    images = by_image(s for s in merge(datasets).samples if s.point or not s.mask).values()
    fields = [samples for samples in images if is_whole_field(samples)]
    singles = [] if fields else [sample for samples in images for sample in samples]
    views = [view_of(*pair) for pair in zip(_some(fields, _FIELDS), cycle(CONDITIONS))]

    def in_fields(bundle: Bundle) -> Floats:
        screener = Screener(bundle)
        fields = ((v, screener.analyse(v.rgb, v.stated_um_per_px, thorough=True)) for v in views)
        compared = (Comparison.of(*pair) for pair in fields)
        return np.concatenate([field.at_points(field.flagged) for field in compared])

    def in_patches(bundle: Bundle) -> Floats:
        some = _some(singles, _SINGLE_CELLS)
        classifier, patches = Classifier(bundle), read_patches(bundle.manifest, some)
        for patch in patches:  # no decision needs the outliner, but its ranges are set here too
            outline(bundle.networks[OUTLINER], patch, np.full((1, 2), len(patch) / 2))
        labels = classifier.choose(classifier.run(patches)["scores"])
        return ~np.isin(labels, (NORMAL_INDEX, NOT_A_CELL_INDEX))

    return in_fields if fields else in_patches


def _some(items: Sequence[T], count: int) -> list[T]:
    return list(items[:: max(len(items) // count, 1)][:count])
