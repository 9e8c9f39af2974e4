"""What the networks learn from, real and made, and how often each kind is shown."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from edge_app.inference.network import Network
from model_export.screening.collage import collages
from model_export.screening.cutouts import cutouts
from model_export.screening.heat import Mixture
from model_export.screening.labelling import labelled
from model_export.screening.scenes import NORMAL_INDEX, NOT_A_CELL_INDEX, Scene
from model_export.screening.sheets import sheets

_COPIES_OF_A_CELL = 5
_SHEETS_PER_FIELD = 2


@dataclass(frozen=True)
class Material:
    whole: Sequence[Scene]
    """Fields whose cells people marked and graded."""
    partial: Sequence[Scene]
    normal: Sequence[Scene]
    """Fields that were graded as a whole, as were the next."""
    abnormal: Sequence[Scene]
    ungraded: Sequence[Scene]
    singles: Sequence[Scene]
    pasted: Sequence[Scene]
    sheets: Sequence[Scene]

    @classmethod
    def of(cls, scenes: Sequence[Scene], rng: np.random.Generator) -> Self:
        marked = [scene for scene in scenes if scene.is_field and scene.is_graded]
        whole = [field for field in marked if not field.has_gaps]
        normal = [scene for scene in scenes if scene.grade == NORMAL_INDEX]
        singles = [scene for scene in scenes if not scene.is_field and scene.grade is None]
        masked, made = [one for one in singles if one.cell is not None], cutouts(marked, rng)
        made_cells = [one for one in made if one.labels[0] != NOT_A_CELL_INDEX]
        count = _SHEETS_PER_FIELD * len(whole)
        return cls(
            whole=whole,
            partial=[field for field in marked if field.has_gaps],
            normal=normal,
            abnormal=[scene for scene in scenes if scene.hides_lesion],
            ungraded=[scene for scene in scenes if scene.is_field and not scene.is_graded],
            singles=singles + made,
            # On normal fields too, or a laboratory that has only those would pass for normal.
            pasted=collages(whole + normal, _COPIES_OF_A_CELL * masked + made, rng),
            sheets=sheets(made_cells, count, rng) + sheets(masked, count, rng),
        )

    def labelled_by(self, reader: Network) -> Self:
        whole, normal, abnormal = (
            [labelled(reader, scene) for scene in scenes]
            for scenes in (self.whole, self.normal, self.abnormal)
        )
        return replace(self, whole=whole, normal=normal, abnormal=abnormal)

    def for_reader(self) -> Mixture:
        return self._mixed(0.42, 0.16, 0.21, 0.04, 0.09, 0.05, 0.03)

    def for_detector(self) -> Mixture:
        """More of the whole fields: a small network pays for each further set with another."""
        return self._mixed(0.55, 0.12, 0.19, 0.02, 0.06, 0.025, 0.035)

    def for_patches(self, false_finds: Sequence[Scene]) -> Mixture:
        return [
            (self.whole, 0.42),
            (false_finds, 0.14),
            (self.partial, 0.12),
            (self.pasted, 0.17),
            (self.singles, 0.03),
            (self.sheets, 0.02),
            (self.normal, 0.06),
            (self.abnormal, 0.04),
        ]

    def _mixed(self, *shares: float) -> Mixture:
        with_nuclei = [scene for scene in self.abnormal if len(scene.points)]
        sources = (
            self.whole,
            self.partial,
            self.pasted,
            self.sheets,
            self.normal,
            with_nuclei,
            self.ungraded,
        )
        return list(zip(sources, shares, strict=True))
