"""Trains a Keras classifier on pixels."""

import keras
import numpy as np

from calibration.arrays import Floats, Integers, Pixels
from model_export.descent import adamw, descend

_BATCH = 32
_MIN_STEPS = 60  # batch normalisation needs about this many to settle, however few the images


def learn(
    model: keras.Model, images: Pixels, labels: Integers, epochs: int, rate: float, seed: int
) -> keras.Model:
    """`model` gives logits. Returns it, trained."""
    steps = max(epochs * len(images) // _BATCH, _MIN_STEPS)
    random = np.random.default_rng(seed)
    passes = [random.permutation(len(images)) for _ in range(steps * _BATCH // len(images) + 1)]
    batches = np.concatenate(passes)[: steps * _BATCH].reshape(steps, _BATCH)
    targets = np.eye(model.output_shape[-1], dtype=np.float32)[labels]

    def draw(step: int) -> tuple[Pixels, Floats]:
        return images[batches[step]], targets[batches[step]]

    loss = keras.losses.CategoricalCrossentropy(from_logits=True, label_smoothing=0.05)
    descend(model, loss, draw, steps, rate, adamw)
    return model


def convolution(
    x: keras.KerasTensor, filters: int, side: int, name: str | None = None, **options: object
) -> keras.KerasTensor:
    """With ReLU. The batch normalisation speeds up training; export folds it into the filters."""
    x = keras.layers.Conv2D(filters, side, use_bias=False, **options)(x)
    return keras.layers.ReLU(name=name)(keras.layers.BatchNormalization(momentum=0.9)(x))
