"""Runs a float Keras network as the device runs an int8 one."""

import keras
import numpy as np

from calibration.arrays import Floats, Pixels


def as_floats(batch: Pixels | Floats) -> Floats:
    """What a float network takes where the device passes `batch`."""
    return batch / np.float32(255) if batch.dtype == np.uint8 else batch.astype(np.float32)


class FloatNetwork:
    def __init__(self, model: keras.Model) -> None:
        self._model = model

    def __call__(self, batch: Pixels | Floats) -> Floats:
        return np.concatenate([self._run(batch[i : i + 64]) for i in range(0, len(batch), 64)])

    def _run(self, batch: Pixels | Floats) -> Floats:
        # Without AVX-512, TensorFlow's oneDNN takes 300 times as long for one image as for two.
        padded = np.repeat(batch, 2, axis=0) if len(batch) == 1 else batch
        return np.asarray(self._model.predict_on_batch(as_floats(padded)), np.float32)[: len(batch)]
