"""From an archive to a bundle. The slides are drawn, so this says nothing of accuracy."""

import csv
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import tifffile
from PIL import Image

from edge_app.capture.synthetic import synthetic_field
from edge_app.errors import InputError
from edge_app.inference.bundle import read_bundle, write_bundle
from edge_app.stick.layout import read_stick
from edge_app.sweep.from_files import Options
from model_export.sites import calibrating, rescreening
from model_export.sites.collection import read_cases
from model_export.sites.guard import lost_slides
from model_export.sites.site_folds import FOLDS, Weights, digest, glass_name
from model_export.validation import figures, workers
from model_export.validation.archive import Entry, find_slides
from model_export.validation.figures import Line, caution
from model_export.validation.truth import read_truth
from tests.lab.crashing import crash
from tests.slides import write_video

TRUTH = """Slides of 2019
Slide;Diagnosis

7;Negative for intraepithelial lesion or malignancy
=b<i>;HSIL (CIN 3)
SCANNED;lsil
sweep;NILM
missed;CIN II
broken;ASCUS
absent;neg
"""


def table(out):
    with (out / "slides.csv").open(encoding="utf-8-sig") as stream:
        return {row.pop("slide"): row for row in csv.DictReader(stream)}


@pytest.fixture(scope="module")
def validated(lab, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    archive = folder / "Hill"
    for seed, (name, share) in enumerate({"007": 0, "=b<i>": 0.4, "missed": 0}.items()):
        (archive / name).mkdir(parents=True)
        Image.fromarray(synthetic_field(seed, share)).save(archive / name / "1.png")
    rgb = synthetic_field(5, 0.2)
    with tifffile.TiffWriter(archive / "scanned.ome.tif", ome=True) as tiff:
        tiff.write(rgb, tile=(128, 128), subifds=1, metadata={"PhysicalSizeX": 0.5})
        tiff.write(rgb[::2, ::2], tile=(128, 128), subfiletype=1)
    write_video(archive / "sweep.avi", [synthetic_field(6)] * 4)
    (archive / "broken.svs").write_bytes(b"no slide")
    (folder / "truth.csv").write_text(TRUTH)
    words = ("validate", archive, "--truth", folder / "truth.csv", "--um-per-px", 0.5, "--out")
    return folder, words, lab(*words, folder / "out")


def test_each_slide_gets_its_own_line_and_a_bad_one_is_named(validated):
    folder, _, run = validated
    lines = table(folder / "out")
    assert list(lines["7"]) == ["finding", "outcome", "priority", "risk", "cells"]
    assert {name: line["finding"] for name, line in lines.items() if line["risk"]} == {
        "7": "NILM",
        "'=b<i>": "HSIL",
        "SCANNED": "LSIL",
        "sweep": "NILM",
        "missed": "HSIL",
    }
    assert lines["broken"]["outcome"] == lines["absent"]["outcome"] == "not_screened"
    assert "broken: not screened: broken.svs" in run.stderr
    assert float(lines["'=b<i>"]["risk"]) > float(lines["7"]["risk"])


def test_page_shows_a_missed_slide_with_its_gallery_and_names_as_text(validated):
    page = (validated[0] / "out/validation.html").read_text("utf-8")
    missed = page[page.index("<h2>missed: HSIL") :]
    assert "data:image/jpeg" in missed and "<i>" not in page
    assert "HSIL+ sent to review</th><td>1 of 2" in page
    assert (validated[0] / "out" / missed.split('href="')[1].split('"')[0]).is_file()


def test_second_run_screens_nothing_again_and_takes_a_corrected_finding(lab, validated, tmp_path):
    folder, words, _ = validated
    shutil.copytree(folder / "out", tmp_path / "out")
    (tmp_path / "truth.csv").write_text(TRUTH.replace("CIN II", "normal"))
    run = lab(*words[:3], tmp_path / "truth.csv", *words[4:], tmp_path / "out")
    assert "screened before: 5" in run.stderr and len(read_stick(tmp_path / "out/papscreen")) == 5
    lab("collect", tmp_path / "out", "--out", tmp_path / "all")
    findings = {case.record.code: case.scan.finding for case in read_cases(tmp_path / "all")[0]}
    assert (findings["missed"], findings["=b<i>"]) == ("NILM", "HSIL")


def test_cluster_screens_stored_slides_again_to_the_same_cells(lab, validated, tmp_path):
    from distributed import LocalCluster

    folder, words, _ = validated
    local = {"host": "127.0.0.1", "protocol": "tcp", "processes": False, "dashboard_address": None}
    with LocalCluster(n_workers=1, threads_per_worker=1, **local) as cluster:
        address = cluster.scheduler_address
        lab("validate", folder / "out", *words[2:], tmp_path, "--cluster", address)
    before, after = table(folder / "out"), table(tmp_path)
    for name in ("7", "SCANNED", "sweep"):
        assert int(after[name]["cells"]) == pytest.approx(int(before[name]["cells"]), abs=3)


def test_two_by_two_table_counts_inadequate_slides_as_not_sent_and_failed_ones_nowhere():
    def line(finding, outcome):
        slide = outcome and SimpleNamespace(outcome=outcome, priority=None, risk=0.5)
        return Line(Entry("", None, finding), slide)

    clear = "no_suspicious_cells"
    ended = {
        "HSIL": ["review"] * 3 + ["inadequate", None],
        "LSIL": ["review", clear],
        "NILM": ["review", "inadequate", "inadequate", *[clear] * 5, None],
        "unsatisfactory": ["inadequate"],
    }
    lines = [line(finding, outcome) for finding, each in ended.items() for outcome in each]
    judged = figures.Judged.of(lines)
    rows = figures._two_by_two("ASC-US+", "sent", judged, judged.ending("review")).table.values()
    sent, others, shares, strict = ([row["ASC-US+"], row["the others"]] for row in rows)
    assert (sent, others) == ([4, 1], [2, 7])
    assert [share.value for share in shares + strict] == [4 / 6, 7 / 8, 4 / 6, 5 / 8]
    headline = figures.headline(lines)
    assert headline["abnormal, not screened"].startswith("1,")
    assert headline["inadequate"].startswith("4 of 15")


def test_interval_of_the_auc_covers_the_truth_and_is_wide_for_a_small_faultless_archive():
    random, ill = np.random.default_rng(0), np.arange(30) < 9
    found = [figures._auc(ill, random.normal(size=30) + 1.812 * ill) for _ in range(200)]
    assert np.mean([one.low <= 0.9 <= one.high for one in found]) > 0.93
    assert 0.7 < figures._auc(ill, 1.0 * ill).low < 0.9


def test_crash_takes_only_its_own_slide():
    tasks = [workers.Task(Entry(name, Path()), Options(), Path()) for name in ("bad", "a", "b")]
    ended = {task.entry.name: done.problem for task, done in workers.on_this_computer(tasks, crash)}
    assert "crashed" in ended.pop("bad") and ended == {"a": "", "b": ""}


def test_table_of_diagnoses_is_never_overwritten(lab, validated, tmp_path):
    (truth := tmp_path / "slides.csv").write_text(TRUTH)
    lab("validate", validated[1][1], "--truth", truth, "--out", tmp_path, status=2)
    assert truth.read_text() == TRUTH


@pytest.fixture(scope="module")
def collection(lab, validated):
    lab("collect", validated[0] / "out", "--out", validated[0] / "all")
    return validated[0] / "all"


def test_refusal_to_calibrate_gives_the_true_reason(lab, collection, tmp_path):
    said = lab("calibrate", collection, "--out", tmp_path / "new", status=2).stderr
    assert "fell short (partly examined, scant)" in said


def test_another_bundle_is_calibrated_on_the_stored_scans(collection, tmp_path, monkeypatch):
    manifest, files = read_bundle("screening")
    write_bundle(tmp_path / "other", manifest.model_copy(update={"figures": {"other": 1}}), files)
    monkeypatch.setattr(calibrating, "_fault", lambda *_: None)  # these slides are one field each
    monkeypatch.setattr(calibrating, "_check_enough", lambda *_: None)
    cases = read_cases(collection)[0]
    fit = calibrating.calibrate(cases, "Hill", str(tmp_path / "other"), 0.5, tmp_path / "new")
    assert fit.screened_again == fit.abnormal_slides + fit.normal_slides > 0
    monkeypatch.delattr(rescreening, "screen_again")  # the scores were kept
    assert fit == calibrating.calibrate(cases, "Hill", str(tmp_path / "other"), 0.5, tmp_path / "b")


def test_glass_that_a_bundle_was_adapted_on_is_known_again_by_its_site_and_code(collection):
    old, cases = Weights.read("screening"), read_cases(collection)[0]
    training = {FOLDS: {digest(glass_name("HILL", "Missed")): 2}}
    new = Weights(old.manifest.model_copy(update={"training": training}), old.files)
    again = rescreening.Rescreener(cases)
    assert [c.record.code for c in cases if again.unseen_by(new, c) is not new] == ["missed"]
    lines = [Line(Entry(case.record.code, None), case.record) for case in cases]
    assert "adapted on 1 of these" in caution(new.open(), lines) and not caution(old.open(), lines)


def test_bundle_under_which_a_high_grade_scan_falls_is_found_out(collection):
    old, cases = Weights.read("screening"), read_cases(collection)[0]
    screening = old.manifest.screening
    deaf = screening.slide_rule.model_copy(update={"high_grade": (), "groups": (), "review": ()})
    changes = {"screening": screening.model_copy(update={"slide_rule": deaf})}
    assert lost_slides(cases, old, old) == []
    assert "=b<i>" in lost_slides(
        cases, old, Weights(old.manifest.model_copy(update=changes), old.files)
    )


@pytest.mark.parametrize(
    ("finding", "spellings"),
    [
        ("NILM", ["nilm", "Normal", "NL", "négatif", "NILM, candida", "WNL", "NILM (HPV+)"]),
        ("NILM", ["NILM - inflammation", "Negative with reactive changes"]),
        ("AGC", ["AGC-NOS", "AGC, favor neoplastic"]),
        ("LSIL", ["LSIL with HPV changes", "Low-grade squamous intraepithelial lesion (LSIL)"]),
        ("ASC-H", ["Atypical squamous cells, cannot exclude HSIL (ASC-H)"]),
        ("HSIL", ["HSIL - CIN 3", "CIN II/III", "High-grade dyskaryosis (moderate)"]),
        ("ASC-US", ["ASCUS", "asc us", "ASC–US", "borderline"]),
        ("LSIL", ["LGSIL", "CIN 1", "CIN-I", "LSIL/HPV", "mild dyskaryosis", "LIEBG"]),
        ("ASC-H", ["ASCH", "LSIL, cannot exclude HSIL"]),
        ("HSIL", ["CIN2", "CIN III", "CIN 2/3", "LSIL + HSIL", "High-grade SIL"]),
        ("SCC", ["Squamous cell carcinoma", "SqCC"]),
        ("unsatisfactory", ["Unsat", "inadequate"]),
    ],
)
def test_findings_are_read_as_laboratories_spell_them(tmp_path, finding, spellings):
    rows = "".join(f'{number}\t"{text}"\r\n' for number, text in enumerate(spellings))
    (tmp_path / "t.csv").write_text(f"slide\tfinding\r\n{rows}", "utf-16")
    assert set(read_truth(tmp_path / "t.csv").values()) == {finding}


@pytest.mark.parametrize(
    "text",
    [
        *("no HSIL", "HSIL?", "positive", "2", "LSIL, maybe worse", "CIN 1/2", ">NILM", "HSIL (-)"),
        *("NILM, reactive changes cannot exclude HSIL", "Negative; inflammation with ASCUS"),
        *("Normal, koilocytosis", "benign (HPV changes)", "HPV (negative)", "HSIL (negative)"),
    ],
)
def test_finding_that_could_be_misread_is_refused_with_its_line(tmp_path, text):
    (tmp_path / "t.csv").write_text(f'slide,finding\na,NILM\nb,"{text}"\n')
    with pytest.raises(InputError, match="line 3"):
        read_truth(tmp_path / "t.csv")


def test_slides_are_found_in_folders_by_year_but_a_photo_is_not_taken_for_one(tmp_path):
    for name in ("2019/1/1.jpg", "2019/1/2.jpg", "2019/2.svs", "2020/3/1.jpg", "extra/2.jpg"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    entries, _ = find_slides(tmp_path, dict.fromkeys("123", "NILM"), tmp_path / "out")
    found = {entry.name: entry.path.relative_to(tmp_path).as_posix() for entry in entries}
    assert found == {"1": "2019/1", "2": "2019/2.svs", "3": "2020/3", "extra": "extra"}
    assert sum(entry.is_listed for entry in entries) == 3
