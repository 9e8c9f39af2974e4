"""One frame to scored cells."""

from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np

from calibration.arrays import Floats, Pixels
from edge_app.errors import InputError
from edge_app.field import CLASSES, Cell, Field, Group, Rejection
from edge_app.inference.bundle import Bundle
from edge_app.screener.candidates import candidates
from edge_app.screener.groups import crowded_groups
from edge_app.screener.scoring import (
    NORMAL_COLUMN,
    OUTLINER,
    abnormality,
    at_site,
    find,
    grade,
    high_grade,
    is_discarded,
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
        """`rgb` is uint8, height × width × 3. A frame that is no use comes back rejected.

        `thorough` adds the second reading, of `allowance` cells at most. It changes scores, and
        never which cells there are.
        """
        if rgb.dtype != np.uint8 or rgb.ndim != 3 or rgb.shape[2] != 3 or not rgb.size:
            raise InputError(f"a field is uint8, height × width × 3, not {rgb.dtype} {rgb.shape}")
        frame = prepare(rgb, um_per_px)
        quality, stain = judge(frame), Stain(frame)
        height, width = rgb.shape[:2]
        field = Field(width, height, um_per_px, quality.ground, quality.blur_um, quality.rejection)
        if field.rejection is Rejection.BLURRED and stain.is_foreign():  # no focus would help it
            return _rejected(field, Rejection.NOT_PAP)
        if not field.accepted:
            return field
        if reason := stain.rejection():
            return _rejected(field, reason)

        heat, centres = find(self.bundle, frame.image)
        site = self.bundle.manifest.site
        chances = self._read(frame, heat, centres, thorough=False)
        kept = ~is_discarded(at_site(chances, site), self.screening)
        nuclei, chances = centres[kept], chances[kept]
        if thorough:
            rows, unread = candidates(chances, self.screening, allowance)
            chances[rows] = self._read(frame, heat, nuclei[rows], thorough=True)
            field = replace(field, second_readings=len(rows), unread=unread)
        cells, groups = self._findings(frame, nuclei, at_site(chances, site))
        return replace(
            field,
            cells=cells,
            groups=groups,
            clusters=dense_clusters(frame),
            discarded=int((heat_at(heat, centres[~kept])[:, 0] > _PLAIN_LOG_ODDS).sum()),
        )

    def _read(self, frame: Working, heat: Floats, centres: Floats, thorough: bool) -> Floats:
        chances = np.empty((len(centres), len(CLASSES)), np.float32)
        for rows in _batches(len(centres)):
            inputs = observe(self.bundle, frame.image, heat, centres[rows], thorough)
            chances[rows] = score(self.bundle, inputs, thorough)
        return chances

    def _findings(
        self, frame: Working, centres: Floats, chances: Floats
    ) -> tuple[tuple[Cell, ...], tuple[Group, ...]]:
        places, high_scores = frame.to_source(centres), high_grade(chances)
        groups = crowded_groups(centres, places, high_scores, self.screening.group_threshold)
        in_flagged_group = np.zeros(len(centres), bool)
        in_flagged_group[[cell for group in groups if group.flagged for cell in group.cells]] = True
        outliner = self.bundle.networks[OUTLINER]
        outlines = [
            outline(outliner, frame.image, centres[rows]) for rows in _batches(len(centres))
        ]
        rows = zip(
            places.tolist(),
            (area for some in outlines for area in some.area_um2.tolist()),
            grade(chances, self.screening, in_flagged_group).tolist(),
            abnormality(chances).tolist(),
            high_scores.tolist(),
            (corners for some in outlines for corners in frame.to_source(some.corners)),
            strict=True,
        )
        cells = tuple(
            Cell(x, y, area, CLASSES[label], chance, high, label != NORMAL_COLUMN, corners)
            for (x, y), area, label, chance, high, corners in rows
        )
        return cells, groups


def _batches(count: int) -> list[slice]:
    return [slice(start, start + _BATCH) for start in range(0, count, _BATCH)]


def _rejected(field: Field, reason: Rejection) -> Field:
    return replace(field, rejection=reason, ground=rejected(reason).ground)
