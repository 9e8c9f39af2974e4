"""Trains the screener's five networks on one set of scenes."""

from collections.abc import Callable, Sequence
from pathlib import Path

import keras
import numpy as np

from edge_app.field import CLASSES
from edge_app.vision.patches import standardise
from edge_app.vision.texture import grey
from model_export.methods.lenet import lenet5
from model_export.quantise import FloatNetwork
from model_export.screening import networks
from model_export.screening.augment import Augmenter
from model_export.screening.cells import Pool, train_classifier, with_head
from model_export.screening.collage import collages
from model_export.screening.cutouts import cutouts
from model_export.screening.detection import false_finds, train_detector
from model_export.screening.outlining import train_outliner
from model_export.screening.scenes import Scene

_STEPS = {"detector": 6500, "outliner": 700, "cnn": 2000, "lenet": 300, "glance": 3500}
_MIN_STEPS = 40


class Trainer:
    """Keeps each finished network in `folder`, so that a stopped run goes on from there."""

    def __init__(self, scenes: Sequence[Scene], effort: float, seed: int, folder: Path) -> None:
        self.effort, self.seed, self._folder = effort, seed, folder
        rng = np.random.default_rng(seed)
        fields = [scene for scene in scenes if scene.is_field]
        graded = [field for field in fields if field.is_graded]
        singles = [scene for scene in scenes if not scene.is_field]
        masked = [scene for scene in singles if scene.cell is not None]
        made = cutouts(graded, rng)
        pasted, pasted_made = collages(graded, 3 * masked, rng), collages(graded, made, rng)

        self.detector = self._kept(
            "detector", lambda steps, rng: train_detector(fields, pasted + pasted_made, steps, rng)
        )
        detector, augmenter = FloatNetwork(self.detector), Augmenter(rng)
        mined = [false_finds(detector, field, augmenter) for field in graded]
        self.pool = Pool(
            [
                (graded, 0.52),
                (mined, 0.23),
                (pasted, 0.07),
                (singles, 0.02),
                (pasted_made, 0.12),
                (made, 0.04),
            ]
        )
        self._outlined = [scene for scene in scenes if scene.nuclei is not None]

    def outliner(self) -> keras.Model:
        return self._kept("outliner", lambda steps, rng: train_outliner(self._outlined, steps, rng))

    def glance(self) -> keras.Model:
        return self._classifier("glance", lambda: with_head(networks.glance()), rate=1e-2)

    def cnn(self) -> keras.Model:
        return self._classifier("cnn", lambda: with_head(networks.small_cnn()), rate=1e-2)

    def lenet(self) -> keras.Model:
        return self._classifier("lenet", lambda: lenet5(len(CLASSES)), rate=5e-3, in_grey=True)

    def _classifier(
        self, name: str, build: Callable[[], keras.Model], rate: float, in_grey: bool = False
    ) -> keras.Model:
        def train(steps: int, rng: np.random.Generator) -> keras.Model:
            model = build()
            prepare = (lambda patches: grey(standardise(patches))) if in_grey else standardise
            train_classifier(model, self.pool, steps, Augmenter(rng, strength=0.8), rate, prepare)
            return model

        return self._kept(name, train)

    def _kept(
        self, name: str, train: Callable[[int, np.random.Generator], keras.Model]
    ) -> keras.Model:
        path = self._folder / f"{name}.keras"
        if not path.exists():
            keras.utils.set_random_seed(self.seed)
            rng = np.random.default_rng([self.seed, list(_STEPS).index(name)])
            model = train(max(round(self.effort * _STEPS[name]), _MIN_STEPS), rng)
            self._folder.mkdir(parents=True, exist_ok=True)
            model.save(partial := path.with_stem("partial"))
            partial.replace(path)
        return keras.saving.load_model(path, compile=False)
