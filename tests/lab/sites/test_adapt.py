"""Adapting to a site, for which SIPaKMeD's cells stand in: no shipped network has seen them."""

import csv

import numpy as np
import pytest

from edge_app import Screener
from edge_app.capture.images import read_image
from edge_app.inference.bundle import read_bundle
from model_export.datasets import load
from model_export.errors import ExportError
from model_export.screening import adapt
from model_export.sites.site_folds import Weights

_GRADES = {"koilocytotic": "LSIL", "dyskeratotic": "ASC-US"}


def table_of(samples, folder, grades=_GRADES):
    rows = [(s.path, grades.get(s.label.lower(), "NILM"), s.group, s.um_per_px) for s in samples]
    with (folder / "labels.csv").open("w", newline="", encoding="utf-8") as table:
        csv.writer(table).writerows([("path", "label", "group", "um_per_px"), *rows])
    return folder


@pytest.fixture(scope="module")
def cells(data):
    return load(data / "sipakmed").samples[::32]


@pytest.fixture(scope="module")
def adapted(lab, cells, tmp_path_factory):
    folder = table_of(cells, tmp_path_factory.mktemp("site"))
    lab(
        "train",
        "screening",
        folder,
        "--from=screening",
        "--out",
        folder / "new",
        "--set=effort=0.25",
    )
    return folder / "new"


def test_adapting_helps_at_the_site_and_leaves_the_networks_and_the_cells(data, adapted):
    (_, old_files), (new, new_files) = read_bundle("screening"), read_bundle(adapted)
    figures = new.figures["held_out"]
    assert figures["new"]["AUC"]["value"] > figures["old"]["AUC"]["value"] + 0.1
    assert all(new_files[name] == old_files[name] for name in old_files if "tflite" in name)
    rgb = read_image(data / "lbc/HSIL/2_03.jpg")
    old, new = (Screener.load(name).analyse(rgb, 0.47, True).cells for name in (None, adapted))
    assert [(cell.x, cell.y) for cell in old] == [(cell.x, cell.y) for cell in new]
    assert [cell.score for cell in old] != [cell.score for cell in new]


def test_bundle_holds_a_fit_without_each_of_its_slides_but_not_their_names(cells, adapted):
    weights = Weights.read(adapted)
    keys = {weights.without([cell.group]).key for cell in cells}
    assert len(keys) == 4 and weights.key not in keys
    assert weights.without(["a slide of next year"]) is weights
    assert cells[0].group not in (adapted / "manifest.json").read_text()


def weighing(factor, bias):
    arrays = {"weights": np.array([[factor], [0.0]]), "bias": np.array([bias])}
    return lambda *_: adapt.step("linear", "site_both", output="site_odds", **arrays)


def test_adapted_model_that_is_worse_is_not_written(cells, tmp_path, monkeypatch):
    monkeypatch.setattr(adapt, "_weighing", weighing(-1, 0))
    with pytest.raises(ExportError, match="worse"):
        adapt.adapt("screening", [load(table_of(cells, tmp_path))], tmp_path / "worse", 0, 0.1)
    assert not (tmp_path / "worse").exists()


def test_model_that_ranks_cells_well_but_loses_a_high_grade_slide_is_not_written(
    cells, tmp_path, monkeypatch
):
    monkeypatch.setattr(adapt, "_weighing", weighing(1, -12))
    monkeypatch.setattr(adapt, "_figures", lambda *_: {"AUC": adapt.Estimate(0.9, 0.8, 1)})
    site = load(table_of(cells, tmp_path, dict.fromkeys(_GRADES, "HSIL")))
    with pytest.raises(ExportError, match="high-grade slides"):
        adapt.adapt("screening", [site], tmp_path / "new", 0, 0.1)
    assert not (tmp_path / "new").exists()


def fit_each_fold(sizes, abnormal_counts):
    random, manifest = np.random.default_rng(0), read_bundle("screening")[0]
    groups = np.repeat(np.arange(len(sizes)), sizes)
    abnormal = np.concatenate(
        [np.arange(n) < k for n, k in zip(sizes, abnormal_counts, strict=True)]
    )
    scores = random.dirichlet(np.ones(len(manifest.classes)), len(groups)).astype("f4")
    features = (random.normal(size=(len(groups), 8)) + 3 * abnormal[:, None]).astype("f4")
    folds = adapt._dealt(abnormal, groups, 4, 2)
    for rows in (folds != fold for fold in range(4)):
        values = {"scores": scores[rows], "reader": features[rows]}
        yield adapt._site_stage(manifest, values, abnormal[rows], groups[rows], 2)


def test_fewest_slides_that_are_asked_for_can_be_fitted():
    assert all(
        fit.arrays for fit in fit_each_fold([60, 9, 9, 9, 9, 9, 2, 2], [30, 4, 4, 4] + [0] * 4)
    )


def test_cells_that_all_come_from_two_slides_are_refused_in_words():
    with pytest.raises(ExportError, match="more slides"):
        list(fit_each_fold([60, 3, 2, 3, 3, 60, 3, 2], [60, 3, 2, 1, 2, 0, 0, 0]))


def test_too_few_cells_to_adapt_on_are_refused(lab, cells, tmp_path):
    site = table_of(cells[::8], tmp_path)
    words = ["train", "screening", site, "--from=screening", "--out", tmp_path / "out"]
    assert "too few new abnormal cells" in lab(*words, status=2).output
