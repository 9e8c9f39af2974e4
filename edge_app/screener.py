"""One frame to scored cells."""

from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np

from calibration.arrays import Floats, Pixels
from calibration.scores import logit
from edge_app.errors import InputError
from edge_app.field import CLASSES, NOT_A_CELL, Cell, Field
from edge_app.inference.bundle import Bundle
from edge_app.scoring import DETECTOR, abnormality, decide, observe, score, screening_of
from edge_app.selftest import open_tested
from edge_app.vision.clusters import dense_clusters
from edge_app.vision.nuclei import heat_map, peaks
from edge_app.vision.quality import judge
from edge_app.vision.working import UM_PER_PX, Working, prepare

_BORDER_PX = 2 / UM_PER_PX  # a nucleus centred nearer the edge than 2 µm is mostly outside
_BATCH = 512  # finds scored at a time, so that memory does not grow with a crowded image


class Screener:
    """Finds, outlines and scores the epithelial cells of a field. One thread may use it at a time."""

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        self.screening = screening_of(bundle.manifest)

    @classmethod
    def load(cls, bundle: str | Path | None = None, threads: int = 1) -> Self:
        """Opens a folder, a zip or a shipped bundle's name, and runs its self-test."""
        return cls(open_tested(bundle, threads))

    def analyse(self, rgb: Pixels, um_per_px: float) -> Field:
        """`rgb` is uint8, height × width × 3. A frame that is no use comes back rejected."""
        if rgb.dtype != np.uint8 or rgb.ndim != 3 or rgb.shape[2] != 3 or not rgb.size:
            raise InputError(f"a field is uint8, height × width × 3, not {rgb.dtype} {rgb.shape}")
        frame = prepare(rgb, um_per_px)
        verdict = judge(frame)
        height, width = rgb.shape[:2]
        field = Field(width, height, um_per_px, verdict.ground, verdict.blur_um, verdict.rejection)
        if not field.accepted:
            return field

        heat = heat_map(self.bundle.networks[DETECTOR], frame.image)
        centres = peaks(heat, float(logit(np.array(self.screening.detection_threshold))))
        far_corner = np.array(frame.image.shape[1::-1]) - 1
        centres = centres[
            ((centres > _BORDER_PX) & (centres < far_corner - _BORDER_PX)).all(axis=1)
        ]
        cells = [
            cell
            for start in range(0, len(centres), _BATCH)
            for cell in self._cells(frame, heat, centres[start : start + _BATCH])
        ]
        return replace(
            field,
            cells=tuple(cells),
            clusters=dense_clusters(frame, centres),
            discarded=len(centres) - len(cells),
        )

    def _cells(self, frame: Working, heat: Floats, centres: Floats) -> list[Cell]:
        inputs, outlines = observe(self.bundle, frame.image, heat, centres)
        probabilities = score(self.bundle, inputs)
        rows = zip(
            frame.to_source(centres).tolist(),
            outlines.area_um2.tolist(),
            (CLASSES[index] for index in decide(probabilities, self.screening)),
            abnormality(probabilities).tolist(),
            frame.to_source(outlines.corners),
            strict=True,
        )
        return [
            Cell(x, y, area, label, chance, chance >= self.screening.flag_threshold, corners)
            for (x, y), area, label, chance, corners in rows
            if label != NOT_A_CELL
        ]
