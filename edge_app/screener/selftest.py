"""Checks that a bundle gives, on this machine, the answers it gave when it was exported."""

from pathlib import Path

import numpy as np

from calibration.arrays import Floats, Pixels
from calibration.scores import sigmoid
from edge_app.errors import BundleError
from edge_app.inference.bundle import DEFAULT, Bundle, open_bundle
from edge_app.screener.scoring import DETECTOR, OUTLINER, observe
from edge_app.screener.steps import run_steps
from edge_app.vision.nuclei import heat_map
from edge_app.vision.outlines import outline

FILE = "selftest.npz"
"""Holds `probes`, synthetic patches, and the `answers` expected for them."""

_TOLERANCE = 0.08  # processors round int8 sums differently, by a step or so


def open_tested(name: str | Path | None, threads: int = 1) -> Bundle:
    bundle = open_bundle(name, threads)
    try:
        expected = bundle.arrays[FILE]
        error = np.abs(answers(bundle, expected["probes"]) - expected["answers"]).max()
    except Exception as cause:  # a manifest can wire its steps wrongly in any number of ways
        raise BundleError(f"bundle {name or DEFAULT} cannot run its self-test: {cause}") from cause
    if not error <= _TOLERANCE:
        raise BundleError(f"bundle {name or DEFAULT} fails its self-test, by {error:.2f}")
    return bundle


def answers(bundle: Bundle, probes: Pixels) -> Floats:
    """Runs every network and step, and returns what they say, on a scale of about 0 to 1."""
    manifest = bundle.manifest
    if manifest.screening is None:
        scores = run_steps(bundle, manifest.steps, {"patches": probes})["scores"]
        return scores.reshape(len(probes) * len(manifest.classes))
    strip = np.hstack(list(probes))
    centres = (np.array([(i, 0) for i in range(len(probes))]) + 0.5) * manifest.patch_px - 0.5
    heat = heat_map(bundle.networks[DETECTOR], strip)
    inputs = observe(bundle, strip, heat, centres, thorough=True)
    sizes = np.log(outline(bundle.networks[OUTLINER], strip, centres).area_um2) / 2
    readings = [run_steps(bundle, manifest.steps, inputs)]
    for reading in manifest.screening.second_reading:
        readings.append(run_steps(bundle, reading.steps, readings[-1]))
    parts = (sigmoid(inputs["heat"]), sizes, *(values["scores"] for values in readings))
    return np.concatenate([part.ravel() for part in parts])
