"""Writes the peer, YOLO11n at 640×480, as float and int8 ONNX: python benchmarks/peer.py FOLDER

Run it in a throw-away environment with `ultralytics`, `onnx` and `onnxruntime`. The weights are
untrained, which times the same.
"""

import os
import sys
from pathlib import Path

import numpy as np
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static
from onnxruntime.quantization.shape_inference import quant_pre_process
from ultralytics import YOLO


class Noise(CalibrationDataReader):
    def __init__(self):
        images = np.random.default_rng(0).random((4, 1, 3, 480, 640), np.float32)
        self._feeds = ({"images": image} for image in images)

    def get_next(self):
        return next(self._feeds, None)


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    os.chdir(sys.argv[1])
    exported = YOLO("yolo11n.yaml").export(format="onnx", imgsz=(480, 640), simplify=False)
    quant_pre_process(exported, "float.onnx", skip_symbolic_shape=True)
    Path(exported).unlink()
    quantize_static("float.onnx", "int8.onnx", Noise(), activation_type=QuantType.QUInt8)
