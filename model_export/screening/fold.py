"""Trains every network without one fold, and looks at that fold with their int8 copies."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from edge_app.inference.bundle import Bundle, assemble
from edge_app.inference.manifest import Screening
from edge_app.screener.scoring import DETECTOR, OUTLINER
from model_export.datasets import Dataset, Sample
from model_export.export import quantise
from model_export.methods.stage import Stage
from model_export.screening import opinions
from model_export.screening.conditions import CONDITIONS, view_of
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
    features = opinions.features(trainer.cnn(), trainer.lenet())
    return (
        Stage(networks={DETECTOR: trainer.detector, OUTLINER: trainer.outliner()})
        + features
        + opinions.fusions(features, trainer.pool, fusions, trainer.effort, trainer.seed)
        + opinions.glance_and_turns(trainer.glance(), trainer.cnn())
    )


def run_fold(scenes: Sequence[Scene], index: int, effort: float, seed: int, work: Path) -> Fold:
    taught = [scene for scene in scenes if scene.fold != index]
    unseen = [scene for scene in scenes if scene.fold == index]
    trainer = Trainer(taught, effort, seed + 1 + index, work / f"fold{index}")
    stage = all_opinions(trainer, opinions.FUSIONS)
    examples = Dataset("", tuple(sample for scene in taught for sample in scene.samples))
    result = quantise(probe(stage), trial([examples]))

    fields = [scene.samples for scene in unseen if scene.is_field and scene.is_graded]
    views = (view_of(samples, condition) for samples in fields for condition in CONDITIONS)
    return Fold(
        Stage(stage.steps, stage.arrays),
        {name: data for name, data in result.files.items() if name in stage.networks},
        fields,
        [finds for view in views if (finds := finds_in(result.bundle, view))],
        outline_overlaps(result.bundle, [s.source for s in unseen if s.cell is not None]),
    )
