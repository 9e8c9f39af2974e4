import sys
import threading
import time
from contextlib import closing, contextmanager
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from calibration.profile import Exposure
from edge_app.capture.live import LiveSource
from edge_app.capture.opening import open_source
from edge_app.capture.picamera import PiCamera
from edge_app.capture.source import CameraError, CameraHungError, Frame, Origin
from edge_app.errors import InputError

LOCKED = Exposure(time_s=0.0005, gain=2, colour_gains=(2.5, 1.5))


class Picamera2:
    """What is documented of picamera2, in front of orange glass."""

    def __init__(self):
        self.camera_properties = {"PixelArraySize": (128, 96), "Model": "imx477"}
        self.state = {"ExposureTime": 3000, "AnalogueGain": 1.0, "ColourGains": (2.0, 1.8)}
        self.coming, self.calls = [], []
        self.plugged, self.obeys, self.cropped = True, True, False

    def create_video_configuration(self, **configuration):
        return configuration

    def configure(self, configuration):
        self.configuration = configuration

    def camera_configuration(self):
        return self.configuration | ({"sensor": {"output_size": (40, 30)}} if self.cropped else {})

    def set_controls(self, controls):
        self.coming = [{}] * 7 + [controls] * self.obeys

    @contextmanager
    def captured_request(self, wait):
        assert wait > 0
        if not self.plugged:
            raise TimeoutError
        self.state |= self.coming.pop(0) if self.coming else {}
        light = self.state["ExposureTime"] * self.state["AnalogueGain"] / 1500
        rgb = (255 * light ** (1 / 2.2) * np.array([1, 0.7, 0.4])).clip(0, 255).astype(np.uint8)
        order = {"BGR888": 1, "RGB888": -1}[self.configuration["main"]["format"]]
        yield SimpleNamespace(
            make_array=lambda stream: np.tile(rgb[::order], (48, 64, 1)),
            get_metadata=lambda: self.state | {"SensorTimestamp": time.monotonic_ns()},
        )

    def __getattr__(self, name):
        assert name in ("start", "cancel_all_and_flush", "close")
        return lambda: self.calls.append(name)


@pytest.fixture
def pi(monkeypatch):
    camera = Picamera2()
    monkeypatch.setitem(sys.modules, "picamera2", SimpleNamespace(Picamera2=lambda: camera))
    return camera


def eventually(source, wanted):
    """The first frame or error of this kind."""
    deadline = time.monotonic() + 10
    while time.monotonic() < deadline:
        try:
            found = source.read(0.02)
        except (CameraError, CameraHungError, ZeroDivisionError) as error:
            found = error
        if isinstance(found, wanted):
            return found
    raise AssertionError(f"no {wanted.__name__} came")


def test_pi_camera_gives_red_first(pi):
    red, green, blue = PiCamera(LOCKED).read(1).rgb[0, 0]
    assert red > green > blue


def test_pi_camera_is_pinned_to_the_binned_full_field_and_locked(pi):
    assert PiCamera(LOCKED).read(1).exposure == LOCKED
    assert pi.configuration["sensor"] == {"output_size": (64, 48), "bit_depth": 12}
    assert (pi.state["AeEnable"], pi.state["AwbEnable"]) == (False, False)


def test_metering_makes_glass_bright_without_clipping_and_the_exposure_short(pi):
    frame = PiCamera(None).read(1)
    assert 205 < frame.rgb.max() < 235
    assert not frame.exposure.too_long


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"obeys": False}, "does not hold its exposure"),
        ({"cropped": True}, "no full-field mode"),
        ({"plugged": False}, "cable"),
    ],
)
def test_pi_camera_that_does_not_do_as_asked_is_refused_and_released(pi, fault, cause):
    vars(pi).update(fault)
    with pytest.raises(CameraError, match=cause):
        PiCamera(LOCKED)
    assert pi.calls[-2:] == ["cancel_all_and_flush", "close"]


def test_missing_picamera2_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "picamera2", None)
    with pytest.raises(CameraError, match="install it with apt"):
        PiCamera(None)


def test_pi_camera_comes_back_after_a_dropped_cable_with_the_same_exposure(pi):
    with closing(open_source("picamera")) as source:
        before = eventually(source, Frame).exposure
        pi.plugged = False
        assert "cable" in str(eventually(source, CameraError))
        pi.state, pi.plugged = Picamera2().state | {"ColourGains": (1.0, 1.0)}, True
        assert eventually(source, Frame).exposure == before


def test_usb_camera_gives_red_first_at_the_calibrated_exposure(monkeypatch):
    properties = {}
    capture = SimpleNamespace(
        isOpened=lambda: True,
        set=properties.__setitem__,
        get=properties.get,
        grab=lambda: True,
        read=lambda: (True, np.full((4, 4, 3), (1, 2, 3), np.uint8)),
        release=lambda: None,
    )
    monkeypatch.setattr(cv2, "VideoCapture", lambda number: capture)
    with closing(open_source("usb:0", LOCKED)) as source:
        frame = eventually(source, Frame)
    assert frame.rgb[0, 0].tolist() == [3, 2, 1]
    assert frame.exposure.time_s == pytest.approx(LOCKED.time_s)
    assert (properties[cv2.CAP_PROP_AUTO_EXPOSURE], properties[cv2.CAP_PROP_AUTO_WB]) == (1, 0)


class Hanging:
    """Gives five frames, and then never returns."""

    def __init__(self):
        self.count, self.hangs, self.freed = 0, threading.Event(), threading.Event()

    def read(self, timeout_s):
        self.count += 1
        if self.count > 5:
            self.hangs.set()
            self.freed.wait()
        return Frame(np.zeros((2, 2, 3), np.uint8), Origin.CAMERA, str(self.count))

    def close(self):
        pass


def test_stale_frames_are_dropped_and_a_hung_driver_is_told_from_a_slow_one():
    camera = Hanging()
    with closing(LiveSource(lambda: camera, hung_s=0.1)) as source:
        assert camera.hangs.wait(10)
        assert source.read(1).name == "5"
        assert "stuck" in str(eventually(source, CameraHungError))
        camera.freed.set()


def test_fault_in_the_program_reaches_the_reader():
    with closing(LiveSource(lambda: 1 / 0)) as source:
        assert eventually(source, ZeroDivisionError)


@pytest.mark.parametrize("spec", ["", "usb", "usb:-1", "missing.mp4"])
def test_unknown_source_is_refused(spec):
    with pytest.raises(InputError, match="is no source"):
        open_source(spec)
