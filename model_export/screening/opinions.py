"""The steps by which each classifier gives its opinion of a find: a logit per class."""

from collections.abc import Iterable, Mapping, Sequence

import keras
import numpy as np

from edge_app.field import CLASSES
from edge_app.inference.bundle import Bundle
from edge_app.inference.manifest import Manifest, Step
from edge_app.screener.steps import run_steps
from edge_app.vision.patches import PATCH_PX
from model_export.methods.fusion import fit_fusion
from model_export.methods.lenet import cut_at
from model_export.methods.stage import Stage, in_turns, network, step
from model_export.quantise import FloatNetwork
from model_export.screening.augment import Augmenter
from model_export.screening.cells import Pool, without_head

TURNED = "turned_logits"
_WAYS = (5,)  # of `turn`; more copies cost more than they add

_TEXTURE = ("haralick", "gabor", "lbp")
FUSIONS = {
    "svm": (_TEXTURE, ("lenet", "cnn")),
    "paper": (_TEXTURE, ("lenet",)),
    "untextured": ((), ("lenet", "cnn")),
    "lenetless": (_TEXTURE, ("cnn",)),
}
"""What each LDA and boosted SVM reads. The last two are fitted for the ablation only."""

_FUSION_PATCHES = 8000


def features(cnn: keras.Model, lenet: keras.Model) -> Stage:
    """Ends in `cnn_logits`, and in all that `FUSIONS` names."""
    weights, bias = cnn.get_layer("head").get_weights()
    stage = (
        step("standardise", "patches", output="standard")
        + network(without_head(cnn), "standard", "cnn")
        + step("linear", "cnn", output="cnn_logits", weights=weights, bias=bias)
        + step("grey", "standard", output="grey")
        + network(cut_at(lenet), "grey", "lenet")
    )
    return sum((step(name, "grey", output=name) for name in _TEXTURE), stage)


def glance_and_turns(glance: keras.Model, cnn: keras.Model) -> Stage:
    """Ends in `glance_logits`, and in `TURNED`: the CNN's opinion of the patch turned over."""
    return network(glance, "standard", "glance_logits") + in_turns([cnn], "standard", _WAYS, TURNED)


def fusions(stage: Stage, pool: Pool, names: Iterable[str], effort: float, seed: int) -> Stage:
    """Fits on augmented patches. Each ends in `NAME_logits`."""
    count = round(_FUSION_PATCHES * np.clip(effort, 0.1, 1))
    patches, labels, groups = pool.patches(count, Augmenter(np.random.default_rng(seed)))
    values = in_batches(stage, {"patches": patches})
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
