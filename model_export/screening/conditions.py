"""A labelled field as other cameras and objectives would have shown it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto

import cv2
import numpy as np

from calibration.arrays import Floats, Integers, Pixels
from edge_app.vision.working import UM_PER_PX
from model_export.datasets import Sample
from model_export.screening.augment import recompress
from model_export.screening.gaps import has_gaps, read_filled
from model_export.screening.scenes import class_indices, is_abnormal, scale_of

AS_TAKEN = "as taken"


class Kind(Enum):
    WHOLE = auto()
    """A field with marked cells."""
    PARTIAL = auto()
    """Only the surroundings of its marked cells."""
    NORMAL = auto()
    """A field that was graded as a whole, as was the next."""
    ABNORMAL = auto()


@dataclass(frozen=True)
class Truth:
    """What people said of a field. Points are in micrometres."""

    group: str
    points: Floats
    labels: Integers
    kind: Kind = Kind.WHOLE
    condition: str = AS_TAKEN

    @property
    def is_normal(self) -> bool:
        """Other fields may hold abnormal cells that nobody marked."""
        return self.kind in (Kind.WHOLE, Kind.NORMAL) and not is_abnormal(self.labels).any()


@dataclass(frozen=True)
class View:
    truth: Truth
    rgb: Pixels
    um_per_px: float
    stated_um_per_px: float
    """What the screener is told."""


Condition = Callable[[Pixels, float, np.random.Generator], tuple[Pixels, float, float]]
"""From an image and its scale to the changed image, its true scale and its stated scale."""


def _as_taken(rgb: Pixels, scale: float, _: np.random.Generator) -> tuple[Pixels, float, float]:
    return rgb, scale, scale


def _cheap(rgb: Pixels, scale: float, rng: np.random.Generator) -> tuple[Pixels, float, float]:
    """Dim, tinted, vignetted, soft, noisy, JPEG, and with the scale 10% off either way."""
    down, across = (np.linspace(-1, 1, side, dtype=np.float32) ** 2 for side in rgb.shape[:2])
    vignette = 1 - 0.15 * (down[:, None] + across)[..., None]
    lamp = (0.7 * rng.uniform(0.85, 1.15, 3)).astype(np.float32)
    seen = cv2.GaussianBlur(rgb, (0, 0), 0.4 / scale) * lamp * vignette
    seen += 5 * rng.standard_normal(rgb.shape, np.float32)
    return recompress(seen.clip(0, 255).astype(np.uint8), 60), scale, scale * rng.choice([0.9, 1.1])


def _at_10x(rgb: Pixels, scale: float, _: np.random.Generator) -> tuple[Pixels, float, float]:
    soft, zoom = cv2.GaussianBlur(rgb, (0, 0), 0.5 / scale), scale / UM_PER_PX
    small = cv2.resize(soft, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    return small, UM_PER_PX, UM_PER_PX


CONDITIONS: dict[str, Condition] = {AS_TAKEN: _as_taken, "cheap camera": _cheap, "10×": _at_10x}


def view_of(samples: Sequence[Sample], condition: str = AS_TAKEN) -> View:
    """`samples` are the labelled points of one image, or its one label."""
    first, scale = samples[0], scale_of(samples[0])
    rng = np.random.default_rng(list(first.path.name.encode()))
    rgb, true, stated = CONDITIONS[condition](read_filled(first.path, scale), scale, rng)
    marked = [sample for sample in samples if sample.point]
    points = (np.reshape([sample.point for sample in marked], (-1, 2)) + 0.5) * scale
    truth = Truth(first.group, points, class_indices(marked), _kind(samples), condition)
    return View(truth, rgb, true, stated)


def views_of(samples: Sequence[Sample]) -> list[View]:
    """Whole fields with marked cells are measured under every condition."""
    conditions = CONDITIONS if _kind(samples) is Kind.WHOLE else [AS_TAKEN]
    return [view_of(samples, condition) for condition in conditions]


def _kind(samples: Sequence[Sample]) -> Kind:
    if samples[0].point:
        return Kind.PARTIAL if has_gaps(samples[0].path) else Kind.WHOLE
    return Kind.ABNORMAL if is_abnormal(class_indices(samples)).any() else Kind.NORMAL
