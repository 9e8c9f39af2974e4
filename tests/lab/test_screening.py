"""Training, adapting and evaluating a screener, on a little real data."""

import csv

import numpy as np
from PIL import Image
from safetensors.numpy import save_file

from edge_app import Screener
from edge_app.capture.images import read_image
from model_export import export
from model_export.datasets import load
from model_export.methods.settings import ScreeningSettings
from model_export.screening import opinions, recipes, slide_rule, trainer, trial
from model_export.screening import train as training
from model_export.screening.gaps import read_filled
from model_export.screening.scenes import load_scenes
from model_export.screening.train import run_name, train
from tests.lab.resnets import thin_resnet


def few(dataset, count):
    """Every sample of some of the images."""
    paths = sorted({sample.path for sample in dataset.samples})
    chosen = set(paths[:: len(paths) // count])
    return dataset.where(sample.path in chosen for sample in dataset.samples)


def as_table(dataset, folder):
    folder.mkdir()
    with (folder / "labels.csv").open("w", newline="", encoding="utf-8") as table:
        rows = [
            (s.path, s.label, s.group, *(s.point or "  "), s.um_per_px) for s in dataset.samples
        ]
        csv.writer(table).writerows([("path", "label", "group", "x", "y", "um_per_px"), *rows])
    return folder


def test_training_ends_in_a_bundle_that_screens_and_holds_its_figures(data, tmp_path, monkeypatch):
    # So short a training leaves most cells at the threshold, where int8 and float must differ.
    monkeypatch.setattr(export, "MIN_AGREEMENT", 0.5)
    steps = {"reader": 400, "detector": 12_000, "outliner": 400, "lenet": 400, "glance": 4000}
    monkeypatch.setattr(trainer, "_STEPS", steps)
    monkeypatch.setattr(trainer, "_MIN_STEPS", 1)
    monkeypatch.setattr(slide_rule, "_SLIDES", 3)
    monkeypatch.setattr(trial, "_FIELDS", 4)
    monkeypatch.setattr(recipes, "GATE", 0.01)
    monkeypatch.setattr(opinions, "_FUSION_PATCHES", 3000)
    save_file(thin_resnet(), tmp_path / "model.safetensors")
    cric = load(data / "cric")
    lesions = {sample.path for sample in cric.samples if sample.label == "LSIL"}
    others = {"herlev": 60, "cric_partial": 10, "lbc": 20}
    datasets = [few(cric.where(s.path in lesions for s in cric.samples), 15)]
    datasets += [few(load(data / name), count) for name, count in others.items()]
    settings = ScreeningSettings(effort=0.01, folds=1, refit=False, jobs=1, weights=str(tmp_path))
    train(datasets, tmp_path / "new", settings)
    screener = Screener.load(tmp_path / "new")
    assert screener.analyse(read_image(datasets[0].samples[0].path), 0.25, thorough=True).cells
    figures = screener.bundle.manifest.figures
    assert figures["fields"]["as taken"]["detection_f1"]["value"] > 0.1
    assert "without texture and LeNet-5" in figures["ablation"]
    assert figures["flagged"]["partial fields"] and figures["flagged"]["normal fields"]
    assert (tmp_path / "new.float/reader.onnx").exists()


def test_finished_networks_are_not_reused_after_a_change_of_code_or_settings(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "_SOURCES", [tmp_path])
    (source := tmp_path / "networks.py").write_text("WIDTH = 16")
    before = run_name([], ScreeningSettings())
    assert (
        run_name([], ScreeningSettings(jobs=1))
        == before
        != run_name([], ScreeningSettings(effort=2))
    )
    source.write_text("WIDTH = 32")
    assert run_name([], ScreeningSettings()) != before


def test_gaps_of_a_partial_field_fade_into_glass_and_its_crops_stay_as_they_are(data):
    path = load(data / "cric_partial").samples[0].path
    with Image.open(path) as image:
        rgba = np.asarray(image)
    filled, shown = read_filled(path, 0.25), rgba[..., 3] == 255
    assert np.abs(filled[shown] - rgba[shown][:, :3].astype(int)).max() <= 1
    assert np.median(filled[~shown]) > 240 > filled[~shown].min()


def test_every_copy_of_a_group_lies_in_one_fold(data):
    scenes = load_scenes([few(load(data / "herlev"), 120)])
    assert len({(s.source.group, s.fold) for s in scenes}) == len({s.source.group for s in scenes})


def test_evaluation_takes_marked_fields_graded_fields_and_single_cells(lab, data, tmp_path):
    counts = {"cric": 4, "lbc": 12, "sipakmed": 40}
    tables = [as_table(few(load(data / n), count), tmp_path / n) for n, count in counts.items()]
    printed = lab("evaluate", "screening", *tables, "--um-per-px=0.47", "--out", tmp_path).stdout
    assert "cric, TRAINING DATA" in printed and "lbc, groups not trained on: fields" in printed
    for measure in ("abnormal_cell_ap", "H-mean", "AUC", "missed or discarded"):
        assert measure in printed
