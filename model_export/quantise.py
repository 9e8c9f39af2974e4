"""Turns a float Keras network into full-integer TFLite, and into ONNX."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

import keras
import numpy as np
import onnxruntime
import tensorflow as tf

from calibration.arrays import Floats, Pixels
from model_export.errors import ExportError
from model_export.floats import FloatNetwork, as_floats


def to_int8(model: keras.Model, examples: Sequence[Pixels | Floats]) -> bytes:
    """`examples` are single real inputs; they set the range of every layer."""

    def representative() -> Iterator[list[Floats]]:
        for example in examples:
            batch = as_floats(example[None])
            if example.dtype == np.uint8:
                batch.flat[0], batch.flat[-1] = 0, 1  # the device relies on this exact range
            yield [batch]

    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = representative
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type = converter.inference_output_type = tf.int8
    with _quietly():
        return bytes(converter.convert())


def to_onnx(model: keras.Model, example: Pixels | Floats, path: Path) -> None:
    """Writes an ONNX copy, and checks it against Keras in ONNX Runtime."""
    batch = as_floats(example[None])
    expected = FloatNetwork(model)(batch)
    with _quietly():
        model.export(path, format="onnx", verbose=False)
    session = onnxruntime.InferenceSession(path)
    (found,) = session.run(None, {session.get_inputs()[0].name: batch})
    if not np.allclose(found, expected, rtol=1e-3, atol=1e-3 * np.abs(expected).max()):
        raise ExportError(f"{path.name} disagrees with the network it was made from")


@contextmanager
def _quietly() -> Iterator[None]:
    """The converters narrate their temporary files, which buries the progress bars."""
    with redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        yield
