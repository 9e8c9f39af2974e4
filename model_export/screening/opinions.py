"""The steps by which each classifier gives its opinion of a find."""

from collections.abc import Iterable, Mapping, Sequence

import keras
import numpy as np

from edge_app.field import CLASSES
from edge_app.inference.bundle import Bundle
from edge_app.inference.manifest import Manifest, Step
from edge_app.screener.scoring import SURROUNDINGS_PX
from edge_app.screener.steps import run_steps
from edge_app.vision.patches import PATCH_PX
from model_export.floats import FloatNetwork
from model_export.methods.fusion import fit_fusion
from model_export.methods.lenet import cut_at
from model_export.methods.stage import Stage, network, step
from model_export.screening.augment import Augmenter
from model_export.screening.cells import Pool
from model_export.screening.networks import reader_features

_TEXTURE = ("haralick", "gabor", "lbp")
FUSIONS = {
    "svm": (_TEXTURE, ("lenet", "reader")),
    "paper": (_TEXTURE, ("lenet",)),
    "plain": ((), ("reader",)),
}
"""What each LDA and boosted SVM reads. The last is fitted for the ablation only."""

_FUSION_PATCHES = 6000


def features(glance: keras.Model, reader: keras.Model, lenet: keras.Model) -> Stage:
    """Ends in `glance_logits`, in `reader_heat`, and in all that `FUSIONS` names."""
    middle = reader_features(reader)
    # The head gives each map for 2×2 places, which are averaged as its features are.
    kernel, bias = reader.get_layer("head").get_weights()
    weights = np.zeros((middle.output_shape[1], len(bias) // 4))
    weights[: kernel.shape[2]] = kernel.reshape(kernel.shape[2], 4, -1).mean(axis=1)
    stage = (
        step("standardise", "patches", output="standard")
        + network(glance, "standard", "glance_logits")
        + network(middle, "surroundings", "reader")
        + step(
            "linear",
            "reader",
            output="reader_heat",
            weights=weights,
            bias=bias.reshape(4, -1).mean(axis=0),
        )
        + step("grey", "standard", output="grey")
        + network(cut_at(lenet), "grey", "lenet")
    )
    return sum((step(name, "grey", output=name) for name in _TEXTURE), stage)


def fusions(stage: Stage, pool: Pool, names: Iterable[str], effort: float, seed: int) -> Stage:
    """Fits on augmented patches. Each ends in `NAME_logits`."""
    count = round(_FUSION_PATCHES * np.clip(effort, 0.1, 1))
    augmenter = Augmenter(np.random.default_rng(seed), strength=0.6)
    wide, labels, groups = pool.patches(count, augmenter, SURROUNDINGS_PX)
    rim = (SURROUNDINGS_PX - PATCH_PX) // 2
    values = in_batches(
        stage, {"surroundings": wide, "patches": wide[:, rim:-rim, rim:-rim].copy()}
    )
    fitted = Stage()
    for name in names:
        texture, learned = ({key: values[key] for key in keys} for keys in FUSIONS[name])
        fitted += fit_fusion(texture, learned, labels, groups, len(CLASSES), output=name, seed=seed)
    return fitted


def in_batches(stage: Stage, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Runs a stage with float networks."""
    manifest = Manifest(method="", classes=CLASSES, patch_px=PATCH_PX, steps=stage.steps)
    networks = {name: FloatNetwork(model) for name, model in stage.networks.items()}
    bundle = Bundle(manifest, networks, stage.arrays)
    parts = [
        run_steps(bundle, stage.steps, {name: rows[i : i + 256] for name, rows in inputs.items()})
        for i in range(0, len(inputs["patches"]), 256)
    ]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def needed(steps: Sequence[Step], wanted: Iterable[str]) -> tuple[Step, ...]:
    """Those of the steps that lead to the wanted outputs."""
    names, kept = set(wanted), []
    for one in reversed(steps):
        if one.output in names:
            names |= set(one.inputs)
            kept.append(one)
    return tuple(reversed(kept))
