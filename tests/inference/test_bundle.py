import json
import shutil
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from edge_app import Screener
from edge_app.errors import BundleError
from edge_app.inference import bundle as bundles
from edge_app.inference.bundle import MANIFEST, SHIPPED, pack_arrays, read_bundle, write_bundle
from edge_app.inference.layers import log_odds, softmax, with_odds
from edge_app.screener.scoring import ABNORMAL


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(SHIPPED / "screening", tmp_path / "copy")


def change_manifest(folder, **changes):
    content = json.loads((folder / MANIFEST).read_text("utf-8"))
    (folder / MANIFEST).write_text(json.dumps(content | changes), "utf-8")


def test_shipped_bundles_are_small_and_name_only_the_allowed_data():
    folders = [SHIPPED / "screening", SHIPPED / "lenet-lsvm"]
    assert sum(file.stat().st_size for folder in folders for file in folder.iterdir()) < 10**7
    for folder in folders:
        assert set(read_bundle(folder)[0].training["data"]) == {"cric", "herlev", "bttfa"}


def test_default_holds_both_classifiers_and_the_papers_bundle_only_its_own():
    def parts(name):
        manifest, _ = read_bundle(name)
        return {s.file or s.op for s in manifest.all_steps}

    paper = {"lenet.tflite", "haralick", "gabor", "lbp"}
    assert paper | {"cnn.tflite", "svm_svm.npz"} <= parts("screening")
    assert paper <= parts("lenet-lsvm") and "cnn.tflite" not in parts("lenet-lsvm")
    assert Screener.load("lenet-lsvm").bundle.manifest.method == "lenet-lsvm"


def test_zipped_folder_is_the_same_bundle(copy, screener):
    archive = shutil.make_archive(copy, "zip", copy.parent, copy.name)
    assert Screener.load(archive).bundle.identity == screener.bundle.identity


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder: (folder / "lenet.tflite").write_bytes(b"x"), "lenet.tflite is damaged"),
        (lambda folder: (folder / "lenet.tflite").unlink(), "lenet.tflite is missing"),
        (lambda folder: (folder / MANIFEST).write_text("{"), "refused"),
        (lambda folder: change_manifest(folder, format=3), "newer"),
        (lambda folder: change_manifest(folder, checksums={"../x.npz": ""}), "checksums"),
        (lambda folder: change_manifest(folder, patch_px=64), "self-test"),
        (lambda folder: change_manifest(folder, format=1, screening=[1]), "refused"),
        (shutil.rmtree, "no bundle named"),
    ],
)
def test_damaged_unknown_or_newer_bundle_is_refused_by_name(copy, damage, cause):
    damage(copy)
    with pytest.raises(BundleError, match=cause) as refusal:
        Screener.load(copy)
    assert str(copy) in str(refusal.value)


def test_wrong_weights_with_right_checksums_fail_the_self_test(copy):
    manifest, files = read_bundle(copy)
    with np.load(copy / "first_logits.npz") as stored:
        negated = pack_arrays({name: -array for name, array in stored.items()})
    write_bundle(copy, manifest, files | {"first_logits.npz": negated})
    with pytest.raises(BundleError, match="fails its self-test"):
        Screener.load(copy)


def test_pickled_array_is_never_loaded(copy):
    manifest, files = read_bundle(copy)
    write_bundle(copy, manifest, files | {"x.npz": pack_arrays({"x": np.array([{}], object)})})
    with pytest.raises(BundleError, match="pickle"):
        Screener.load(copy)


def test_archive_that_unpacks_past_the_limit_is_refused(copy, monkeypatch):
    monkeypatch.setattr(bundles, "MAX_BYTES", 10**7)
    with zipfile.ZipFile(archive := copy / "bomb.zip", "w", zipfile.ZIP_DEFLATED) as bomb:
        bomb.write(copy / MANIFEST, MANIFEST)
        bomb.writestr(min(read_bundle(copy)[1]), bytes(2 * 10**7))
    with pytest.raises(BundleError, match="too large"):
        Screener.load(archive)


@given(arrays(float, (3, 7), elements=st.floats(-8, 8)), st.floats(-10, 10))
def test_new_odds_keep_the_shares_within_either_side(logits, odds):
    scores = softmax(logits)
    moved = with_odds(scores, np.full((3, 1), odds), marked=ABNORMAL)
    np.testing.assert_allclose(log_odds(moved, marked=ABNORMAL), odds, atol=1e-3)
    np.testing.assert_allclose(moved[:, 0] / moved[:, -1], scores[:, 0] / scores[:, -1], rtol=1e-3)
