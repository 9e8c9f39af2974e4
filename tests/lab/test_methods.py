"""Each method, from a folder of images to a bundle that the device runs."""

import json
import shutil
from dataclasses import replace

import cv2
import keras
import numpy as np
import pytest
from click.testing import CliRunner
from safetensors.numpy import save_file

from edge_app.cli import main
from edge_app.screener.classifier import Classifier
from model_export import comparison
from model_export.datasets import load
from model_export.datasets.patches import read_patches
from model_export.errors import ExportError
from model_export.export import export, load_draft
from model_export.methods import METHODS
from model_export.methods.genetic import evolve
from model_export.methods.resnet import resnet
from model_export.methods.stage import require_agreement
from tests.lab.resnets import thin_resnet, thin_resnet101

SMALL = {
    "lenet-lsvm": ["copies=2"],
    "resnet-cascade": ["patch_px=32", "weights=resnet"],
    "tissue-svm": ["patch_px=48"],
    "small-cnn": ["patch_px=32"],
    "gabor-ga-cnn": ["patch_px=32", "copies=1", "width=4"],
    "cell-net": ["patch_px=32", "weights=resnet"],
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Synthetic cells, whose nucleus is large if they are abnormal."""
    root, random = tmp_path_factory.mktemp("methods"), np.random.default_rng(0)
    for number in range(60):
        label, radius = (("normal", 5), ("abnormal", 18))[number % 2]
        image = cv2.circle(np.full((64, 64, 3), 200, np.uint8), (32, 32), radius, (90, 40, 60), -1)
        (root / "cells" / label).mkdir(parents=True, exist_ok=True)
        grain = random.integers(0, 20, image.shape, np.uint8)
        cv2.imwrite(root / "cells" / label / f"{number}.png", image + grain)
    (root / "resnet").mkdir()
    save_file(thin_resnet(), root / "resnet/model.safetensors")
    return root


@pytest.fixture(autouse=True)
def inside(folder, monkeypatch):
    monkeypatch.chdir(folder)


@pytest.mark.parametrize("method", METHODS)
def test_method_learns_and_device_and_desktop_agree(lab, method):
    lab("train", method, "cells", "--out", method, *(f"--set={one}" for one in SMALL[method]))
    samples = load("cells").samples
    paths = [str(sample.path) for sample in samples]
    printed = CliRunner().invoke(main, ["classify", *paths, "--bundle", method]).stdout
    device = [json.loads(line)["label"] for line in printed.splitlines()]
    desktop = Classifier(load_draft(method).in_floats())
    scores = desktop.run(read_patches(desktop.bundle.manifest, samples))["scores"]
    assert device == [desktop.classes[index] for index in desktop.choose(scores)]
    assert np.mean([a == sample.label for a, sample in zip(device, samples, strict=True)]) > 0.9


def test_resnet_101_computes_what_torchvision_does():
    """The means of the last stage, from torchvision 0.28's blocks with the same weights."""
    expected = [
        [3.1810, 1.5283, 4.8922, 1.3236, 4.9320, 0.2296, 0.7223, 5.7929],
        [3.3821, 1.5968, 5.0262, 1.4039, 5.0003, 0.2010, 0.6053, 5.8970],
    ]
    images = np.random.RandomState(1).rand(2, 64, 64, 3).astype(np.float32)
    maps = resnet(thin_resnet101(), 64)(images)[-1]
    np.testing.assert_allclose(np.mean(maps, axis=(1, 2)), expected, atol=3e-4)


def test_evaluation_leaves_out_the_groups_that_were_trained_on(lab, folder):
    lab("train", "tissue-svm", "cells", "--out", "held", "--set=patch_px=48")
    assert "groups not trained on" in lab("evaluate", "held", "cells").output
    assert "12 samples" in (folder / "evaluation/report.html").read_text("utf-8")
    lab("train", "tissue-svm", "cells", "--out", "held", "--set=patch_px=48", "--all-data")
    assert "TRAINING DATA" in lab("evaluate", "held", "cells").output


def test_comparison_resumes_and_labels_the_leaky_rows(lab, folder, monkeypatch):
    words = ["compare", "cells", "-m", "tissue-svm", "--set=patch_px=48", "--leaky", "--jobs=1"]
    first = lab(*words, "--folds=2").stdout
    assert "LEAKY" in (folder / "comparison/report.html").read_text("utf-8")
    monkeypatch.setattr(comparison.pipeline, "fit", None)
    assert lab(*words, "--folds=2").stdout == first


def test_export_fails_when_int8_and_float_disagree_and_keeps_the_old_bundle(lab, folder):
    lab("train", "tissue-svm", "cells", "--out", "kept", "--set=patch_px=48", "--all-data")
    before = (folder / "kept/manifest.json").read_bytes()
    tiny = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)])
    draft = replace(load_draft("kept"), networks={"tiny.tflite": tiny})
    inputs = np.random.default_rng(0).random((50, 2))
    with pytest.raises(ExportError, match="98%"):
        export(draft, lambda bundle: bundle.networks["tiny.tflite"](inputs), folder / "kept")
    assert (folder / "kept/manifest.json").read_bytes() == before


def test_arrays_that_disagree_with_scikit_learn_are_refused():
    with pytest.raises(ExportError, match="LDA"):
        require_agreement("LDA", np.eye(3), 1.01 * np.eye(3))


def test_training_never_replaces_a_folder_that_is_no_bundle(lab, folder):
    precious = shutil.copytree("cells/normal", folder / "precious")
    assert "not a bundle" in lab("train", "tissue-svm", "cells", "--out", precious, status=2).output
    assert len(list(precious.iterdir())) == 30


def test_unknown_setting_and_missing_weights_are_named(lab):
    train = ["train", "resnet-cascade", "cells", "--out", "none"]
    assert "no setting depth" in lab(*train, "--set=depth=3", status=2).output
    assert "cannot load the weights" in lab(*train, "--set=weights=cells", status=2).output


def test_genetic_selection_finds_the_useful_genes():
    useful = np.arange(30) % 3 == 0
    assert (evolve(lambda chosen: (chosen != useful).sum(), 30, seed=0) == useful).all()
