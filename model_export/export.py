"""Turns a trained model into a bundle, and checks that the bundle does what the model did."""

import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import cv2
import keras
import numpy as np

from calibration.arrays import Floats, Pixels
from edge_app.errors import InputError
from edge_app.inference.bundle import (
    MANIFEST,
    Bundle,
    assemble,
    locate,
    open_bundle,
    pack_arrays,
    write_bundle,
)
from edge_app.inference.manifest import Manifest
from edge_app.inference.network import Network
from edge_app.screener import selftest
from edge_app.screener.classifier import Classifier
from edge_app.vision.working import GLASS
from model_export.errors import ExportError
from model_export.floats import FloatNetwork
from model_export.quantise import to_int8, to_onnx

MIN_AGREEMENT = 0.98
_EXAMPLE_VALUES = 8_000_000  # kept per network to set its ranges: up to 500 patches, or 50 fields

Trial = Callable[[Bundle], Floats]
"""Runs a bundle on real images, and returns one decision per cell or image."""


@dataclass(frozen=True)
class Draft:
    """A trained model, not yet quantised. The mappings are keyed by file name in the bundle."""

    manifest: Manifest
    networks: Mapping[str, keras.Model] = field(default_factory=dict)
    arrays: Mapping[str, Mapping[str, Floats]] = field(default_factory=dict)

    def in_floats(self) -> Bundle:
        networks = {name: FloatNetwork(model) for name, model in self.networks.items()}
        return Bundle(self.manifest, networks, self.arrays)


@dataclass(frozen=True)
class Quantised:
    bundle: Bundle
    files: Mapping[str, bytes]
    agreement: float
    """The share of the trial's decisions on which int8 and float agree."""
    examples: Mapping[str, Pixels | Floats]


def labelling(patches: Pixels) -> Trial:
    """The trial for any bundle that labels patches from `patch_of`."""

    def trial(bundle: Bundle) -> Floats:
        classifier = Classifier(bundle)
        parts = (classifier.run(patches[i : i + 64])["scores"] for i in range(0, len(patches), 64))
        return classifier.choose(np.concatenate(list(parts)))

    return trial


def quantise(draft: Draft, trial: Trial) -> Quantised:
    """What each float network is shown during the trial sets the ranges of its int8 copy."""
    floats = draft.in_floats()
    recorders = {name: _Recorder(network) for name, network in floats.networks.items()}
    expected = trial(replace(floats, networks=recorders))
    if idle := [name for name, seen in recorders.items() if not seen.examples]:
        raise InputError(f"no image reaches {idle[0]}, so its int8 ranges are unknown: add more")
    files = {name: to_int8(draft.networks[name], seen.examples) for name, seen in recorders.items()}
    files |= {name: pack_arrays(arrays) for name, arrays in draft.arrays.items()}
    bundle = assemble(draft.manifest, files)
    agreement = float(np.mean(trial(bundle) == expected))
    return Quantised(bundle, files, agreement, {n: r.examples[0] for n, r in recorders.items()})


def export(draft: Draft, trial: Trial, out: Path) -> Quantised:
    """Writes the bundle to `out`, and float weights and ONNX copies to `out`.float."""
    check_destination(out)
    result = quantise(draft, trial)
    if result.agreement < MIN_AGREEMENT:
        raise ExportError(
            f"int8 and float agree on {result.agreement:.1%} of decisions, "
            f"under the {MIN_AGREEMENT:.0%} that a bundle needs"
        )
    figures = {**draft.manifest.figures, "int8_float_agreement": round(result.agreement, 4)}
    floats = _beside(_aside(out))
    floats.mkdir(parents=True, exist_ok=True)
    for name, model in draft.networks.items():
        model.save((floats / name).with_suffix(".keras"))
        to_onnx(model, result.examples[name], (floats / name).with_suffix(".onnx"))
    write_tested(out, draft.manifest.model_copy(update={"figures": figures}), result.files)
    floats.rename(_beside(out))
    return result


def write_tested(out: Path, manifest: Manifest, files: Mapping[str, bytes]) -> None:
    """Adds the self-test. It is built aside, so that a failure leaves an earlier bundle whole."""
    probes = _probes(manifest.patch_px)
    test = {"probes": probes, "answers": selftest.answers(assemble(manifest, files), probes)}
    write_bundle(_aside(out), manifest, {**files, selftest.FILE: pack_arrays(test)})
    for earlier in (out, _beside(out)):
        shutil.rmtree(earlier, ignore_errors=True)
    _aside(out).rename(out)


def _aside(out: Path) -> Path:
    return out.with_name(f".{out.name}.partial")


def check_destination(out: Path) -> None:
    """Only a bundle is ever replaced. Worth asking before a long training run."""
    if not out.exists() or (out.is_dir() and not any(out.iterdir())):
        return
    ours = {".tflite", ".npz", ".json", ".sig"}
    if not (out / MANIFEST).is_file() or any(file.suffix not in ours for file in out.iterdir()):
        raise InputError(f"{out} exists and is not a bundle: choose a new folder")


def load_draft(name: str | Path) -> Draft:
    """A bundle with its float weights, to export again or to train further."""
    bundle, folder = open_bundle(name), _beside(locate(name))
    paths = {file: (folder / file).with_suffix(".keras") for file in bundle.networks}
    if not all(path.is_file() for path in paths.values()):
        raise InputError(
            f"the float weights of {name} are not in {folder}; "
            "those of the shipped bundles are in the source repository, not in the wheel"
        )
    networks = {file: keras.saving.load_model(path, compile=False) for file, path in paths.items()}
    arrays = {file: values for file, values in bundle.arrays.items() if file != selftest.FILE}
    return Draft(bundle.manifest, networks, arrays)


def _beside(bundle: Path) -> Path:
    return bundle.with_name(f"{bundle.name}.float")


class _Recorder:
    """A network that keeps an even sample of the inputs it is given."""

    def __init__(self, network: Network) -> None:
        self._network, self._seen, self._step = network, 0, 1
        self.examples: list[Pixels | Floats] = []

    def __call__(self, batch: Pixels | Floats) -> Floats:
        self.examples.extend(batch[-self._seen % self._step :: self._step].copy())
        self._seen += len(batch)
        if len(self.examples) > max(_EXAMPLE_VALUES // batch[0].size, 32):
            self.examples, self._step = self.examples[::2], 2 * self._step
        return self._network(batch)


def _probes(side_px: int) -> Pixels:
    """Four synthetic cells, with ever larger nuclei in ever less cytoplasm."""
    probes = np.full((4, side_px, side_px, 3), GLASS, np.uint8)
    middle = (side_px // 2, side_px // 2)
    for index, probe in enumerate(probes):
        cv2.circle(probe, middle, round(side_px * (0.48 - 0.07 * index)), (150, 190, 205), -1)
        cv2.circle(probe, middle, round(side_px * (0.07 + 0.03 * index)), (70, 55, 120), -1)
    grain = np.random.default_rng(0).integers(0, 12, probes.shape, np.uint8)
    return np.array([cv2.blur(probe, (3, 3)) for probe in probes] - grain)
