"""Analyses chosen frames on a second thread, and puts the results on the slide in order."""

from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from calibration.arrays import Floats, Mask
from calibration.flat import FlatField
from edge_app.capture.source import Frame, Origin
from edge_app.errors import InputError
from edge_app.screener import Screener
from edge_app.slide.slide import Slide
from edge_app.slide.squares import Square
from edge_app.slide.view import Anchor, Look, Sight, examine, unreadable
from edge_app.sweep.picker import Shot
from edge_app.tracking.tracker import Pose

_BACKLOG = 2
_MAX_REPEATED_REJECTIONS = 10  # a camera left on bare glass must not fill the record


class Analyst:
    """Also knows where the present track lies on the slide's map."""

    def __init__(
        self,
        slide: Slide,
        screener: Screener,
        flat: FlatField | None,
        records: Iterable[bytes] | None,
    ) -> None:
        self._slide, self._screener, self._flat = slide, screener, flat
        self._worker = ThreadPoolExecutor(1, "analysis")
        self._jobs: deque[tuple[Shot, Future[Sight]]] = deque()
        self._unsaved: deque[Look] = deque(maxlen=0 if records is None else None)
        self._fix: tuple[Pose, Anchor] | None = None
        self._repeats = 0
        self.last: tuple[Pose, Look] | None = None
        for record in records or ():
            slide.add(Look.from_bytes(record))

    @property
    def is_busy(self) -> bool:
        return bool(self._jobs)

    @property
    def was_rejected(self) -> bool:
        return bool(self.last and self.last[1].rejection)

    def submit(self, shot: Shot) -> bool:
        """False if the frame had to be dropped, which only a camera's may be."""
        if len(self._jobs) >= _BACKLOG:
            if shot.frame.origin is Origin.CAMERA:
                return False
            self._enter(*self._jobs.popleft())
        arguments = (shot.frame, self._screener, self._slide.um_per_px, self._flat, shot.landmarks)
        self._jobs.append((shot, self._worker.submit(examine, *arguments)))
        return True

    def collect(self, wait: bool = False) -> None:
        while self._jobs and (wait or self._jobs[0][1].done()):
            self._enter(*self._jobs.popleft())

    def examine_now(self, frame: Frame) -> Sight:
        self.collect(wait=True)
        return examine(frame, self._screener, self._slide.um_per_px, self._flat)

    def record(self, look: Look, sight: Sight | None = None) -> Anchor | None:
        anchor = self._slide.add(look, sight)
        self._unsaved.append(look)
        return anchor

    def take_records(self) -> list[bytes]:
        return [self._unsaved.popleft().to_bytes() for _ in range(len(self._unsaved))]

    def anchor(self, pose: Pose) -> Anchor | None:
        if not self._fix or self._fix[0].track != pose.track:
            return None
        return self._fix[1].moved(pose.position_um - self._fix[0].position_um)

    def confirm(self, shot: Shot) -> None:
        """Checks the track against stored ground, so that drift cannot hide new ground."""
        if guess := self.anchor(shot.pose):
            anchor = self._slide.atlas.locate(shot.landmarks, guess)
            self._fix = (shot.pose, anchor) if anchor else None

    def new_ground(self, shot: Shot, visible: Mask) -> Mask:
        """The squares of a frame that are neither analysed nor about to be."""
        new = visible.copy()
        if anchor := self.anchor(shot.pose):
            new &= self._slide.atlas.read(anchor, visible.shape) <= Square.UNUSABLE
        for other, _ in self._jobs:
            if other.pose.track == shot.pose.track:
                new &= ~_shifted(visible, other.square - shot.square)
        return new

    def marks(self, pose: Pose) -> Floats:
        """The nuclei of the last analysed view, where they lie in a later frame."""
        if not self.last or self.last[0].track != pose.track:
            return np.empty((0, 3))
        cells = self.last[1].record.cells
        x, y = (self.last[0].position_um - pose.position_um) / self._slide.um_per_px
        return np.column_stack([cells["x"] + x, cells["y"] + y, cells["flagged"]])

    def close(self) -> None:
        self.collect(wait=True)
        self._worker.shutdown()

    def _enter(self, shot: Shot, job: Future[Sight]) -> None:
        try:
            sight = job.result()
        except InputError as error:
            self.record(unreadable(shot.frame.name, str(error)))
            return
        guess, adrift = self.anchor(shot.pose), not shot.pose.followed
        look = sight.look.model_copy(update={"guess": guess, "adrift": adrift})
        self._repeats = self._repeats + 1 if look.rejection else 0
        self.last = (shot.pose, look)
        paints = guess and (look.squares > self._slide.atlas.read(guess, look.squares.shape)).any()
        if self._repeats < _MAX_REPEATED_REJECTIONS or paints or look.photo:
            anchor = self.record(look, replace(sight, look=look))
            if anchor and not adrift:
                self._fix = (shot.pose, anchor)


def _shifted(mask: Mask, by: Floats) -> Mask:
    padded = np.pad(mask, np.column_stack([by.clip(0), (-by).clip(0)]))
    top, left = (-by).clip(0)
    return np.asarray(padded[top : top + len(mask), left : left + mask.shape[1]])
