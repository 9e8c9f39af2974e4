"""Scans for tests: of views whose true places are known, and of a whole small sweep."""

import shutil
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from edge_app.capture.simulator import Flaws, Hand, Microscope, Picture
from edge_app.capture.source import frames_of
from edge_app.capture.synthetic import SyntheticSlide
from edge_app.scan.building import build_scan
from edge_app.scan.layout import Side
from edge_app.scan.painting import NOBODY, STEP_PX, Painter
from edge_app.scan.recording import Recorder
from edge_app.scan.stitching import Stitcher
from edge_app.scan.tiles import TILE_PX
from edge_app.sweep.sweep import Sweep
from edge_app.tracking.alignment import transform, translation
from edge_app.tracking.landmarks import find_landmarks
from tests.spots import SpotScreener

UM_PER_PX = 0.62
VIEW_PX = (640, 480)
EXAMINED = np.ones((1, 1), bool)


@cache
def ground(seed=0):
    return SyntheticSlide(seed, 4.0, 500.0, 0.02).crop(2000, 2000, 2000, 1600)


def view_at(left, top, shear=(0.0, 0.0), seed=0):
    """A view of `ground`, and the matrix from its pixels to the ground's."""
    truth = np.array([(1, shear[0], left), (0, 1 + shear[1], top)], float)
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(ground(seed), truth, VIEW_PX, flags=flags), truth


class Scanning:
    def __init__(self, folder, **options):
        self.folder, self.truths = folder, []
        self.stitcher, self.recorder = Stitcher(UM_PER_PX), Recorder(folder, **options)

    def add(self, rgb, truth, after=(), error_um=(0, 0), examined=EXAMINED, nuclei=()):
        """`after` are the fields that tracking links it to, by a shift that is off by the error."""
        field, middle = len(self.truths), np.array(VIEW_PX) / 2
        here = transform(middle, truth)
        shifts = {other: here - transform(middle, self.truths[other]) for other in after}
        links = {f: translation(shift * UM_PER_PX + error_um) for f, shift in shifts.items()}
        self.truths.append(truth)
        self.stitcher.add(field, rgb.shape[1::-1], find_landmarks(rgb, UM_PER_PX), links)
        self.recorder.add(field, rgb, examined, None, np.array(nuclei))
        return field

    def follow_on(self, rgb, truth, **options):
        return self.add(rgb, truth, after=range(len(self.truths))[-1:], **options)

    def finish(self):
        self.recorder.keep_landmarks(self.stitcher.landmarks)
        self.recorder.close()
        return self.stitcher.layout()


def seams(folder, layout):
    """For each step along each seam: its pixel in the scan, and the fields on either side."""
    painter = Painter(folder, layout)
    for tile in sorted(painter.tiles()):
        owners = painter.owners(*tile)[0]
        for one, other in ((owners[:, :-1], owners[:, 1:]), (owners[:-1], owners[1:])):
            for y, x in np.argwhere((one != other) & (one != NOBODY) & (other != NOBODY)):
                at = np.multiply(tile, TILE_PX) + (np.array([x, y]) + 0.5) * STEP_PX
                yield at, int(one[y, x]), int(other[y, x])


def seam_errors_um(folder, layout, truths):
    """How far apart on the slide the two things lie that each step of a seam sets side by side."""
    back = {field: cv2.invertAffineTransform(layout.matrices[field]) for field in layout.fields}
    pairs = [
        [transform(transform(at, back[field]), truths[field]) for field in fields]
        for at, *fields in seams(folder, layout)
    ]
    return np.hypot(*np.diff(pairs, axis=1)[:, 0].T) * layout.um_per_px


def swept_microscope(seed=0, view_px=VIEW_PX):
    rgb = SyntheticSlide(seed, 4.0, 420.0, 0.85).crop(2000, 2000, 1700, 900)
    flaws = Flaws(defocus_um=0)
    return Microscope(Picture(rgb, UM_PER_PX), view_px, Hand(views_per_s=5), flaws, seed)


@cache
def _swept(seed):
    """The result of a small sweep with many findings, and its folder before the scan is built."""
    folder, microscope = TemporaryDirectory(), swept_microscope(seed)
    options = {"recorder": Recorder(Path(folder.name)), "label_side": Side.LEFT, "replayed": ()}
    sweep = Sweep(SpotScreener(), microscope.profile(), "liquid", **options)
    for frame in frames_of(microscope):
        sweep.feed(frame)
    return sweep.finish(), folder


@cache
def _built(seed):
    folder, (result, swept) = TemporaryDirectory(), _swept(seed)
    shutil.copytree(swept.name, folder.name, dirs_exist_ok=True)
    build_scan(Path(folder.name), result.layout)
    return folder


def swept_result(seed=0):
    return _swept(seed)[0]


def swept_slide(clinic, code, seed=0, built=True, **changes):
    """A finished slide on the clinic's device, with its scan."""
    result, folder = swept_result(seed), _built(seed) if built else _swept(seed)[1]
    slide = clinic.screen(code, **dict(result) | changes)
    shutil.copytree(folder.name, clinic.store.slide_folder(slide.uuid), dirs_exist_ok=True)
    return slide
