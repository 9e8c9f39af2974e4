"""picamera2 0.3.38 and a V4L2 camera, as far as their sources say how they behave."""

import os
import time
from contextlib import contextmanager
from types import SimpleNamespace

import cv2
import numpy as np

TUNING_FILE = "LIBCAMERA_RPI_TUNING_FILE"
RIBBON, USB = "/base/axi/pcie@120000/rp1/i2c@88000", "/base/axi/pcie@120000/rp1/usb@200000-1:1.0"
SENSORS = {  # the full size, and the modes that show all of it
    "imx477": [(4056, 3040), (2028, 1520)],
    "imx219": [(3280, 2464), (1640, 1232)],
    "imx296": [(1456, 1088)],
}
ORANGE = np.array([1, 0.5, 0.2])


def stock_tuning():
    return {"algorithms": [{"rpi.alsc": {"n_iter": 100}}, {"rpi.contrast": {"ce_enable": 1}}]}


def rec_709(light):
    return 255 * np.minimum(1.099 * light**0.45 - 0.099, 1).clip(0)


class Picamera2:
    """With orange glass in view. Its class attributes are what a test can change."""

    model, bus = "imx477", RIBBON
    attached, plugged, obeys, cropped, busy = True, True, True, False, False
    scene = 0.0
    """How much of the view is stained, which adaptive algorithms answer."""

    @classmethod
    def load_tuning_file(cls, name):
        if name == "imx477_scientific.json":
            return {"algorithms": [{"rpi.contrast": {"ce_enable": 0}}], "scientific": True}
        if name.removesuffix(".json") in SENSORS:
            return stock_tuning()
        raise RuntimeError("Tuning file not found")

    @classmethod
    def global_camera_info(cls, _tuning=None):
        """The manager keeps the cameras and the tuning that it found at its start."""
        if cls._cm._cms is None:
            loads = _tuning or TUNING_FILE not in os.environ
            found = [{"Model": cls.model, "Id": cls.bus}] if cls.attached and loads else []
            cls._cm._cms = SimpleNamespace(cameras=found, tuning=_tuning or stock_tuning())
        return cls._cm._cms.cameras

    def __init__(self, tuning=None):
        os.environ[TUNING_FILE] = "deleted once this returns"
        reading, self.notifyme_w = os.pipe()
        self.notifymeread = os.fdopen(reading, "rb")
        if not self.global_camera_info(tuning):
            raise RuntimeError("No camera number 0 found")
        if self.busy:
            raise RuntimeError("Camera __init__ sequence did not complete.") from OSError("busy")
        self.tuning, self.coming = self._cm._cms.tuning, []
        self.camera_properties = {"PixelArraySize": SENSORS[self.model][0], "Model": self.model}
        self.state = {"ExposureTime": 3000, "AnalogueGain": 1.0, "ColourGains": (2.0, 1.8)}
        type(self).opened = self

    def create_video_configuration(self, controls=None, **configuration):
        return configuration | {"controls": {"NoiseReductionMode": 1} | (controls or {})}

    def configure(self, configuration):
        self.configuration = configuration

    def camera_configuration(self):
        size, modes = self.configuration["sensor"]["output_size"], SENSORS[self.model]
        size = (1332, 990) if self.cropped else size if size in modes else modes[0]
        return self.configuration | {"sensor": {"output_size": size}}

    def set_controls(self, controls):
        self.coming = [{}] * 7 + [controls] * self.obeys

    @contextmanager
    def captured_request(self, wait):
        assert wait > 0
        if not self.plugged:
            raise TimeoutError
        self.state |= self.coming.pop(0) if self.coming else {}
        rgb = self._developed().astype(np.uint8)
        order = {"BGR888": 1, "RGB888": -1}[self.configuration["main"]["format"]]
        yield SimpleNamespace(
            make_array=lambda stream: np.tile(rgb[::order], (48, 64, 1)),
            get_metadata=lambda: self.state | {"SensorTimestamp": time.monotonic_ns()},
        )

    def _developed(self):
        algorithms = {k: v for each in self.tuning["algorithms"] for k, v in each.items()}
        light = ORANGE * self.state["ExposureTime"] * self.state["AnalogueGain"] / 1500
        if algorithms.get("rpi.alsc", {}).get("n_iter"):
            light *= 1 + 0.05 * self.scene * np.array([-1, 0, 1])
        if algorithms["rpi.contrast"]["ce_enable"]:
            light **= 1 + 0.1 * self.scene
        before, self.light = getattr(self, "light", light), light
        blends = self.configuration["controls"]["NoiseReductionMode"] != 0
        return rec_709((before + light) / 2 if blends else light)

    def start(self):
        self.calls.append("start")

    def cancel_all_and_flush(self):
        self.calls.append("cancel_all_and_flush")

    def close(self):
        self.calls.append("close")
        self.notifymeread.close()
        os.close(self.notifyme_w)
        self._cm._cms = None


def picamera2():
    """The class, as a new process on a new board has it."""
    return type("Picamera2", (Picamera2,), {"calls": [], "_cm": SimpleNamespace(_cms=None)})


class UsbCapture:
    """OpenCV's V4L2 capture. A control that is missing reads as -1, and `set` returns False."""

    def __init__(self, settles_at=4000, lacks=(), ignores=()):
        self.values = {
            cv2.CAP_PROP_AUTO_EXPOSURE: 3,
            cv2.CAP_PROP_AUTO_WB: 1,
            cv2.CAP_PROP_EXPOSURE: 150,
            cv2.CAP_PROP_GAIN: 0,
            cv2.CAP_PROP_WB_TEMPERATURE: 4600,
        }
        self.values = {key: value for key, value in self.values.items() if key not in lacks}
        self.settles_at, self.ignores, self.released = settles_at, ignores, False

    def isOpened(self):  # noqa: N802 - OpenCV's name
        return True

    def get(self, key):
        return self.values.get(key, -1)

    def set(self, key, value):
        if key in self.values and key not in self.ignores:
            self.values[key] = value
        return key in self.values

    def grab(self):
        if self.get(cv2.CAP_PROP_AUTO_WB) == 1:
            self.values[cv2.CAP_PROP_WB_TEMPERATURE] = self.settles_at
            self.values[cv2.CAP_PROP_GAIN] = self.settles_at // 100
        return True

    def read(self):
        return True, np.full((4, 4, 3), (1, 2, 3), np.uint8)

    def release(self):
        self.released = True
