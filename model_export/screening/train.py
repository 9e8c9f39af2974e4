"""`train screening`: from labelled fields and cells to a bundle with its measured figures."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import joblib
import numpy as np
from joblib import Parallel, delayed
from pydantic import JsonValue
from tqdm import tqdm

import calibration
import edge_app
import model_export
from edge_app.errors import InputError
from edge_app.slide.rule import AREA_QUANTILES
from model_export.datasets import Dataset
from model_export.datasets.provenance import provenance
from model_export.export import check_destination, export
from model_export.methods.settings import ScreeningSettings
from model_export.screening import recipes
from model_export.screening.conditions import AS_TAKEN, Kind
from model_export.screening.figures import Screened, ablation, figures, screen_folds
from model_export.screening.fold import Fold, all_opinions, run_fold
from model_export.screening.scenes import Scene, is_abnormal, load_scenes
from model_export.screening.slide_rule import fit_rule
from model_export.screening.trainer import Trainer
from model_export.screening.trial import trial
from model_export.screening.tuning import tune

PAPER = "lenet-lsvm"
_SOURCES = [Path(package.__path__[0]) for package in (calibration, edge_app, model_export)]
_DISCARD_MARGIN = 0.15


def train(datasets: Sequence[Dataset], out: Path, settings: ScreeningSettings) -> None:
    if settings.paper_out:
        check_destination(settings.paper_out)
    scenes = load_scenes(datasets, settings.seed)
    _check(scenes, settings.folds)
    work = out.with_name(f"{out.name}.work") / run_name(scenes, settings)

    shipped = Trainer(scenes, settings, None if settings.refit else 0, work)
    tasks = [delayed(_train_all_networks)(shipped)] if settings.refit else []
    tasks += [delayed(_kept_fold)(scenes, settings, index, work) for index in range(settings.folds)]
    results = Parallel(settings.jobs, return_as="generator")(tasks)
    tested = [fold for fold in tqdm(results, "training", len(tasks)) if fold]

    opinions = all_opinions(shipped, ["svm", "paper"])
    used = settings.model_dump(mode="json", exclude={"jobs", "paper_out"})
    training: dict[str, JsonValue] = {**provenance(datasets), "settings": used}
    for method, recipe, folder in (
        ("screening", recipes.SCREENING, out),
        (PAPER, recipes.PAPER, settings.paper_out),
    ):
        if folder is None:
            continue
        stacks, screening = tune(recipe, [finds for fold in tested for finds in fold.finds])
        screened = screen_folds(recipe, tested)
        as_taken = [one for one in screened if one.compared.truth.condition == AS_TAKEN]
        rule = fit_rule([one.compared for one in as_taken], screening)
        screening = screening.model_copy(update={"slide_rule": rule, **_usual_looks(as_taken)})
        measured = figures(screened, tested, rule)
        if recipe is recipes.SCREENING:
            measured["ablation"] = ablation(tested)
        draft = stacks.draft(method, opinions, screening)
        manifest = draft.manifest.model_copy(update={"training": training, "figures": measured})
        export(replace(draft, manifest=manifest), trial(datasets), folder)


def _train_all_networks(trainer: Trainer) -> None:
    for train_one in (
        trainer.reader,
        trainer.detector,
        trainer.outliner,
        trainer.glance,
        trainer.lenet,
    ):
        train_one()


def _kept_fold(
    scenes: Sequence[Scene], settings: ScreeningSettings, index: int, work: Path
) -> Fold:
    path = work / f"fold{index}" / "finds.joblib"
    if not path.exists():
        unseen = [scene for scene in scenes if scene.fold == index]
        fold = run_fold(Trainer(scenes, settings, index, work), unseen)
        joblib.dump(fold, partial := path.with_stem("partial"))
        partial.replace(path)
    kept: Fold = joblib.load(path)
    return kept


def _check(scenes: Sequence[Scene], folds: int) -> None:
    if not any(scene.nuclei is not None for scene in scenes):
        raise InputError("the outliner needs nucleus masks: add Herlev or BTTFA, or use --from")
    with_lesions = {s.fold for s in scenes if s.is_field and is_abnormal(s.labels).any()}
    if not with_lesions >= {*range(folds)} or len(with_lesions) < 2:
        raise InputError(
            "a screener needs whole fields with marked nuclei, such as CRIC's, and abnormal cells "
            "in every fold; to learn from single cells, use --from"
        )


def run_name(scenes: Sequence[Scene], settings: ScreeningSettings) -> str:
    """Changes with the data, the settings and the code, so that only the same run is resumed."""
    digest = hashlib.sha256(
        settings.model_dump_json(exclude={"jobs", "folds", "refit", "paper_out"}).encode()
    )
    for source in sorted(file for folder in _SOURCES for file in folder.rglob("*.py")):
        digest.update(source.read_bytes())
    for scene in scenes:
        for part in (scene.image, scene.points, scene.labels, scene.nuclei, scene.cell):
            digest.update(b"" if part is None else part.tobytes())
        digest.update(repr((scene.fold, scene.grade, scene.source.group)).encode())
    return digest.hexdigest()[:12]


def _usual_looks(screened: Sequence[Screened]) -> dict[str, object]:
    """What a slide is held against. A group of fields stands in for a slide."""
    counts: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for field, compared, _ in screened:
        if compared.truth.kind is not Kind.PARTIAL:
            counts[compared.truth.group].append(
                (field.discarded, field.discarded + len(field.cells))
            )
    discarded, found = np.array([np.sum(pairs, axis=0) for pairs in counts.values()]).T
    areas = [
        cell.area_um2
        for field, compared, _ in screened
        if compared.truth.kind is Kind.WHOLE
        for cell in field.cells
    ]
    return {
        "nucleus_areas_um2": tuple(np.quantile(areas, AREA_QUANTILES).round(1).tolist()),
        "max_discarded_share": min(float((discarded / (found + 10)).max()) + _DISCARD_MARGIN, 0.9),
    }
