"""A microscope that a simulated hand sweeps over a picture or a synthetic slide."""

import itertools
import time
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np

from calibration.arrays import Floats, Pixels
from calibration.flat import measure_flat
from calibration.profile import Exposure, Profile
from edge_app.capture.source import Frame, Origin
from edge_app.capture.synthetic import SyntheticSlide

REFERENCE_VIEW_PX = (2028, 1520)
FRAMES_PER_S = 30
SLIDE = SyntheticSlide(diameter_mm=8.0, abnormal_share=0.01)
DEPOSIT_MM2 = SLIDE.deposit_mm2
DEMO_SLIDE = SyntheticSlide(diameter_mm=6.0, cells_per_mm2=260.0, abnormal_share=0.008)
CLOSE_UP_ZOOM = 4
_GLASS = 244
_STEERED_UM = 400.0  # the most that a hand moves in a frame while it follows an arrow
_ARRIVED_UM = 15.0
_PATIENCE_FRAMES = 10 * FRAMES_PER_S  # with no more arrows to follow, the hand sweeps again
KNOB_FRAMES = 16
_KNOB_BLUR_UM = 1.6


class Specimen(Protocol):
    @property
    def um_per_px(self) -> float: ...
    @property
    def size_px(self) -> tuple[int, int]: ...
    @property
    def synthetic(self) -> bool: ...
    def crop(self, left: int, top: int, width: int, height: int) -> Pixels: ...
    def magnified(self, left: int, top: int, width: int, height: int, zoom: int) -> Pixels: ...


@dataclass(frozen=True)
class Picture:
    """Any large image as a slide, with bare glass around it."""

    rgb: Pixels
    um_per_px: float
    synthetic: bool = False

    @property
    def size_px(self) -> tuple[int, int]:
        return self.rgb.shape[1], self.rgb.shape[0]

    def crop(self, left: int, top: int, width: int, height: int) -> Pixels:
        crop = np.full((height, width, 3), _GLASS, np.uint8)
        part = self.rgb[max(top, 0) : max(top + height, 0), max(left, 0) : max(left + width, 0)]
        crop[max(-top, 0) :, max(-left, 0) :][: len(part), : part.shape[1]] = part
        return crop

    def magnified(self, left: int, top: int, width: int, height: int, zoom: int) -> Pixels:
        crop = self.crop(left, top, width, height)
        return cv2.resize(crop, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)


@dataclass(frozen=True)
class Hand:
    overlap: float = 0.3
    """Between one row and the next."""
    views_per_s: float = 3.0
    passes: int = 1
    """Every second pass goes back the way it came."""
    jitter_um: float = 6.0
    turn_deg: float = 0.0
    """How far the stage's axes are turned against the camera's."""

    def path(self, specimen: Specimen, view_px: tuple[int, int], seed: int) -> Floats:
        """The view's top left corner in each frame: row by row, to a little past every edge."""
        view = np.array(view_px)
        first, last = -0.15 * view, np.maximum(specimen.size_px - 0.85 * view, -0.14 * view)
        rows = int(np.ceil((last[1] - first[1]) / ((1 - self.overlap) * view[1]))) + 1
        corners = [
            (x, y)
            for row, y in enumerate(np.linspace(first[1], last[1], rows))
            for x in (first[0], last[0])[:: -1 if row % 2 else 1]
        ]
        step_px = self.views_per_s * view[0] / FRAMES_PER_S
        legs = []
        for start, end in itertools.pairwise(np.array(corners)):
            # A hand gathers speed and slows down over about four frames.
            frames = int(np.hypot(*(end - start)) / step_px) + 5
            speed = np.minimum(np.minimum(np.arange(frames), np.arange(frames)[::-1]) + 0.5, 4)
            legs.append(start + np.outer(np.cumsum(speed) / speed.sum(), end - start))
        way = np.concatenate([np.repeat(legs[0][:1], 3, axis=0), *legs])
        path = np.concatenate([way[:: -1 if n % 2 else 1] for n in range(self.passes)])
        if self.turn_deg:
            turn = cv2.getRotationMatrix2D(((first + last) / 2).tolist(), self.turn_deg, 1)
            path = path @ turn[:, :2].T + turn[:, 2]
        tremor = _wander(np.random.default_rng(seed), len(path), 2, frames=2)
        return np.asarray(path + tremor * self.jitter_um / specimen.um_per_px)


@dataclass(frozen=True)
class Flaws:
    exposure_s: float = 0.0002
    readout_s: float = 0.02
    """How long the rolling shutter takes from the first row to the last."""
    flicker: float = 0.02
    defocus_um: float = 0.25
    """The usual σ of the blur, which wanders as the slide moves."""
    vignetting: float = 0.25
    noise: float = 2.0
    dust_specks: int = 0
    lamp: float = 0.96


@dataclass
class _Steering:
    """The hand has left its path. Positions are of the view's top left corner."""

    position: Floats
    goal: Floats
    zoom: int = 1
    knob_frames: float = 0
    idle_frames: int = 0
    still_frames: int = 0


class Microscope:
    """Gives frames as fast as they are read, or with `live` in real time and without end."""

    def __init__(
        self,
        specimen: Specimen,
        view_px: tuple[int, int] = REFERENCE_VIEW_PX,
        hand: Hand = Hand(),
        flaws: Flaws = Flaws(),
        seed: int = 0,
        live: bool = False,
    ) -> None:
        self._specimen, self._view_px, self._flaws, self._live = specimen, view_px, flaws, live
        self._random = np.random.default_rng(seed)
        self.path = hand.path(specimen, view_px, seed)
        self._velocities = np.gradient(self.path, axis=0) * FRAMES_PER_S
        self._defocus = np.abs(_wander(self._random, len(self.path), 1, frames=8))[:, 0]
        self._shading = _shading(view_px, flaws, specimen.um_per_px, self._random)
        self._noise = np.empty((view_px[1] + 64, view_px[0], 3), np.int8)
        for row in self._noise:
            row[:] = np.rint(flaws.noise * self._random.standard_normal(row.shape, np.float32))
        self._count = 0
        self._due = 0.0
        self._steering: _Steering | None = None

    def read(self, timeout_s: float = 0.0) -> Frame:
        if self._live:
            time.sleep(max(self._due - time.monotonic(), 0))
            self._due = max(self._due, time.monotonic() - 0.01) + 1 / FRAMES_PER_S
        elif self._count >= len(self.path) and not self._steering:
            raise EOFError
        index, steering = self._count % len(self.path), self._steering
        self._count += 1
        origin = Origin.CAMERA if self._live else Origin.VIDEO
        rgb = self._expose(self._steered_scene(steering) if steering else self._scene(index))
        exposure = Exposure(time_s=self._flaws.exposure_s)
        return Frame(
            rgb, origin, "", self._count / FRAMES_PER_S, exposure, self._specimen.synthetic
        )

    def close(self) -> None:
        """Nothing is held open."""

    def take_hold(self) -> _Steering:
        """The hand leaves its path, and holds the stage where it is."""
        here = self.path[(self._count - 1) % len(self.path)]
        steering = self._steering = self._steering or _Steering(here, here)
        steering.idle_frames = 0
        return steering

    def follow(self, way_um: Floats | None) -> bool:
        """Moves as an operator who is shown the way. True once there, and changed to 40×.

        With no way to go, the hand makes for the middle of the slide.
        """
        steering = self.take_hold()
        # An arrow comes from an earlier frame, and would lead past the goal if that was moving.
        if steering.zoom == 1 and steering.still_frames >= (FRAMES_PER_S // 2 if self._live else 2):
            steering.still_frames = 0
            if way_um is None:
                steering.goal = np.subtract(self._specimen.size_px, self._view_px) / 2
            elif np.hypot(*way_um) > _ARRIVED_UM:
                steering.goal = steering.position + way_um / self._specimen.um_per_px
            else:
                steering.zoom = CLOSE_UP_ZOOM
        return steering.zoom > 1

    def turn_knob(self) -> None:
        """The next frames are at 40×, and pass through the focus."""
        steering = self.take_hold()
        steering.zoom, steering.knob_frames = CLOSE_UP_ZOOM, KNOB_FRAMES

    def change_back(self) -> None:
        """To the objective of the sweep."""
        self.take_hold().zoom = 1

    def profile(self) -> Profile:
        """What calibrating this microscope gives."""
        empty = np.full((*self._view_px[::-1], 3), _GLASS, np.uint8)
        return Profile(
            objective="simulated",
            um_per_px=self._specimen.um_per_px,
            flat=measure_flat([cv2.multiply(empty, self._shading, scale=1 / 255)]),
            exposure=Exposure(time_s=self._flaws.exposure_s),
        )

    def placement(self, index: int) -> Floats:
        """The truth about a frame: a 2 × 3 matrix from its pixels to the specimen's."""
        travel = self._velocities[index] * self._flaws.readout_s  # while the rows are read
        matrix = np.column_stack([np.eye(2), self.path[index] - travel / 2])
        matrix[:, 1] += travel / self._view_px[1]
        return matrix

    def _scene(self, index: int) -> Pixels:
        (width, height), flaws, matrix = self._view_px, self._flaws, self.placement(index)
        corners = matrix @ np.array([(0, width, 0, width), (0, 0, height, height), (1, 1, 1, 1)])
        first, last = corners.min(axis=1).astype(int) - 2, corners.max(axis=1).astype(int) + 2
        scene = self._specimen.crop(*first.tolist(), *(last - first).tolist())
        matrix[:, 2] -= first
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        scene = cv2.warpAffine(scene, matrix, (width, height), flags=flags)
        smear = np.rint(np.abs(self._velocities[index]) * flaws.exposure_s).astype(int).clip(1)
        if smear.max() > 1:
            scene = cv2.blur(scene, smear.tolist())
        sigma = self._defocus[index] * flaws.defocus_um / self._specimen.um_per_px
        return cv2.GaussianBlur(scene, (0, 0), sigma) if sigma > 0.4 else scene

    def _steered_scene(self, steering: _Steering) -> Pixels:
        um_per_px, zoom = self._specimen.um_per_px, steering.zoom
        goal = steering.goal
        steps = np.hypot(*(goal - steering.position)) * um_per_px / _STEERED_UM
        steering.position = (
            steering.position + (goal - steering.position) / steps if steps > 1 else goal
        )
        steering.idle_frames += 1
        steering.still_frames = 0 if steps else steering.still_frames + 1
        if self._live and steering.idle_frames > _PATIENCE_FRAMES:
            self._steering = None
        if zoom == 1:
            left, top = np.rint(steering.position).astype(int).tolist()
            return self._specimen.crop(left, top, *self._view_px)
        size = -(-np.array(self._view_px) // zoom)
        left, top = np.rint(steering.position + (self._view_px - size) / 2).astype(int).tolist()
        scene = self._specimen.magnified(left, top, int(size[0]), int(size[1]), zoom)
        scene = np.ascontiguousarray(scene[: self._view_px[1], : self._view_px[0]])
        blur_um = _KNOB_BLUR_UM * abs(2 * steering.knob_frames / KNOB_FRAMES - 1)
        steering.knob_frames = max(steering.knob_frames - (0.15 if self._live else 1), 0)
        return cv2.GaussianBlur(scene, (0, 0), max(blur_um * zoom / um_per_px, 0.3))

    def _expose(self, scene: Pixels) -> Pixels:
        lamp = 1 + self._flaws.flicker * self._random.uniform(-1, 1)
        cv2.multiply(scene, self._shading, dst=scene, scale=lamp / 255)
        noise = self._noise[self._random.integers(64) :][: len(scene)]
        return cv2.add(scene, noise, dst=scene, dtype=cv2.CV_8U)


def simulated_profile() -> Profile:
    return Microscope(SLIDE).profile()


def _wander(random: np.random.Generator, count: int, columns: int, frames: float) -> Floats:
    """Noise of unit size that changes over about so many frames."""
    noise = cv2.GaussianBlur(random.standard_normal((count, columns)), (1, 0), 1, None, frames)
    return np.asarray(noise * np.sqrt(2 * np.sqrt(np.pi) * frames))


def _shading(
    view_px: tuple[int, int], flaws: Flaws, um_per_px: float, random: np.random.Generator
) -> Pixels:
    x, y = (np.linspace(-1, 1, side, dtype=np.float32) ** 2 for side in view_px)
    light = 255 * flaws.lamp * (1 - flaws.vignetting / 2 * (x + y[:, None]))
    dust = np.ones_like(light)
    for centre in random.integers(0, view_px, (flaws.dust_specks, 2)).tolist():
        cv2.circle(dust, centre, round(4 / um_per_px), (0.5,), cv2.FILLED)
    light *= cv2.GaussianBlur(dust, (5, 5), 0)
    return np.dstack([cv2.convertScaleAbs(light, alpha=tint) for tint in (1.0, 0.98, 0.93)])
