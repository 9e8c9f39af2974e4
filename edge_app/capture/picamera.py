"""A Raspberry Pi camera through picamera2, with its sensor mode, exposure and colours pinned."""

import importlib
import math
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
_GAMMA = 2.2
_SHORT_S = 0.0004  # gain is raised before the exposure grows past this
_MAX_GAIN = 4.0
_LONGEST_S = 0.03
_FAULTS = (RuntimeError, IndexError, OSError)  # OSError includes TimeoutError


class PiCamera:
    def __init__(self, exposure: Exposure | None) -> None:
        """Without an exposure, it meters the present view once and keeps that."""
        try:
            self._camera = importlib.import_module("picamera2").Picamera2()
        except (ImportError, ValueError) as error:  # ValueError: built for another NumPy
            raise CameraError(
                _("picamera2 does not load (%(cause)s): install it with apt", cause=error)
            ) from error
        except _FAULTS as error:
            cause = error.__cause__ or error
            raise CameraError(
                _("no Pi camera is free (%(cause)s): check its cable", cause=cause)
            ) from error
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
            raise CameraError(_("the Pi camera sends nothing: check its cable")) from error
        exposure = Exposure(
            time_s=metadata["ExposureTime"] / 1e6,
            gain=metadata["AnalogueGain"],
            colour_gains=metadata["ColourGains"],
        )
        return Frame(rgb, Origin.CAMERA, "", metadata["SensorTimestamp"] / 1e9, exposure)

    def close(self) -> None:
        with suppress(*_FAULTS):  # it may already be gone
            self._camera.cancel_all_and_flush()  # or a timed-out capture would block the close
            self._camera.close()

    def _start(self) -> None:
        properties = self._camera.camera_properties
        size = tuple(side // 2 for side in properties["PixelArraySize"])  # binned, full field
        sensor = {"output_size": size, "bit_depth": 12 if properties["Model"] == "imx477" else 10}
        main = {"size": size, "format": "BGR888"}  # libcamera's name for arrays in R, G, B order
        self._camera.configure(
            self._camera.create_video_configuration(main=main, sensor=sensor, buffer_count=4)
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


def _controls(exposure: Exposure) -> dict[str, Any]:
    return {
        "AeEnable": False,
        "AwbEnable": False,
        "ExposureTime": max(round(exposure.time_s * 1e6), 1),  # 0 would mean automatic
        "AnalogueGain": exposure.gain,
        "ColourGains": exposure.colour_gains,
    }
