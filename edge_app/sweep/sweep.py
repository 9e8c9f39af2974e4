"""The only way into a slide: frames and files in, progress and finally a result out."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from calibration.arrays import Floats
from calibration.flat import FlatField
from calibration.profile import Profile
from edge_app.capture.source import Frame, Origin, Position
from edge_app.errors import ImageError
from edge_app.field import Rejection
from edge_app.scan.layout import Side
from edge_app.scan.recording import Recorder
from edge_app.screener import Screener
from edge_app.slide.result import Preparation, SlideResult
from edge_app.slide.slide import Added, Slide
from edge_app.slide.view import Skip, View
from edge_app.sweep.examining import Examiner
from edge_app.sweep.focus import focus_from
from edge_app.sweep.follower import Follower
from edge_app.sweep.guard import Guard
from edge_app.sweep.intake import Intake
from edge_app.sweep.progress import Hint, Progress
from edge_app.sweep.queue import AnalysisQueue, Job, left_out

log = logging.getLogger(__name__)

_LEADING_CELLS = 9
_PIXELS_IN_FLIGHT = 50_000_000  # four full pictures of the HQ camera; larger ones go in fewer
_PICTURES_IN_FLIGHT = 8
_HINTS = {
    None: Hint.GOOD,
    Rejection.BLANK: Hint.BARE_GLASS,
    Rejection.BLURRED: Hint.OUT_OF_FOCUS,
    Rejection.NOT_PAP: Hint.NOT_PAP,
    Rejection.GREY: Hint.NOT_PAP,
    Rejection.TOO_SMALL: Hint.UNREADABLE,
    Skip.UNREADABLE: Hint.UNREADABLE,
    Skip.TOO_FAST: Hint.TOO_FAST,
}


class Sweep:
    """Use it from one thread. It runs each screener on another, until `finish` or `close`."""

    def __init__(
        self,
        screener: Screener,
        profile: Profile,
        preparation: Preparation,
        deposit_mm2: float | None = None,
        *,
        more_screeners: Sequence[Screener] = (),
        guard: Guard | None = None,
        recorder: Recorder | None = None,
        label_side: Side | None = None,
        replayed: Iterable[View] | None = None,
        mm2_per_s: float | None = None,
    ) -> None:
        """Without a `guard`, every frame is taken to be of this slide.

        A sweep that is to be stored as it goes gets `replayed`: all that `take_added` gave so far.
        """
        self.slide = Slide(profile.um_per_px, preparation, screener.screening, deposit_mm2)
        self._bundle, self._label_side = screener.bundle.identity, label_side
        self._guard, self._recorder, self._is_stored = guard, recorder, replayed is not None
        flat = None if profile.flat is None else FlatField(profile.flat)
        examiner = Examiner(profile.um_per_px, flat)
        self._intake = Intake(self.slide, examiner, guard, recorder)
        self._queue = AnalysisQueue([screener, *more_screeners], examiner, self._intake)
        self._follower = Follower(examiner, self._queue, self._intake, mm2_per_s)
        for view in replayed or ():
            self.slide.add(view)

    def feed(self, frame: Frame) -> None:
        """A photo is on the slide when this returns. A frame that cannot be taken is named."""
        if frame.origin is Origin.PHOTO:
            self._queue.submit(Job(frame.name, lambda: frame, receipt=frame.receipt))
            self._queue.collect(wait=True)
        else:
            self._follow(replace(frame, name=frame.name or f"frame {self._follower.frames + 1}"))
        self._forget_added()

    def enqueue(self, photo: Job) -> None:
        """For files: it is read and analysed in the background, and added in its turn."""
        while (jobs := self._queue.analysing) and (
            len(jobs) >= _PICTURES_IN_FLIGHT
            or sum(job.pixels for job in (photo, *jobs)) > _PIXELS_IN_FLIGHT
        ):
            self._queue.collect_one()
        self._queue.submit(photo)
        self._forget_added()

    def leave_out(self, name: str, why: Skip, message: str = "", receipt: str = "") -> None:
        """Names an input that gave no frame. The slide can then not be clear."""
        self._queue.collect(wait=True)
        self._intake.name(left_out(name, why, message, receipt))

    def add_bare_glass(self, areas: Iterable[tuple[Position, tuple[float, float]]]) -> None:
        """For the fields of a scanner's file that were skipped: each corner, and its size in µm."""
        self._queue.collect(wait=True)
        for corner, size_um in areas:
            self.slide.add_bare_glass(corner, size_um)

    def cut(self) -> None:
        """Analyses what is pending. The next frame will not be taken to follow on."""
        self._queue.collect(wait=True)
        self._follower.cut()
        self._queue.collect(wait=True)

    def alert(self) -> None:
        """The slide may have been changed: nothing more is taken until it is recognised."""
        if self._guard and not self._guard.alerted:
            self.cut()
            self._guard.alert()

    def vouch(self) -> None:
        """The operator says that what is on the stage is this slide."""
        if self._guard:
            self._guard.vouch()
            self._intake.release()

    def take_added(self) -> list[Added]:
        """Since the last call."""
        self._queue.collect()
        added, self._intake.added = self._intake.added, []
        return added

    def progress(self) -> Progress:
        current, last = self._follower.current, self._intake.last
        anchor = self._intake.anchor(current.tracked) if current else None
        island, outlined = self.slide.map.largest, None
        if current and anchor and (place := self.slide.map.place(anchor)).island.recognisable:
            island, outlined = place.island, (place.pose, current.tracked.landmarks.size_um)
        is_photo = last is not None and last[1].photo
        return Progress(
            hint=self._hint(),
            focus=focus_from(last[1].blur_um) if last and is_photo else self._follower.focus,
            tally=self.slide.tally(),
            gallery=self.slide.gallery.leading(_LEADING_CELLS),
            map=island.coverage.picture(outlined),
            marks=self._marks(),
            views=len(self.slide.map.views),
        )

    def finish(self, interrupted: bool = False) -> SlideResult:
        self.close()
        if self._recorder and self._is_stored:
            self._recorder.keep_landmarks(self.slide.stitcher.landmarks)
        return self.slide.result(self._bundle, interrupted, self._label_side)

    def close(self) -> None:
        """Adds or names all that is pending, and stops."""
        self.cut()
        self._queue.close()
        self._intake.settle_held()
        if self._recorder:
            self._recorder.close()

    def _follow(self, frame: Frame) -> None:
        guard = self._guard if frame.origin is Origin.CAMERA else None
        if guard and guard.has_lost_touch:
            self._follower.cut()
            guard.lose_touch()
        try:
            candidate = self._follower.track(frame)
        except ImageError as error:
            self.leave_out(frame.name, Skip.UNREADABLE, str(error))
            return
        if guard:
            guard.watch(candidate.tracked)
        self._follower.consider(candidate)

    def _forget_added(self) -> None:
        if not self._is_stored:
            self._intake.added.clear()

    def _hint(self) -> Hint:
        if self._guard and self._guard.in_doubt:
            return Hint.UNKNOWN_GROUND
        view = self._intake.last[1] if self._intake.last else View(source="")
        hint = _HINTS.get(view.skipped or view.rejection, Hint.BAD_LIGHT)
        return self._follower.warning or (Hint.BAD_LIGHT if view.dim and view.analysed else hint)

    def _marks(self) -> Floats:
        """The nuclei of the last analysed view, where they lie in the newest frame."""
        if not self._intake.last:
            return np.empty((0, 3))
        (then, view), now, shift_um = self._intake.last, self._follower.current, np.zeros(2)
        if then:
            if not now or now.track != then.track:
                return np.empty((0, 3))
            shift_um = then.position_um - now.tracked.position_um
        x, y = shift_um / self.slide.um_per_px
        return np.column_stack([view.cells["x"] + x, view.cells["y"] + y, view.cells["flagged"]])
