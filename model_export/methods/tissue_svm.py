"""Texture and nucleus features of a tissue patch's red channel, judged by an SVM.

After "SVM classifier of cervical histopathology images based on texture and morphological
features". Its four families say little about how cells are arranged, so `lbp` is added to them.
"""

from typing import Literal, get_args

from pydantic import Field

from edge_app.inference.layers import join
from model_export.methods import settings as base
from model_export.methods.examples import Examples
from model_export.methods.kernel_svm import fit_scaling, fit_svm
from model_export.methods.stage import Stage, step

Family = Literal["histogram", "kmeans", "glcm", "nucleus", "lbp"]
_FAMILIES: tuple[Family, ...] = get_args(Family)


class Settings(base.Settings):
    patch_px: base.Side = 224
    augment: base.Mix[base.Change] = ("rotation", "flip", "crop")
    families: base.Mix[Family] = Field(_FAMILIES, min_length=1)


ABLATIONS = [{"families": mix} for mix in (*_FAMILIES, "histogram+kmeans+glcm+nucleus")]


def features(settings: Settings) -> tuple[Stage, list[str]]:
    stage = step("red", "patches", output="red")
    for family in _FAMILIES:
        stage += step(f"{family}_statistics", "red", output=family)
    return stage, list(_FAMILIES)


def fit(examples: Examples, settings: Settings) -> Stage:
    chosen = join(*(examples.values[family] for family in settings.families))
    scaling, scaled = fit_scaling("features", chosen, "scaled")
    svm = fit_svm(
        "scaled",
        scaled,
        examples.labels,
        examples.groups,
        class_count=len(examples.classes),
        kernel="gaussian",
        penalty=3.0,
        output="scores",
        seed=settings.seed,
    )
    return step("join", *settings.families, output="features") + scaling + svm
