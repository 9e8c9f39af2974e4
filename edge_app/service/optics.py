"""The camera and the calibration of the objective in use."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from calibration.flat import FlatField
from calibration.profile import Exposure, Profile
from edge_app.capture import calibrating, profiles
from edge_app.capture.calibrating import Light
from edge_app.capture.opening import open_source
from edge_app.capture.source import CameraError, Frame, FrameSource
from edge_app.errors import ImageError, InputError
from edge_app.slide.view import check_size

OpenCamera = Callable[[str, Exposure | None], FrameSource]


class Optics:
    """Keeps the camera at the exposure that the profile was measured with."""

    def __init__(self, data_dir: Path, source: str, open_camera: OpenCamera = open_source) -> None:
        self.profile: Profile | None = None
        self.profile_fault = self.camera_fault = ""
        self.newest: Frame | None = None
        self._data_dir, self._source, self._open_camera = data_dir, source, open_camera
        self._is_folder = Path(source).is_dir()
        self._camera: FrameSource | None = None
        self._exposure: Exposure | None = None
        self._flat: FlatField | None = None
        self._files: list[tuple[Path, int]] | None = None
        self._unscaled: tuple[str, Light] | None = None
        self.reload()

    @property
    def is_waking(self) -> bool:
        """The camera has given neither a picture nor a fault yet."""
        return not (self._is_folder or self.newest or self.camera_fault)

    def read(self, timeout_s: float) -> Frame | None:
        """Raises `ImageError` for a photo that cannot be read, and `EOFError` after a video."""
        try:
            frame = self._open().read(timeout_s)
        except CameraError as error:
            self.camera_fault = str(error)
            return None
        except EOFError:
            self.camera_fault = "the video has ended"
            raise
        if self._is_folder:
            self.camera_fault = "" if Path(self._source).is_dir() else self.camera_fault
        elif frame:
            self.camera_fault = self._misfit(frame)
        self.newest = frame or self.newest
        return None if self.camera_fault else frame

    def forget_photos(self) -> None:
        """Those in a watched folder were taken before now, so they may show another slide."""
        if self._is_folder:
            self.close()
            self._open()

    def reload(self) -> None:
        """Takes up a calibration that has changed on disk, as `papscreen calibrate` does it."""
        stored = (self._data_dir / profiles.FOLDER).glob("*")
        files = sorted((path, path.stat().st_mtime_ns) for path in stored if path.suffix != ".part")
        if files != self._files:
            self._files = files
            self._load()

    def use_objective(self, objective: str) -> None:
        profiles.choose_objective(self._data_dir, objective)
        self._load()

    def calibrate_light(self, objective: str) -> list[str]:
        objective, before = profiles.objective_name(objective), self._exposure
        self.close()
        self._exposure = None  # the camera meters anew
        try:
            light = calibrating.measure_light(_frames(self._open()))
        finally:
            self.close()
            self._exposure = before
        try:
            calibrating.calibrate(self._data_dir, objective, light=light)
        except InputError:  # the objective has no scale yet, and the old one's is now wrong
            self._use(None, light.exposure)
            self._unscaled = (objective, light)
        else:
            self._load()
        return calibrating.warnings_for(light.exposure)

    def calibrate_scale(self, objective: str, um_per_px: float | None) -> float:
        if um_per_px is None:
            um_per_px = calibrating.scale_from(_frames(self._open())[-1].rgb)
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
        self._camera = self._camera or self._open_camera(self._source, self._exposure)
        return self._camera

    def _load(self) -> None:
        self._unscaled, self.profile_fault = None, ""
        try:
            profile = profiles.profile_for(self._data_dir, self._source)
        except InputError as error:
            profile, self.profile_fault = None, str(error)
        self._use(profile, profile.exposure if profile else None)

    def _use(self, profile: Profile | None, exposure: Exposure | None) -> None:
        self.profile = profile
        self._flat = FlatField(profile.flat) if profile and profile.flat is not None else None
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
    except InputError as error:
        return str(error)
    return ""


def _frames(camera: FrameSource) -> list[Frame]:
    try:
        return calibrating.take_frames(camera)
    except CameraError as error:
        raise InputError(str(error)) from error
