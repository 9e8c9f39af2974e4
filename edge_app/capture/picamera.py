"""A Raspberry Pi camera through picamera2, with its sensor mode, exposure and colours pinned."""

import gc
import importlib
import math
import os
from contextlib import suppress
from typing import Any

import numpy as np

from calibration.profile import Exposure
from edge_app.capture.source import CameraError, Frame, Origin
from edge_app.messages import _

_WAIT_S = 2.0
_SETTLING_FRAMES = 10  # a new control takes effect after the buffers and three or four frames
_METERING_ROUNDS = 4
_GLASS_LEVEL = 220
_GAMMA = 2.0  # of the scientific tuning's Rec. 709 curve, near the level of glass
_SHORT_S = 0.0004  # gain is raised before the exposure grows past this
_MAX_GAIN = 4.0
_LONGEST_S = 0.03
_BINNED_FROM_PX = 2000  # a narrower sensor, as the Global Shutter camera's, has only its full size
_NO_DENOISING = 0  # in any other mode a Pi 5 blends each frame with those before it
_FAULTS = (RuntimeError, IndexError, OSError)  # OSError includes TimeoutError


class PiCamera:
    def __init__(self, exposure: Exposure | None) -> None:
        """Without an exposure, it meters the present view once and keeps that."""
        try:
            picamera2 = importlib.import_module("picamera2").Picamera2
        except (ImportError, ValueError) as error:  # ValueError: built for another NumPy
            raise CameraError(
                _("picamera2 does not load (%(cause)s): install it with apt", cause=error)
            ) from error
        try:
            model = _attached_model(picamera2)
            tuning, self._scientific = _steady_tuning(picamera2, model, exposure)
            self._camera = _open(picamera2, tuning)
        except _FAULTS as error:
            cause = error.__cause__ or error
            raise CameraError(_("the Pi camera does not start: %(cause)s", cause=cause)) from error
        try:
            self._start()
            self.exposure = self._lock(exposure or self._meter())
        except (*_FAULTS, CameraError) as error:
            self.close()
            raise CameraError(_("the Pi camera does not start: %(cause)s", cause=error)) from error

    def read(self, timeout_s: float) -> Frame:
        try:
            with self._camera.captured_request(wait=timeout_s) as request:
                rgb, metadata = request.make_array("main"), request.get_metadata()
        except _FAULTS as error:
            raise CameraError(
                _("the Pi camera sends nothing: switch the device off, then check its cable")
            ) from error
        exposure = Exposure(
            time_s=metadata["ExposureTime"] / 1e6,
            gain=metadata["AnalogueGain"],
            colour_gains=metadata["ColourGains"],
            scientific=self._scientific,
        )
        return Frame(rgb, Origin.CAMERA, "", metadata["SensorTimestamp"] / 1e9, exposure)

    def close(self) -> None:
        with suppress(*_FAULTS):  # it may already be gone
            self._camera.cancel_all_and_flush()  # or a timed-out capture would block the close
            self._camera.close()

    def _start(self) -> None:
        properties = self._camera.camera_properties
        width, height = properties["PixelArraySize"]
        size = (width // 2, height // 2) if width >= _BINNED_FROM_PX else (width, height)
        sensor = {"output_size": size, "bit_depth": 12 if properties["Model"] == "imx477" else 10}
        main = {"size": size, "format": "BGR888"}  # libcamera's name for arrays in R, G, B order
        self._camera.configure(
            self._camera.create_video_configuration(
                main=main,
                sensor=sensor,
                buffer_count=4,
                controls={"NoiseReductionMode": _NO_DENOISING},
            )
        )
        granted = self._camera.camera_configuration()
        if {tuple(granted["sensor"]["output_size"]), tuple(granted["main"]["size"])} != {size}:
            raise CameraError(
                _(
                    "its sensor has no full-field mode of %(width)s×%(height)s",
                    width=size[0],
                    height=size[1],
                )
            )
        self._camera.start()

    def _meter(self) -> Exposure:
        """Automatic exposure makes the glass mid-grey, so it only gives the starting point."""
        frame = self._settled(3 * _SETTLING_FRAMES)
        exposure = frame.exposure
        assert exposure
        for _round in range(_METERING_ROUNDS):
            glass = float(np.percentile(frame.rgb[::16, ::16].max(axis=2), 98))
            change = 0.5 if glass >= 254 else min((_GLASS_LEVEL / max(glass, 1)) ** _GAMMA, 8)
            light = exposure.time_s * exposure.gain * change
            gain = min(max(light / _SHORT_S, 1), _MAX_GAIN)
            wanted = {"time_s": min(light / gain, _LONGEST_S), "gain": gain}
            self._camera.set_controls(_controls(exposure.model_copy(update=wanted)))
            frame = self._settled(_SETTLING_FRAMES)
            exposure = frame.exposure or exposure
        return exposure

    def _lock(self, wanted: Exposure) -> Exposure:
        self._camera.set_controls(_controls(wanted))
        actual = self._settled(_SETTLING_FRAMES).exposure
        assert actual
        # The sensor rounds the time to whole rows of about 20 µs, and the gains to its steps.
        pairs = zip(
            (actual.gain, *actual.colour_gains), (wanted.gain, *wanted.colour_gains), strict=True
        )
        if not math.isclose(actual.time_s, wanted.time_s, rel_tol=0.05, abs_tol=3e-5) or not all(
            math.isclose(*pair, rel_tol=0.05) for pair in pairs
        ):
            raise CameraError(
                _(
                    "it does not hold its exposure (%(actual)s, not %(wanted)s)",
                    actual=actual,
                    wanted=wanted,
                )
            )
        return wanted

    def _settled(self, frames: int) -> Frame:
        for _frame in range(frames):
            self.read(_WAIT_S)
        return self.read(_WAIT_S)


def _attached_model(picamera2: Any) -> str:
    """libcamera lists the cameras, and reads their tuning, only when its manager starts.

    So the manager that makes this list must be gone before the camera is opened.
    """
    os.environ.pop("LIBCAMERA_RPI_TUNING_FILE", None)  # names the last opening's deleted file
    try:
        cameras = picamera2.global_camera_info()
    finally:
        picamera2._cm._cms = None  # picamera2 has no public way
    models = [str(camera["Model"]) for camera in cameras if "/usb" not in camera["Id"]]
    if models:
        gc.collect()  # a camera that was closed may still hold on to the manager
        return models[0]
    if cameras:
        raise CameraError(_("only a USB camera was found: set source = 'usb:0' in the settings"))
    raise CameraError(_("no Pi camera was found: switch the device off, then check its cable"))


def _steady_tuning(picamera2: Any, model: str, exposure: Exposure | None) -> tuple[Any, bool]:
    """One that does not follow the scene, and whether it is the scientific one.

    Only some sensors have that. An empty view holds only for the tuning that it was taken with.
    """
    if exposure is None or exposure.scientific:
        with suppress(RuntimeError):
            return picamera2.load_tuning_file(f"{model}_scientific.json"), True
    tuning = picamera2.load_tuning_file(f"{model}.json")
    for algorithm in tuning["algorithms"]:
        algorithm.get("rpi.alsc", {})["n_iter"] = 0  # adaptive shading
        algorithm.get("rpi.contrast", {})["ce_enable"] = 0  # adaptive contrast
    return tuning, False


def _open(picamera2: Any, tuning: Any) -> Any:
    """A constructor that fails leaves a pipe open, and a busy camera is tried every second."""
    camera = picamera2.__new__(picamera2)
    try:
        camera.__init__(tuning=tuning)
    except _FAULTS:
        with suppress(AttributeError):  # it failed before it had one
            os.close(camera.notifyme_w)
            camera.notifymeread.close()
        raise
    return camera


def _controls(exposure: Exposure) -> dict[str, Any]:
    return {
        "AeEnable": False,
        "AwbEnable": False,
        "ExposureTime": max(round(exposure.time_s * 1e6), 1),  # 0 would mean automatic
        "AnalogueGain": exposure.gain,
        "ColourGains": exposure.colour_gains,
    }
