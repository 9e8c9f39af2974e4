"""One archive, validated more than once, and then adapted and calibrated on."""

import os
import re

import numpy as np
import pytest
from PIL import Image

from edge_app.capture.synthetic import synthetic_field
from edge_app.inference.bundle import open_bundle, pack_arrays, read_bundle, write_bundle
from edge_app.reports.review_file import dump_reviews
from edge_app.screener import Screener
from edge_app.slide.result import Reason
from edge_app.stick.layout import read_stick, slide_folder
from edge_app.store import clock
from edge_app.store.reviews import Review
from edge_app.store.slides import read_result
from edge_app.sweep.from_files import Options
from edge_app.sweep.stored_scan import screen_again
from model_export.screening import adapt
from model_export.sites import calibrating, rescreening
from model_export.sites.collection import read_cases
from model_export.sites.site_folds import glass_name
from model_export.validation import workers
from model_export.validation.archive import Entry, find_slides
from model_export.validation.figures import Line, caution
from model_export.validation.ledger import opened


@pytest.fixture
def validate(lab, tmp_path, monkeypatch):
    """Draws the slides that are not there yet, a field each, and screens them in this process."""
    here = lambda tasks: ((task, workers.screen_slide(task)) for task in tasks)  # noqa: E731
    monkeypatch.setattr(workers, "on_this_computer", here)

    def run(findings, *words, um_per_px=0.5):
        for seed, (name, finding) in enumerate(findings.items()):
            if not (folder := tmp_path / "Hill" / name).exists():
                folder.mkdir(parents=True)
                rgb = synthetic_field(seed, 0.5 * (finding != "NILM"))
                Image.fromarray(rgb[:400, :500]).save(folder / "1.bmp")
        rows = "".join(f"{name},{finding}\n" for name, finding in findings.items())
        (tmp_path / "truth.csv").write_text(f"slide,finding\n{rows}")
        given = ("--truth", tmp_path / "truth.csv", "--um-per-px", um_per_px, *words)
        return lab("validate", tmp_path / "Hill", *given, "--out", tmp_path / "out")

    return run


@pytest.fixture
def collect(lab, tmp_path):
    def run():
        said = lab("collect", tmp_path / "out", "--out", tmp_path / "all")
        return read_cases(tmp_path / "all")[0], said.output

    return run


def label_cells(root):
    """As the drawn cells are: by the size of the nucleus."""
    reviews = []
    for record in read_stick(root):
        gallery = read_result(slide_folder(root, record.uuid), record).gallery
        middle = np.median([cell.area_um2 for cell in gallery])
        cells = {cell.id: "LSIL" if cell.area_um2 > middle else "NILM" for cell in gallery}
        seen = {"slide": record.uuid, "result_sha256": record.result_sha256, "cells": cells}
        finding = "NILM" if record.code.startswith("n") else "LSIL"
        reviews.append(Review(reviewer="A", reviewed_at=clock.now(), finding=finding, **seen))
    (root / "reviews").mkdir(exist_ok=True)
    (root / "reviews/a.csv").write_bytes(dump_reviews(reviews))


def test_slide_that_is_screened_anew_leaves_no_stale_result_or_finding(
    lab, validate, collect, tmp_path, monkeypatch
):
    validate({"n": "NILM"}, um_per_px=0.6)
    label_cells(tmp_path / "out/papscreen")
    assert re.search(r"labelled cells +[1-9]", collect()[1])
    assert "screened before" not in validate({"n": "HSIL"}).stderr
    (old, new), said = collect()
    assert re.search(r"slides +1\n", said) and re.search(r"labelled cells +0", said)
    assert old.scan.finding == new.scan.finding == "HSIL"
    register = (tmp_path / "out/papscreen/register.csv").read_text("utf-8")
    assert new.record.uuid in register and old.record.uuid not in register
    monkeypatch.setattr(calibrating, "REVIEW_REASONS", set(Reason))
    said = lab("calibrate", tmp_path / "all", "--out", tmp_path / "new", status=2).stderr
    assert "1 were screened anew" in said and "repeat" not in said


def test_changed_picture_or_bundle_is_screened_anew_and_nothing_else(validate, tmp_path):
    findings = {"a": "NILM", "b": "NILM"}
    validate(findings)
    os.utime(tmp_path / "Hill/a/1.bmp", (0, 0))
    assert "screened before: 1" in validate(findings).stderr
    manifest, files = read_bundle("screening")
    write_bundle(tmp_path / "other", manifest.model_copy(update={"figures": {"other": 1}}), files)
    assert "screened before" not in validate(findings, "--bundle", tmp_path / "other").stderr


@pytest.mark.parametrize(("file", "part"), [("a.mrxs", "a/Data1.dat"), ("a.dcm", "b.dcm")])
def test_part_of_a_scanners_file_that_is_copied_again_is_a_change(tmp_path, file, part):
    (tmp_path / "a").mkdir()
    (tmp_path / file).touch()
    with opened(tmp_path / "out", "Hill", Options()) as ledger:
        before = ledger.task(entry := Entry("a", tmp_path / file))
        (tmp_path / part).write_bytes(b"whole")
        assert ledger.task(entry).folder != before.folder


def test_doubt_of_the_scale_outlasts_a_screening_of_the_stored_scan(validate, tmp_path):
    validate({"a": "NILM"})
    (record,) = read_stick(root := tmp_path / "out/papscreen")
    earlier = read_result(folder := slide_folder(root, record.uuid), record)
    again = screen_again(folder, earlier.doubted(Reason.WRONG_SCALE), [Screener.load()])
    assert Reason.WRONG_SCALE in again.reasons


def test_calibration_scores_each_slide_by_a_fit_that_never_saw_it(
    lab, validate, collect, tmp_path, monkeypatch
):
    validate({f"{name}{n}": f for name, f in (("n", "NILM"), ("l", "LSIL")) for n in range(4)})
    label_cells(tmp_path / "out/papscreen")
    cases, fits, used = collect()[0], [], []
    fit, scores = adapt._site_stage, rescreening.Rescreener.scores

    def fitting(manifest, values, abnormal, groups, seed):
        stage = fit(manifest, values, abnormal, groups, seed)
        fits.append((set(groups), {name: pack_arrays(a) for name, a in stage.arrays.items()}))
        return stage

    def scoring(self, case, weights):
        (seen,) = (seen for seen, files in fits if files.items() <= weights.files.items())
        used.append((glass_name(*case.glass), seen))
        return scores(self, case, weights)

    monkeypatch.setattr(adapt, "_site_stage", fitting)
    monkeypatch.setattr(adapt, "_check_enough", lambda *_: None)  # these slides are one field each
    monkeypatch.setattr(adapt, "_figures", lambda *_: {"AUC": adapt.Estimate(0.9, 0.8, 1)})
    words = ("--from=screening", "--set=effort=0.1", "--out", tmp_path / "adapted")
    lab("train", "screening", tmp_path / "all", *words)
    monkeypatch.setattr(rescreening.Rescreener, "scores", scoring)
    monkeypatch.setattr(calibrating, "_check_enough", lambda *_: None)
    monkeypatch.setattr(calibrating, "_references", lambda *_: (all_read(cases), {}))
    calibrating.calibrate(cases, "Hill", str(tmp_path / "adapted"), 0.5, tmp_path / "fitted")
    assert {name for name, _ in used} == fits[0][0] and len(used) == 8
    assert not any(name in seen for name, seen in used)

    stored, _ = find_slides(tmp_path / "all", {"n0": "NILM"}, tmp_path / "again")
    elsewhere = cases[0].record.model_copy(update={"site": "Lake"})
    lines = [Line(entry, elsewhere) for entry in stored]
    assert "adapted on 8 of these" in caution(open_bundle(tmp_path / "fitted"), lines)


def all_read(cases):
    """Whatever the outcome, which would hang on the networks' scores."""
    readings = (calibrating.Reference(case, case.scan.finding, 1.0) for case in cases)
    return calibrating.References(tuple(readings), ())
