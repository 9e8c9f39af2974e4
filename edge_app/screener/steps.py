"""The named steps that a manifest may list, and the loop that runs them.

A step is a pure function on batches. Its inputs come first, by position; the manifest's `params`
and the arrays in the step's `.npz` file follow by name.
"""

from collections.abc import Callable, Iterable, Mapping

import numpy as np

from calibration.arrays import Floats
from edge_app.errors import BundleError
from edge_app.inference import layers, svm
from edge_app.inference.bundle import Bundle
from edge_app.inference.manifest import Step
from edge_app.vision import cervigram, patches, texture, tissue

OPS: dict[str, Callable[..., Floats]] = {
    "join": layers.join,
    "mean": layers.mean,
    "root": layers.root,
    "linear": layers.linear,
    "softmax": layers.softmax,
    "log_odds": layers.log_odds,
    "with_odds": layers.with_odds,
    "cascade": layers.cascade,
    "memberships": layers.memberships,
    "boosted_svm": svm.boosted_svm,
    "polynomial_svm": svm.polynomial_svm,
    "gaussian_svm": svm.gaussian_svm,
    "standardise": patches.standardise,
    "turn": patches.turn,
    "grey": texture.grey,
    "haralick": texture.haralick,
    "gabor": texture.gabor,
    "lbp": texture.lbp,
    "fourier": texture.fourier,
    "red": tissue.red,
    "histogram_statistics": tissue.histogram_statistics,
    "kmeans_statistics": tissue.kmeans_statistics,
    "glcm_statistics": tissue.glcm_statistics,
    "nucleus_statistics": tissue.nucleus_statistics,
    "lbp_statistics": tissue.lbp_statistics,
    "gabor_maximum": cervigram.gabor_maximum,
    "patterns": cervigram.patterns,
    "vertical_glcm": cervigram.vertical_glcm,
    "feature_planes": cervigram.feature_planes,
    "finite_segmentation": cervigram.finite_segmentation,
}


def run_steps(
    bundle: Bundle, steps: Iterable[Step], inputs: Mapping[str, Floats]
) -> dict[str, Floats]:
    """Returns the inputs and every step's output, by name."""
    values = dict(inputs)
    for step in steps:
        arguments = [values[name] for name in step.inputs]
        values[step.output] = np.asarray(_function(bundle, step)(*arguments))
    return values


def _function(bundle: Bundle, step: Step) -> Callable[..., Floats]:
    if step.op == "network":
        return bundle.networks[str(step.file)]
    if step.op not in OPS:
        raise BundleError(f"it needs the unknown step {step.op!r}; upgrade papscreen")
    arrays = bundle.arrays[step.file] if step.file else {}
    return lambda *arguments: OPS[step.op](*arguments, **step.params, **arrays)
