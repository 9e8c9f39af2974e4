"""One frame to scored cells."""

from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np

from calibration.arrays import Floats, Pixels
from edge_app.errors import InputError
from edge_app.field import CLASSES, Cell, Field, Rejection
from edge_app.inference.bundle import Bundle
from edge_app.screener.scoring import (
    NORMAL_COLUMN,
    NOT_A_CELL_COLUMN,
    OUTLINER,
    abnormality,
    decide,
    find,
    high_grade,
    observe,
    score,
    screening_of,
)
from edge_app.screener.selftest import open_tested
from edge_app.vision.clusters import dense_clusters
from edge_app.vision.nuclei import heat_at
from edge_app.vision.outlines import outline
from edge_app.vision.quality import judge, rejected
from edge_app.vision.stain import Stain
from edge_app.vision.working import Working, prepare

_PLAIN_LOG_ODDS = -1.5  # fainter finds are only looked at to be safe, and most are nothing
_BATCH = 512  # finds scored at a time, so that memory does not grow with a crowded image


class Screener:
    """Finds, outlines and scores a field's epithelial cells. One thread may use it at a time."""

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        self.screening = screening_of(bundle.manifest)

    @classmethod
    def load(cls, bundle: str | Path | None = None, threads: int = 1) -> Self:
        """Opens a folder, a zip or a shipped bundle's name, and runs its self-test."""
        return cls(open_tested(bundle, threads))

    def analyse(
        self, rgb: Pixels, um_per_px: float, thorough: bool = False, allowance: int | None = None
    ) -> Field:
        """`rgb` is uint8, height × width × 3. A frame that is no use comes back rejected."""
        if rgb.dtype != np.uint8 or rgb.ndim != 3 or rgb.shape[2] != 3 or not rgb.size:
            raise InputError(f"a field is uint8, height × width × 3, not {rgb.dtype} {rgb.shape}")
        frame = prepare(rgb, um_per_px)
        verdict, stain = judge(frame), Stain.of(frame)
        height, width = rgb.shape[:2]
        field = Field(width, height, um_per_px, verdict.ground, verdict.blur_um, verdict.rejection)
        if not field.accepted:
            return field
        if reason := stain.rejection():
            return _rejected(field, reason)

        heat, centres = find(self.bundle, frame.image)
        if stain.lacks_nuclei(int((heat_at(heat, centres)[:, 0] > _PLAIN_LOG_ODDS).sum())):
            return _rejected(field, Rejection.NOT_PAP)
        batches = [
            self._cells(frame, heat, centres[start : start + _BATCH])
            for start in range(0, len(centres), _BATCH)
        ]
        return replace(
            field,
            cells=tuple(cell for cells, _ in batches for cell in cells),
            clusters=dense_clusters(frame, centres),
            discarded=sum(discarded for _, discarded in batches),
        )

    def _cells(self, frame: Working, heat: Floats, centres: Floats) -> tuple[list[Cell], int]:
        """The epithelial cells among these finds, and how many plain nuclei were set aside."""
        inputs = observe(self.bundle, frame.image, heat, centres)
        probabilities = score(self.bundle, inputs)
        labels = decide(probabilities, self.screening)
        kept = labels != NOT_A_CELL_COLUMN
        discarded = int((~kept & (inputs["heat"][:, 0] > _PLAIN_LOG_ODDS)).sum())
        if not kept.any():
            return [], discarded
        outlines = outline(self.bundle.networks[OUTLINER], frame.image, centres[kept])
        rows = zip(
            frame.to_source(centres[kept]).tolist(),
            outlines.area_um2.tolist(),
            labels[kept].tolist(),
            abnormality(probabilities[kept]).tolist(),
            high_grade(probabilities[kept]).tolist(),
            frame.to_source(outlines.corners),
            strict=True,
        )
        cells = [
            Cell(x, y, area, CLASSES[label], chance, high, label != NORMAL_COLUMN, corners)
            for (x, y), area, label, chance, high, corners in rows
        ]
        return cells, discarded


def _rejected(field: Field, reason: Rejection) -> Field:
    return replace(field, rejection=reason, ground=rejected(reason).ground)
