"""A device for tests: its real loop and store, with a camera and a clock that the test moves."""

import time
from collections import deque
from dataclasses import replace
from functools import cache
from threading import Event

from calibration.profile import Profile
from edge_app.capture.profiles import save_profile
from edge_app.capture.simulator import Flaws, Hand, Microscope, Picture
from edge_app.capture.source import Origin
from edge_app.capture.synthetic import SyntheticSlide
from edge_app.console.controls import Controls
from edge_app.service.loop import Loop
from edge_app.service.optics import Optics
from edge_app.service.stick_watch import StickWatch
from edge_app.settings import Settings
from edge_app.store import slides
from edge_app.store.database import Store
from tests.slides import SpotScreener, slide_result

UM_PER_PX = 0.62


def begin_slide(store, code="A-1"):
    return slides.begin(
        store, code, site="Test", preparation="liquid", bundle="spots", calibration="10x"
    )


def stored_slide(store, code="A-1", outcome="review", seed=0):
    return slides.finish(store, begin_slide(store, code).uuid, slide_result(outcome, seed))


@cache
def sweep_frames(seed=0, count=30):
    """A live camera's frames along one row of a synthetic slide. Each seed is another slide."""
    slide = SyntheticSlide(seed, 6.0, 420.0, abnormal_share=0.05)
    row = Picture(slide.crop(3000, 4500, 3400, 480), UM_PER_PX, synthetic=True)
    flaws = Flaws(vignetting=0, defocus_um=0)
    microscope = Microscope(row, (640, 480), Hand(views_per_s=2.5), flaws, seed)
    return [replace(microscope.read(), origin=Origin.CAMERA) for _ in range(count + 8)][8:]


def wait_until(holds, timeout_s=60):
    deadline = time.monotonic() + timeout_s
    while not holds():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


class Camera:
    def __init__(self):
        self.frames = deque()
        self.exposures = []

    def open(self, source, exposure):
        self.exposures.append(exposure)
        return self

    def read(self, timeout_s):
        """An exception among the frames is raised in its turn."""
        frame = self.frames.popleft() if self.frames else None
        if isinstance(frame, Exception):
            raise frame
        return frame

    def close(self):
        pass


class Device:
    """Making a second one on the same folder is a restart."""

    def __init__(
        self,
        folder,
        load_screener=None,
        open_camera=None,
        calibrated=True,
        first=None,
        threads=1,
        **settings,
    ):
        self.now_s = 0.0
        self.store = Store(folder / "data")
        self.settings = Settings(**{"sticks": folder / "media", "reserve_mb": 0} | settings)
        if calibrated:
            save_profile(self.store.folder, Profile(um_per_px=UM_PER_PX))
        self.camera = Camera()
        self.controls = Controls(self.store, self.settings)
        self.sticks = StickWatch(self.store, self.settings, Event())
        optics = Optics(self.store.folder, self.settings.source, open_camera or self.camera.open)
        load_screener = load_screener or (lambda bundle: SpotScreener())
        self.loop = Loop(
            self.controls, optics, self.sticks, load_screener, lambda: self.now_s, threads
        )
        self.show([first or sweep_frames()[0]])

    @property
    def status(self):
        self.loop.publish()
        return self.controls.status

    @property
    def cells(self):
        return self.status.progress.tally.squamous_cells

    def show(self, frames):
        for frame in frames:
            self.camera.frames.append(frame)
            self.wait(0.1)
            time.sleep(0.004)  # the analysis has a thread of its own

    def wait(self, seconds):
        self.now_s += seconds
        self.loop.step()

    def screen(self, code, seed=0):
        self.loop.start(code, again=True)
        self.show(sweep_frames(seed))
        return self.loop.finish()

    def result(self, slide):
        return slides.read_result(self.store.slide_folder(slide.uuid), slide)

    def plug_in(self, name="sda1", enrol=True):
        """Returns the stick's `papscreen` folder."""
        stick = self.settings.sticks / name
        stick.mkdir(parents=True, exist_ok=True)
        if enrol:
            self.sticks.enrol()
        self.sticks.poll()
        return stick / "papscreen"
