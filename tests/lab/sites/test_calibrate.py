"""The scores here are drawn at random. They test the arithmetic, and say nothing of accuracy."""

from dataclasses import replace

import numpy as np
import pytest

from calibration.scores import logit, recalibrate, sigmoid
from edge_app import Screener
from edge_app.capture.synthetic import synthetic_field
from edge_app.inference.bundle import open_bundle
from edge_app.slide.result import Reason, Row, RowKind
from edge_app.slide.rule import assess
from edge_app.stick.updates import Models
from model_export.sites import collection
from model_export.sites.calibrating import calibrate
from model_export.sites.collection import read_cases
from model_export.sites.fitting import fit_alarm, fit_scaling
from model_export.sites.thresholds import rescaled
from tests.clinic import CLEAR, Clinic
from tests.slides import slide_result

SITE_BIAS = -1.5  # at this site, a cell is less likely to be abnormal than the model says


def draw_scores(random, abnormal):
    lesion = random.normal(2, 1.5, random.integers(15, 60) * abnormal)
    return sigmoid(np.concatenate([random.normal(-5, 1.7, 6000), lesion])).astype(np.float32)


def add_slides(clinic, random, bundle, abnormal, normal, prefix="K"):
    site = bundle.manifest.site
    scaling = (site.slope, site.intercept) if site else (1, 0)
    shown = slide_result().gallery[:30]
    for number in range(abnormal + normal):
        is_abnormal, said = number < abnormal, sigmoid(random.normal(1, 2, 30))
        truth = random.random(30) < sigmoid(logit(said) + SITE_BIAS)
        gallery = [
            cell.model_copy(update={"score": score, "jpeg": b""})
            for cell, score in zip(shown, recalibrate(said, *scaling), strict=True)
        ]
        slide = clinic.screen(
            f"{prefix}-{number}",
            "review" if is_abnormal and number % 4 else CLEAR,
            scores=(scores := recalibrate(draw_scores(random, is_abnormal), *scaling)),
            high_scores=recalibrate(np.full(len(scores), 1e-4), *scaling),
            group_scores=scores[:0],
            bundle=bundle.identity,
            rows=[Row(kind=RowKind.LOW_GRADE, total=30, shown=30, findings=gallery)],
        )
        labels = {
            cell.id: "LSIL" if it else "NILM" for cell, it in zip(gallery, truth, strict=True)
        }
        clinic.review(slide, "LSIL" if is_abnormal else "NILM", on_glass=True, cells=labels)


@pytest.fixture(scope="module")
def site(lab, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    clinic = Clinic(folder)
    add_slides(clinic, np.random.default_rng(0), open_bundle(), abnormal=21, normal=30)
    clinic.visit(folder / "stick")
    lab("collect", folder / "stick", "--out", folder / "all")
    printed = lab("calibrate", folder / "all", "--sensitivity", "0,9", "--out", folder / "fitted")
    return folder, printed.stdout


def test_the_fitted_rule_sorts_new_slides_of_the_site(site):
    folder, printed = site
    manifest, random = open_bundle(folder / "fitted").manifest, np.random.default_rng(1)
    rule, scaling = manifest.screening.slide_rule, (manifest.site.slope, manifest.site.intercept)

    def fired(abnormal):
        slides = (recalibrate(draw_scores(random, abnormal), *scaling) for _ in range(200))
        return np.mean(
            [bool(assess(scores, 0 * scores, scores[:0], rule).priority) for scores in slides]
        )

    assert fired(abnormal=True) > 0.8 and fired(abnormal=False) < 0.1
    assert scaling == pytest.approx((1, SITE_BIAS), abs=0.25)
    assert "21 abnormal, 30 normal" in printed and "sensitivity          0.952 (0.7" in printed


def test_calibration_never_raises_what_gives_a_high_priority(site):
    usual, fitted = (
        open_bundle().manifest.screening,
        rescaled(open_bundle(site[0] / "fitted").manifest),
    )
    for kind in ("high_grade", "groups"):
        for old, new in zip(
            getattr(usual.slide_rule, kind), getattr(fitted.slide_rule, kind), strict=True
        ):
            assert new.count == old.count and new.score <= old.score + 1e-6
    assert fitted.slide_rule.review[-1].score > usual.slide_rule.review[-1].score


def test_calibration_changes_the_scores_but_not_which_cells_are_flagged(site):
    rgb = synthetic_field(abnormal_share=0.2)
    old, new = (Screener.load(name).analyse(rgb, 0.5).cells for name in (None, site[0] / "fitted"))
    assert {(c.x, c.y) for c in old if c.flagged} == {(c.x, c.y) for c in new if c.flagged}
    assert max(cell.score for cell in new) != max(cell.score for cell in old)


def test_the_bundle_goes_back_by_stick_and_is_calibrated_again_with_old_and_new_slides(
    lab, site, tmp_path
):
    key, stick, fitted = tmp_path / "lab.key", tmp_path / "stick", site[0] / "fitted"
    clinic = Clinic(tmp_path, trusted_keys=[lab("sign", "--key", key).stdout.strip()])
    lab("sign", fitted, "--key", key, "--out", stick)
    assert clinic.visit(stick) == []
    installed = open_bundle(Models(clinic.store).current)
    assert installed.manifest.site.reviewed_slides == 51

    add_slides(clinic, np.random.default_rng(2), installed, abnormal=5, normal=5, prefix="N")
    clinic.visit(stick)
    lab("collect", site[0] / "stick", stick, "--out", tmp_path / "all")
    lab("calibrate", tmp_path / "all", "--bundle", fitted, "--out", tmp_path / "again")
    again = open_bundle(tmp_path / "again").manifest.site
    assert again.reviewed_slides == 61
    assert again.intercept == pytest.approx(SITE_BIAS, abs=0.25)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--sensitivity", "99%"], "too few abnormal slides for a sensitivity of 0.99: 21, where"),
        (["--sensitivity", "1"], "not from 0.5 to under 1"),
        (["--site", "Lake"], "one of: Hill Clinic"),
    ],
)
def test_what_the_slides_cannot_support_is_refused(lab, site, tmp_path, words, message):
    out = tmp_path / "new"
    assert message in lab("calibrate", site[0] / "all", *words, "--out", out, status=2).stderr
    assert not out.exists()


def test_slides_that_a_person_must_see_anyway_count_and_cost_specificity(site, tmp_path):
    cases, blurred = read_cases(site[0] / "all")[0], {"reasons": (Reason.NOT_RETAKEN,)}
    cases[-15:] = [replace(c, record=c.record.model_copy(update=blurred)) for c in cases[-15:]]
    fit = calibrate(cases, "Hill Clinic", "screening", 0.9, tmp_path / "new")
    assert fit.normal_slides == 30 and 0.4 <= fit.specificity.value <= 0.5


def test_clinics_that_are_too_small_alone_are_pooled_but_not_with_synthetic_slides(
    lab, site, tmp_path, monkeypatch
):
    def calibrated(changes, *words, status=0):
        cases = read_cases(site[0] / "all")[0]
        cases[::2] = [replace(c, record=c.record.model_copy(update=changes)) for c in cases[::2]]
        monkeypatch.setattr(collection, "read_cases", lambda _: (cases, []))
        words = (site[0] / "all", "--site", "hill clinic", *words, "--out", tmp_path / "new")
        return lab("calibrate", *words, "--sensitivity", 0.9, status=status).output

    drawn = "Hill Clinic (synthetic)"
    assert "cannot be pooled" in calibrated({"synthetic": True}, "--pool", drawn, status=2)
    assert "10 abnormal and 15 normal" in calibrated({"site": "Lake"}, status=2)
    assert "21 abnormal, 30 normal" in calibrated({"site": "Lake"}, "--pool", "Lake")
    assert open_bundle(tmp_path / "new").manifest.site.name == "Hill Clinic"


def test_scanning_one_slide_many_times_does_not_make_enough(lab, tmp_path):
    clinic = Clinic(tmp_path)
    for _ in range(3):
        add_slides(clinic, np.random.default_rng(0), open_bundle(), abnormal=1, normal=1)
    clinic.visit(tmp_path / "stick")
    lab("collect", tmp_path / "stick", "--out", tmp_path / "all")
    refusal = lab("calibrate", tmp_path / "all", "--out", tmp_path / "new", status=2)
    assert "1 abnormal and 1 normal" in refusal.stderr


def test_a_bundle_that_was_fitted_for_one_site_is_not_signed_for_another(lab, site, tmp_path):
    lab("sign", "--key", key := tmp_path / "lab.key")
    words = (site[0] / "fitted", "--key", key, "--site", "Lake", "--out", tmp_path)
    assert "made for Hill Clinic" in lab("sign", *words, status=2).stderr


@pytest.mark.parametrize("count", [20, 60])
def test_the_alarm_gives_the_wanted_sensitivity_on_slides_it_was_not_fitted_on(count):
    random = np.random.default_rng(0)
    alarms = [
        fit_alarm(random.random(count), np.ones(count), np.array([]), 0.9, 1) for _ in range(500)
    ]
    assert 0.9 <= 1 - np.mean(alarms) < 0.94


def test_scores_that_tell_nothing_apart_are_not_scaled():
    random = np.random.default_rng(0)
    assert fit_scaling(random.random(500), random.random(500) < 0.3, np.ones(500)) is None
