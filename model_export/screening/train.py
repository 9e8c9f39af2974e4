"""`train screening`: from labelled fields and cells to a bundle with its measured figures."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from joblib import Memory, Parallel, delayed
from pydantic import JsonValue
from tqdm import tqdm

from edge_app.errors import InputError
from edge_app.field import Field
from edge_app.slide.rule import AREA_QUANTILES
from model_export.datasets import Dataset
from model_export.datasets.provenance import provenance
from model_export.export import check_destination, export
from model_export.screening import recipes
from model_export.screening.conditions import AS_TAKEN, CONDITIONS
from model_export.screening.figures import ablation, figures, screen_folds
from model_export.screening.fold import Fold, all_opinions, run_fold
from model_export.screening.measures import Comparison, slide_scores
from model_export.screening.scenes import FOLDS, Scene, is_abnormal, load_scenes
from model_export.screening.slide_rule import fit_rule
from model_export.screening.trainer import Trainer
from model_export.screening.trial import trial
from model_export.screening.tuning import tune

PAPER = "lenet-lsvm"
_FINAL_EFFORT = 3.5  # the networks that are shipped learn for longer than those of the folds
_DISCARD_MARGIN = 0.15


def train(
    datasets: Sequence[Dataset],
    out: Path,
    seed: int = 0,
    effort: float = 1.0,
    folds: int = FOLDS,
    jobs: int = 2,
    paper_out: Path | None = None,
) -> None:
    """`paper_out` gets a second bundle: the paper's classifier alone behind the same detector."""
    if paper_out:
        check_destination(paper_out)
    scenes = load_scenes(datasets, seed)
    _check(scenes, folds)
    work = out.with_name(f"{out.name}.work") / _digest(scenes, seed, effort)

    final_effort = _FINAL_EFFORT * effort
    tasks = [delayed(_train_on_all)(scenes, final_effort, seed, work)]
    tasks += [delayed(_kept_fold)(scenes, index, effort, seed, work) for index in range(folds)]
    results = Parallel(jobs, return_as="generator")(tasks)
    _, *tested = tqdm(results, "all the data, and the folds", len(tasks))

    opinions = all_opinions(Trainer(scenes, final_effort, seed, work / "all"), ["svm", "paper"])
    training: dict[str, JsonValue] = {
        **provenance(datasets),
        "settings": {"seed": seed, "effort": effort, "folds": folds},
    }
    for method, recipe, folder in (
        ("screening", recipes.SCREENING, out),
        (PAPER, recipes.PAPER, paper_out),
    ):
        if folder is None:
            continue
        stacks, screening = tune(recipe, [finds for fold in tested for finds in fold.finds])
        screened = screen_folds(recipe, tested, list(CONDITIONS))
        screening = screening.model_copy(update=_usual_looks(screened[AS_TAKEN]))
        measured = figures(screened, tested, screening.slide_rule)
        if recipe is recipes.SCREENING:
            measured["ablation_ap"] = ablation(tested)
        draft = stacks.draft(method, opinions, screening)
        manifest = draft.manifest.model_copy(update={"training": training, "figures": measured})
        export(replace(draft, manifest=manifest), trial(datasets), folder)


def _train_on_all(scenes: Sequence[Scene], effort: float, seed: int, work: Path) -> None:
    trainer = Trainer(scenes, effort, seed, work / "all")
    for train_one in (trainer.outliner, trainer.glance, trainer.cnn, trainer.lenet):
        train_one()


def _kept_fold(scenes: Sequence[Scene], index: int, effort: float, seed: int, work: Path) -> Fold:
    """`work` is named after the scenes and settings, so the index alone tells folds apart."""
    kept = Memory(work / "folds", verbose=0).cache(run_fold, ignore=["scenes", "work"])
    fold: Fold = kept(scenes, index, effort, seed, work)
    return fold


def _check(scenes: Sequence[Scene], folds: int) -> None:
    if not any(scene.nuclei is not None for scene in scenes):
        raise InputError("the outliner needs nucleus masks: add Herlev or BTTFA, or use --from")
    with_lesions = {s.fold for s in scenes if s.is_field and is_abnormal(s.labels).any()}
    if not with_lesions >= {*range(folds)} or len(with_lesions) < 2:
        raise InputError(
            "a screener needs whole fields with marked nuclei, such as CRIC's, and abnormal cells "
            "in every fold; to learn from single cells, use --from"
        )


def _digest(scenes: Sequence[Scene], seed: int, effort: float) -> str:
    """Names a run, so that only the same run is resumed."""
    digest = hashlib.sha256(f"{seed} {effort}".encode())
    for scene in scenes:
        for part in (scene.image, scene.points, scene.labels, np.array(scene.fold)):
            digest.update(part.tobytes())
    return digest.hexdigest()[:12]


def _usual_looks(screened: Sequence[tuple[Comparison, Field]]) -> dict[str, object]:
    """What a slide is held against. A group of fields stands in for a slide."""
    counts: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for compared, field in screened:
        counts[compared.group].append((field.discarded, field.discarded + len(field.cells)))
    discarded, found = np.array([np.sum(pairs, axis=0) for pairs in counts.values()]).T
    areas = [cell.area_um2 for _, field in screened for cell in field.cells]
    return {
        "slide_rule": fit_rule(slide_scores([compared for compared, _ in screened])),
        "nucleus_areas_um2": tuple(np.quantile(areas, AREA_QUANTILES).round(1).tolist()),
        "max_discarded_share": min(float((discarded / (found + 10)).max()) + _DISCARD_MARGIN, 0.9),
    }
