import sys
import threading
import time
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from calibration.profile import Exposure, Profile
from edge_app.capture.live import LiveSource
from edge_app.capture.opening import open_source
from edge_app.capture.picamera import PiCamera
from edge_app.capture.source import CameraError, CameraHungError, Frame, Origin
from edge_app.capture.video import UsbCamera
from edge_app.errors import InputError
from tests.cameras import TUNING_FILE, USB, Picamera2, UsbCapture, picamera2

LOCKED = Exposure(time_s=0.0005, gain=2, colour_gains=(2.5, 1.5), scientific=True)
STOCK = LOCKED.model_copy(update={"scientific": False})


@pytest.fixture
def pi(monkeypatch):
    board = picamera2()
    monkeypatch.setitem(sys.modules, "picamera2", SimpleNamespace(Picamera2=board))
    monkeypatch.setenv(TUNING_FILE, "")  # so that it is gone after the test
    return board


def usb_camera(monkeypatch, exposure=None, **capture):
    capture = UsbCapture(**capture)
    monkeypatch.setattr(cv2, "VideoCapture", lambda number: capture)
    return UsbCamera(0, exposure), capture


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
    assert pi.opened.configuration["sensor"] == {"output_size": (2028, 1520), "bit_depth": 12}
    assert (pi.opened.state["AeEnable"], pi.opened.state["AwbEnable"]) == (False, False)


def test_global_shutter_camera_is_taken_at_its_only_size(pi):
    pi.model = "imx296"
    PiCamera(None)
    assert pi.opened.configuration["main"]["size"] == (1456, 1088)


@pytest.mark.parametrize(
    ("model", "exposure", "scientific"),
    [("imx477", None, True), ("imx477", STOCK, False), ("imx219", None, False)],
)
def test_colours_follow_neither_the_scene_nor_the_frame_before(pi, model, exposure, scientific):
    pi.model = model
    camera = PiCamera(exposure)
    assert camera.read(1).exposure.scientific == ("scientific" in pi.opened.tuning) == scientific
    pi.opened.state["ExposureTime"] /= 2
    first = camera.read(1).rgb
    pi.scene = 1
    assert (camera.read(1).rgb == first).all()


def test_calibration_from_before_tunings_were_stored_keeps_its_identity():
    stored = '{"time_s":0.0005,"gain":2.0,"colour_gains":[2.5,1.5]}'
    assert STOCK.model_dump_json() == stored and Exposure.model_validate_json(stored) == STOCK


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"attached": False}, "switch the device off"),
        ({"busy": True}, "busy"),
        ({"bus": USB}, "usb:0"),
    ],
)
def test_camera_that_cannot_be_had_is_named_and_trying_again_leaks_nothing(pi, fault, cause):
    (name,), usual = fault, vars(Picamera2)
    setattr(pi, name, fault[name])
    open_files = len(list(Path("/proc/self/fd").iterdir()))
    for _attempt in range(3):
        with pytest.raises(CameraError, match=cause):
            PiCamera(LOCKED)
    assert len(list(Path("/proc/self/fd").iterdir())) <= open_files
    setattr(pi, name, usual[name])
    assert PiCamera(LOCKED).read(1)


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
    setattr(pi, *fault.popitem())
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
        pi.plugged = True
        assert eventually(source, Frame).exposure == before


def test_usb_camera_gives_red_first_at_the_calibrated_exposure(monkeypatch):
    capture = UsbCapture()
    monkeypatch.setattr(cv2, "VideoCapture", lambda number: capture)
    with closing(open_source("usb:0", LOCKED)) as source:
        frame = eventually(source, Frame)
    assert frame.rgb[0, 0].tolist() == [3, 2, 1]
    assert frame.exposure.time_s == pytest.approx(LOCKED.time_s)
    assert (capture.get(cv2.CAP_PROP_AUTO_EXPOSURE), capture.get(cv2.CAP_PROP_AUTO_WB)) == (1, 0)


def test_usb_camera_starts_with_the_gain_and_colours_of_its_calibration(monkeypatch):
    camera, calibrated = usb_camera(monkeypatch, settles_at=3200)
    stored = Profile.from_bytes(Profile(um_per_px=0.6, exposure=camera.exposure).to_bytes())
    _, restarted = usb_camera(monkeypatch, stored.exposure, settles_at=6000)
    assert restarted.values == calibrated.values


@pytest.mark.parametrize("control", [cv2.CAP_PROP_AUTO_WB, cv2.CAP_PROP_EXPOSURE])
def test_usb_camera_that_ignores_a_setting_is_refused_and_one_that_lacks_it_is_not(
    monkeypatch, control
):
    with pytest.raises(CameraError, match="does not hold"):
        usb_camera(monkeypatch, LOCKED, ignores=[control])
    assert cv2.VideoCapture(0).released
    assert usb_camera(monkeypatch, LOCKED, lacks=[control])[0].read(1)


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
