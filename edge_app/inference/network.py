"""Runs a full-integer TFLite network on LiteRT."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Lock
from typing import TypeAlias

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from calibration.arrays import Floats, Pixels

Network: TypeAlias = Callable[[Pixels | Floats], Floats]
"""A batch in, one float array out. uint8 pixels stand for the values 0 to 1."""

# Input values per call. Larger batches push the layers out of the processor's cache.
_CHUNK_VALUES = 250_000
_UNANNOUNCED = Lock()  # taken by the process's first network, and never given back


class Int8Network:
    """A `Network` for inputs of any batch and image size. One thread may use it at a time."""

    def __init__(self, flatbuffer: bytes, threads: int = 1) -> None:
        self._interpreter = Interpreter(model_content=flatbuffer, num_threads=threads)
        with _quietly():
            self._interpreter.allocate_tensors()
        (self._input,) = self._interpreter.get_input_details()
        (self._output,) = self._interpreter.get_output_details()
        self._shape: tuple[int, ...] = ()

    def __call__(self, batch: Pixels | Floats) -> Floats:
        size = max(1, _CHUNK_VALUES // batch[0].size)
        codes = [self._invoke(batch[start : start + size]) for start in range(0, len(batch), size)]
        scale, zero = self._output["quantization"]
        return np.asarray((np.concatenate(codes).astype(np.float32) - zero) * np.float32(scale))

    def _invoke(self, chunk: Pixels | Floats) -> Floats:
        if chunk.shape != self._shape:
            self._interpreter.resize_tensor_input(self._input["index"], chunk.shape)
            self._interpreter.allocate_tensors()
            self._shape = chunk.shape
        self._interpreter.set_tensor(self._input["index"], self._quantise(chunk))
        self._interpreter.invoke()
        return np.asarray(self._interpreter.get_tensor(self._output["index"]))

    def _quantise(self, chunk: Pixels | Floats) -> Floats:
        if chunk.dtype == np.uint8:
            # The exporter pins a pixel input's range to 0..1, so its code is the pixel minus 128.
            return (chunk ^ np.uint8(128)).view(np.int8)
        scale, zero = self._input["quantization"]
        return np.asarray(np.clip(np.rint(chunk / scale) + zero, -128, 127), np.int8)


@contextmanager
def _quietly() -> Iterator[None]:
    """LiteRT announces its delegate once on standard error, and has no switch for that.

    The stream belongs to every thread, so it is turned aside only that once.
    """
    if not _UNANNOUNCED.acquire(blocking=False):
        yield
        return
    usual = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(usual, 2)
        os.close(usual)
