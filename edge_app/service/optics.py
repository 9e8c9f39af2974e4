"""The camera and the calibration of the objective in use."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path

from calibration.flat import FlatField
from calibration.profile import Exposure, Profile
from edge_app.capture import calibrating, profiles
from edge_app.capture.calibrating import Light
from edge_app.capture.live import LiveSource
from edge_app.capture.opening import SIMULATED, open_source
from edge_app.capture.simulator import Microscope
from edge_app.capture.source import CameraError, Frame, FrameSource
from edge_app.capture.watch import WatchedFolder
from edge_app.console.controls import RefusedError, Why
from edge_app.errors import ImageError, InputError
from edge_app.messages import _
from edge_app.sweep.examining import check_size

OpenCamera = Callable[[str, Exposure | None], FrameSource]

_PHOTO_WAIT_S = 2.0


class Optics:
    """Keeps the camera at the exposure that the profile was measured with."""

    def __init__(self, data_dir: Path, source: str, open_camera: OpenCamera = open_source) -> None:
        self.profile: Profile | None = None
        self.profile_fault = self.camera_fault = ""
        self.newest: Frame | None = None
        self._data_dir, self._source, self._open_camera = data_dir, source, open_camera
        self._camera: FrameSource | None = None
        self._exposure: Exposure | None = None
        self._flat: FlatField | None = None
        self._files: list[tuple[Path, int]] | None = None
        self._unscaled: tuple[str, Light] | None = None
        self._unused_photo: Frame | None = None
        self._folder: WatchedFolder | None = None
        if Path(source).is_dir() and isinstance(folder := open_camera(source, None), WatchedFolder):
            self._folder = folder
        self.reload()

    @property
    def is_waking(self) -> bool:
        """The camera has given neither a picture nor a fault yet."""
        return not (self._folder or self.newest or self.camera_fault)

    @property
    def simulator(self) -> Microscope | None:
        camera = self._camera.camera if isinstance(self._camera, LiveSource) else None
        return camera if isinstance(camera, Microscope) else None

    def read(self, timeout_s: float) -> Frame | None:
        """Raises `ImageError` for a photo that cannot be read, and `EOFError` after a video."""
        try:
            frame = self._open().read(timeout_s)
        except CameraError as error:
            self.camera_fault = str(error)
            return None
        except EOFError:
            self.camera_fault = _("the video has ended")
            raise
        self.newest = frame or self.newest
        if self._folder:
            self.camera_fault = "" if Path(self._source).is_dir() else self.camera_fault
            self._unused_photo = frame or self._unused_photo
            return frame
        if frame:
            self.camera_fault = self._misfit(frame)
        return None if self.camera_fault else frame

    def watch(self, seconds: float) -> Iterator[Frame]:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            if frame := self.read(0.2):
                yield frame
            elif self.camera_fault:
                raise InputError(self.camera_fault)

    def photos_present(self) -> list[str]:
        """The receipts of what a watched folder holds."""
        try:
            return self._folder.present() if self._folder else []
        except CameraError as error:
            raise InputError(str(error)) from error

    def photos_waiting(self) -> list[str]:
        """Their names. A folder that cannot be read may hold some, so it stands for them."""
        try:
            return self._folder.waiting() if self._folder else []
        except CameraError:
            return [Path(self._source).name]

    def look_for_photos(self) -> None:
        if self._folder:
            with suppress(CameraError):  # the next reading reports it
                self._folder.look()

    def begin_slide(self, photos_taken: Iterable[str]) -> None:
        """Also gives up the calibration of a new objective that was left without its scale."""
        if self._unscaled:
            self._load()
        if self._folder:
            self._folder.start_over(photos_taken)

    def end_slide(self) -> None:
        self._unused_photo = None

    def reload(self) -> None:
        """Takes up a calibration that has changed on disk, as `papscreen calibrate` does it."""
        if self._stored() != self._files:
            self._load()

    def use_objective(self, objective: str) -> None:
        self._refuse_the_simulator()
        profiles.choose_objective(self._data_dir, objective)
        self._load()

    def calibrate_light(self, objective: str) -> list[str]:
        """An objective that has no scale yet is not put in use: the one before it stays."""
        self._refuse_the_simulator()
        objective, before = profiles.objective_name(objective), self._exposure
        self.close()
        self._exposure = None  # the camera meters anew
        try:
            light = calibrating.measure_light(self._in_sight())
        finally:
            self.close()
            self._exposure = before
        try:
            calibrating.calibrate(self._data_dir, objective, light=light)
        except InputError:
            self._expose(light.exposure)  # for the micrometer
            self._unscaled = (objective, light)
        else:
            self._load()
        return calibrating.warnings_for(light.exposure)

    def calibrate_scale(self, objective: str, um_per_px: float | None) -> float:
        self._refuse_the_simulator()
        if um_per_px is None:
            um_per_px = calibrating.scale_from(self._in_sight()[-1].rgb)
        lit, light = self._unscaled or (None, None)
        light = light if lit == profiles.objective_name(objective) else None
        calibrating.calibrate(self._data_dir, objective, um_per_px, light)
        self._load()
        return um_per_px

    def close(self) -> None:
        camera, self._camera = self._camera, None
        if camera:
            camera.close()

    def _open(self) -> FrameSource:
        if self._folder:
            return self._folder
        self._camera = self._camera or self._open_camera(self._source, self._exposure)
        return self._camera

    def _in_sight(self) -> list[Frame]:
        """Some frames from a camera, or the newest photo that nothing else has used."""
        if self._folder is None:
            return _frames(self._open())
        deadline = time.monotonic() + _PHOTO_WAIT_S
        while self.photos_waiting() and time.monotonic() < deadline:
            self.read(0.1)
        photo, self._unused_photo = self._unused_photo, None
        if photo is None:
            raise RefusedError(Why.NO_PHOTO)
        return [photo]

    def _refuse_the_simulator(self) -> None:
        if self._source == SIMULATED:
            raise RefusedError(Why.SIMULATED)

    def _stored(self) -> list[tuple[Path, int]]:
        stored = (self._data_dir / profiles.FOLDER).glob("*")
        return sorted((path, path.stat().st_mtime_ns) for path in stored if path.suffix != ".part")

    def _load(self) -> None:
        self._files, self._unscaled, self.profile_fault = self._stored(), None, ""
        try:
            profile = profiles.profile_for(self._data_dir, self._source)
        except InputError as error:
            profile, self.profile_fault = None, str(error)
        self.profile = profile
        self._flat = FlatField(profile.flat) if profile and profile.flat is not None else None
        self._expose(profile.exposure if profile else None)

    def _expose(self, exposure: Exposure | None) -> None:
        if exposure != self._exposure:
            self.close()
            self._exposure = exposure

    def _misfit(self, frame: Frame) -> str:
        try:
            check_size(frame, self._flat)
        except ImageError as error:
            return str(error)
        return ""


def try_camera(source: str) -> str:
    """What is wrong with it, or nothing."""
    try:
        with closing(open_source(source)) as camera:
            if not Path(source).is_dir():
                _frames(camera)
    except (InputError, CameraError) as error:
        return str(error)
    return ""


def _frames(camera: FrameSource) -> list[Frame]:
    try:
        return calibrating.take_frames(camera)
    except CameraError as error:
        raise InputError(str(error)) from error
