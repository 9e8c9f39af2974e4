"""ImageNet ResNet features, reduced by PCA, and judged by a cascade of cubic SVMs.

After "Cervical Cancer Classification Using Combined Machine Learning and Deep Learning Approach",
doi:10.32604/cmc.2022.025692.
"""

import keras
import numpy as np
from pydantic import Field

from model_export.datasets.classes import decisions
from model_export.methods import settings as base
from model_export.methods.examples import Examples
from model_export.methods.kernel_svm import fit_scaling, fit_svm
from model_export.methods.resnet import load_weights, resnet
from model_export.methods.stage import Stage, network, step


class Settings(base.Settings):
    patch_px: base.Side = 224
    copies: base.Copies = 2
    augment: base.Mix[base.Change] = ("tilt", "flip", "rescale")
    weights: str = "timm/resnet50.a1_in1k"
    components: int = Field(100, ge=1)


ABLATIONS = [{"components": "20"}, {"components": "500"}]


def features(settings: Settings) -> tuple[Stage, list[str]]:
    body = resnet(load_weights(settings.weights), settings.patch_px)
    pooled = keras.Model(body.input, keras.layers.GlobalAveragePooling2D()(body.outputs[-1]))
    return network(pooled, "patches", output="resnet"), ["resnet"]


def fit(examples: Examples, settings: Settings) -> Stage:
    cascade, reduced = fit_scaling(
        "resnet", examples.values["resnet"], "pca", settings.components, settings.seed
    )
    stages, routes = [], []
    for number, branches in enumerate(decisions(examples.classes).values(), 1):
        route = np.array([np.isin(examples.classes, branch) for branch in branches])
        rows = route[:, examples.labels].any(axis=0)
        answers = route.argmax(axis=0)[examples.labels[rows]]
        stages.append(f"stage{number}")
        routes.append(route)
        cascade += fit_svm(
            "pca",
            reduced[rows],
            answers,
            examples.groups[rows],
            class_count=len(branches),
            kernel="polynomial",
            penalty=1.0,
            output=stages[-1],
            seed=settings.seed,
        )
    return cascade + step("cascade", *stages, output="scores", routes=np.vstack(routes))
