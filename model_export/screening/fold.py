"""Trains every network without one fold, and looks at that fold with their int8 copies."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from edge_app.inference.bundle import Bundle, assemble
from edge_app.inference.manifest import Screening
from edge_app.screener.scoring import DETECTOR, OUTLINER
from model_export.datasets import Dataset, Sample
from model_export.export import quantise
from model_export.methods.stage import Stage
from model_export.screening import opinions
from model_export.screening.conditions import views_of
from model_export.screening.finds import Finds, finds_in
from model_export.screening.outlining import outline_overlaps
from model_export.screening.recipes import Stacks, probe
from model_export.screening.scenes import Scene
from model_export.screening.trainer import Trainer
from model_export.screening.trial import trial


@dataclass(frozen=True)
class Fold:
    opinions: Stage
    """Without its float networks: `files` has the int8 ones."""
    files: dict[str, bytes]
    fields: list[Sequence[Sample]]
    finds: list[Finds]
    overlaps: list[tuple[str, float]]
    """The group and Dice coefficient of each single cell's outline."""

    def bundle(self, stacks: Stacks, screening: Screening) -> Bundle:
        draft = stacks.draft("fold", self.opinions, screening)
        return replace(assemble(draft.manifest, self.files), arrays=draft.arrays)


def all_opinions(trainer: Trainer, fusions: Iterable[str]) -> Stage:
    features = opinions.features(trainer.glance(), trainer.reader(), trainer.lenet())
    return (
        Stage(networks={DETECTOR: trainer.detector(), OUTLINER: trainer.outliner()})
        + features
        + opinions.fusions(features, trainer.pool, fusions, trainer.settings.effort, trainer.seed)
    )


def run_fold(trainer: Trainer, unseen: Sequence[Scene]) -> Fold:
    stage = all_opinions(trainer, opinions.FUSIONS)
    examples = Dataset("", tuple(sample for scene in trainer.scenes for sample in scene.samples))
    result = quantise(probe(stage), trial([examples]))

    fields = [s for s in unseen if s.grade is not None or (s.is_field and s.is_graded)]
    # Which cells make an abnormal field so is unknown, so it can teach no weights.
    views = (view for field in fields if not field.hides_lesion for view in views_of(field.samples))
    return Fold(
        Stage(stage.steps, stage.arrays),
        {name: data for name, data in result.files.items() if name in stage.networks},
        [field.samples for field in fields],
        [finds for view in views if (finds := finds_in(result.bundle, view))],
        outline_overlaps(result.bundle, [s.source for s in unseen if s.cell is not None]),
    )
