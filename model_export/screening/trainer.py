"""Trains the screener's five networks on one set of scenes. The large one teaches the others."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path

import keras
import numpy as np

from calibration.arrays import Floats
from edge_app.field import CLASSES
from edge_app.vision.patches import standardise
from edge_app.vision.texture import grey
from model_export.floats import FloatNetwork
from model_export.methods.lenet import lenet5
from model_export.methods.resnet import load_weights
from model_export.methods.settings import ScreeningSettings
from model_export.screening import networks
from model_export.screening.augment import Augmenter
from model_export.screening.cells import Pool, train_classifier, with_head
from model_export.screening.heat import Lessons, train_heat
from model_export.screening.labelling import false_finds
from model_export.screening.material import Material
from model_export.screening.outlining import train_outliner
from model_export.screening.scenes import Scene

_STEPS = {"reader": 2000, "detector": 16_000, "outliner": 1500, "lenet": 600, "glance": 5000}
_MIN_STEPS = 40
_READER = Lessons(side_px=128, halved=False, overlaid_share=0.5, rate=1.5e-3)
_DETECTOR = Lessons(side_px=160, halved=True, overlaid_share=0.7, rate=1e-2)
_FIRST_TERM = 0.3  # of the reader's steps, after which it labels fields for its second
_FINAL = 2  # times as long do the networks of all the data learn as those of a fold


class Trainer:
    """Keeps each finished network in `folder`, so that a stopped run goes on from there."""

    def __init__(
        self, scenes: Sequence[Scene], settings: ScreeningSettings, fold: int | None, work: Path
    ) -> None:
        """Learns from the scenes outside `fold`."""
        self.settings, self._is_final = settings, fold is None
        self.seed = settings.seed + (0 if fold is None else 1 + fold)
        self.scenes = [scene for scene in scenes if scene.fold != fold]
        self._folder = work / ("all" if fold is None else f"fold{fold}")

    @cached_property
    def _pretrained(self) -> Mapping[str, Floats]:
        """Fetched once, so that a failed connection cannot lose a network that has learned."""
        return load_weights(self.settings.weights)

    @cached_property
    def _material(self) -> Material:
        return Material.of(self.scenes, np.random.default_rng(self.seed))

    @cached_property
    def _taught(self) -> Material:
        return self._material.labelled_by(FloatNetwork(self.reader()))

    @cached_property
    def pool(self) -> Pool:
        detector = FloatNetwork(self.detector())
        augmenter = Augmenter(np.random.default_rng(self.seed))
        mined = [false_finds(detector, field, augmenter) for field in self._material.whole]
        return Pool(self._taught.for_patches(mined))

    def reader(self) -> keras.Model:
        def train(model: keras.Model, steps: int, seed: int) -> None:
            first = round(_FIRST_TERM * steps)
            train_heat(model, self._material.for_reader(), _READER, first, seed)
            taught = self._material.labelled_by(FloatNetwork(model))
            train_heat(model, taught.for_reader(), _READER, steps - first, seed + 1)

        bfloat16 = self.settings.bfloat16
        return self._kept("reader", lambda: networks.reader(self._pretrained), train, bfloat16)

    def detector(self) -> keras.Model:
        def train(model: keras.Model, steps: int, seed: int) -> None:
            train_heat(model, self._taught.for_detector(), _DETECTOR, steps, seed)

        return self._kept("detector", networks.detector, train)

    def outliner(self) -> keras.Model:
        def train(model: keras.Model, steps: int, seed: int) -> None:
            train_outliner(model, [s for s in self.scenes if s.nuclei is not None], steps, seed)

        return self._kept("outliner", networks.outliner, train)

    def glance(self) -> keras.Model:
        return self._classifier("glance", lambda: with_head(networks.glance()), rate=1e-2)

    def lenet(self) -> keras.Model:
        return self._classifier("lenet", lambda: lenet5(len(CLASSES)), rate=5e-3, in_grey=True)

    def _classifier(
        self, name: str, build: Callable[[], keras.Model], rate: float, in_grey: bool = False
    ) -> keras.Model:
        def train(model: keras.Model, steps: int, seed: int) -> None:
            prepare = (lambda patches: grey(standardise(patches))) if in_grey else standardise
            train_classifier(model, self.pool, steps, seed, rate, prepare)

        return self._kept(name, build, train)

    def _kept(
        self,
        name: str,
        build: Callable[[], keras.Model],
        train: Callable[[keras.Model, int, int], None],
        bfloat16: bool = False,
    ) -> keras.Model:
        path = self._folder / f"{name}.keras"
        if not path.exists():
            steps = self.settings.effort * _STEPS[name] * (_FINAL if self._is_final else 1)
            seed = 100 * self.seed + 10 * list(_STEPS).index(name)
            keras.utils.set_random_seed(self.seed)
            keras.config.set_dtype_policy("mixed_bfloat16" if bfloat16 else "float32")
            try:
                train(learner := build(), max(round(steps), _MIN_STEPS), seed)
            finally:
                keras.config.set_dtype_policy("float32")
            model = build()
            model.set_weights(learner.get_weights())
            self._folder.mkdir(parents=True, exist_ok=True)
            model.save(partial := path.with_stem("partial"))
            partial.replace(path)
        return keras.saving.load_model(path, compile=False)
