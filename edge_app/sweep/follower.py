"""Follows a camera or a video, and sends the frames that show new ground to the analysis."""

import numpy as np

from calibration.arrays import Integers, Mask
from calibration.profile import MAX_SMEAR_UM
from edge_app.capture.source import Frame, Origin
from edge_app.slide.squares import Square, stretch
from edge_app.sweep.examining import Examiner
from edge_app.sweep.focus import SHARP, focus_of
from edge_app.sweep.intake import Intake
from edge_app.sweep.picker import MIN_NEW, Candidate, Picker, corner_square
from edge_app.sweep.progress import Hint
from edge_app.sweep.queue import AnalysisQueue, Job
from edge_app.tracking.tracker import Tracked, Tracker

_VIDEO_BACKLOG = 4  # whatever the number of threads, so that a video always ends alike
_SURELY_BLURRED = 0.8 * SHARP  # nearer the limit, the screener judges the whole frame
_RETRY_FRAMES = 15  # how often a stage at rest, or a useless view, is tried again
_LOST_FRAMES = 3  # fewer than it takes a hand to cross a view
_REST_UM = 30.0
_SHARPER = 0.05
_MOVING_UM = 20.0  # per frame: from here on, blur is put down to speed and not to focus
_HINT_FRAMES = 15  # so that a hint stays long enough to be read


class Follower:
    """One picker chooses the frames to analyse. A second chooses among those that are blurred or
    come too fast, so that their ground goes on record instead of slipping past."""

    def __init__(
        self, examiner: Examiner, queue: AnalysisQueue, intake: Intake, mm2_per_s: float | None
    ) -> None:
        """`mm2_per_s` is what this board was measured to analyse, if it was."""
        self.frames = 0
        self.focus = 0.0
        self.current: Candidate | None = None
        self._examiner, self._queue, self._intake = examiner, queue, intake
        self._tracker, self._sharp, self._missed = Tracker(intake.dust), Picker(), Picker()
        self._mm2_per_s, self._due_at_s = mm2_per_s, -np.inf
        self._rest: tuple[Tracked, int] | None = None
        self._tried_focus, self._sent_at, self._lost_at = 0.0, 0, 0
        self._warning, self._warning_until = Hint.GOOD, 0

    @property
    def warning(self) -> Hint | None:
        return self._warning if self.frames < self._warning_until else None

    def track(self, frame: Frame) -> Candidate:
        return Candidate(frame, self._tracker.follow(self._examiner.landmarks(frame)))

    def consider(self, candidate: Candidate) -> None:
        self.frames += 1
        previous, self.current, origin = self.current, candidate, candidate.frame.origin
        is_retry = self.frames % _RETRY_FRAMES == 1
        # A video's results are taken at fixed frames, so that it always ends alike.
        if origin is Origin.CAMERA or (is_retry and self.frames - self._sent_at >= _RETRY_FRAMES):
            self._queue.collect(wait=origin is Origin.VIDEO)
        is_sharp = self._is_sharp(candidate, previous)
        if not candidate.tracked.followed:
            self._adrift(candidate, previous, is_sharp, is_retry)
        elif is_sharp and self._pick(candidate):
            self._record_missed(self._missed.flush())
        else:
            self._miss(candidate)

    def cut(self) -> None:
        """Sends what is held. The next frame will not be taken to follow on."""
        self._flush()
        self._tracker.forget()

    def _flush(self) -> None:
        self._analyse_or_record(self._sharp.flush())
        self._record_missed(self._missed.flush())

    def _is_sharp(self, candidate: Candidate, previous: Candidate | None) -> bool:
        frame, tracked = candidate.frame, candidate.tracked
        focus = focus_of(frame.rgb, tracked.landmarks, self._examiner.um_per_px)
        self.focus = focus or 0.0
        moved_um = smear_um = 0.0
        if previous and previous.track == candidate.track:
            moved_um = tracked.distance_um(previous.tracked)
            elapsed_s = frame.time_s - previous.frame.time_s
            if frame.exposure and elapsed_s > 0:
                smear_um = moved_um / elapsed_s * frame.exposure.time_s
        blurred = focus is not None and focus < _SURELY_BLURRED
        if smear_um > MAX_SMEAR_UM or (blurred and moved_um > _MOVING_UM and not smear_um):
            self._warn(Hint.TOO_FAST)
        elif blurred:
            self._warn(Hint.OUT_OF_FOCUS)
        return not blurred and smear_um <= 2 * MAX_SMEAR_UM

    def _adrift(
        self, candidate: Candidate, previous: Candidate | None, is_sharp: bool, is_retry: bool
    ) -> None:
        """The ground is lost, and this frame may be the only one that shows what is there."""
        self._flush()
        landmarks = candidate.tracked.landmarks
        if is_sharp and len(landmarks) > 50 and previous and previous.tracked.followed:
            self._warn(Hint.TOO_FAST)
        is_sent = is_sharp and len(landmarks) > 0 and self._analyse(candidate)
        if not is_sent and (is_retry or self._is_lost_material(candidate)):
            self._analyse_or_record([candidate])

    def _is_lost_material(self, candidate: Candidate) -> bool:
        """A lesion may pass between two retries, so all but bare glass goes on record sooner."""
        is_due = self.frames >= self._lost_at + _LOST_FRAMES
        if not (is_due and self._examiner.shows_material(candidate.frame)):
            return False
        self._lost_at = self.frames
        return True

    def _pick(self, candidate: Candidate) -> bool:
        """False if the frame was due, and the analysis had no room for it."""
        picker, visible = self._sharp, self._visible(candidate)
        if picker.slipping(candidate, visible):
            self._analyse_or_record(picker.release(visible))
        is_due = picker.has_moved_on(candidate, visible)
        if is_due:
            self._intake.confirm(candidate.tracked)
        is_sharper, new = self._is_sharper_at_rest(candidate.tracked), self._unanalysed(candidate)
        if not (is_due or is_sharper or self._follows_rejection()):
            picker.consider(candidate, visible, new)
            return True
        is_new = new.sum() >= MIN_NEW * visible.sum()
        if is_due and self._outpaces_the_board(candidate) and is_new:
            self._warn(Hint.TOO_FAST)
        if (is_sharper or is_new) and not self._analyse(candidate):
            return False
        picker.restart(candidate, visible)
        return True

    def _outpaces_the_board(self, candidate: Candidate) -> bool:
        """Views fall due sooner than they can be analysed, so ground is about to be lost.

        An idle analysis keeps up whatever was measured, as on sparse ground.
        """
        frame = candidate.frame
        since_s, self._due_at_s = frame.time_s - self._due_at_s, frame.time_s
        if not (self._mm2_per_s and frame.origin is Origin.CAMERA and self._queue.analysing):
            return False
        view_mm2 = np.prod(candidate.tracked.landmarks.size_um) / 1e6
        return bool(since_s < view_mm2 / self._mm2_per_s)

    def _miss(self, candidate: Candidate) -> None:
        picker, visible = self._missed, self._visible(candidate)
        if picker.slipping(candidate, visible):
            self._record_missed(picker.release(visible))
        if picker.has_moved_on(candidate, visible):
            self._record_missed([candidate])
            picker.restart(candidate, visible)
        else:
            picker.consider(candidate, visible, self._unseen(candidate))

    def _record_missed(self, candidates: list[Candidate]) -> None:
        """The screener has the last word on a blurred frame, if it has the time."""
        for candidate in candidates:
            if self._unseen(candidate).sum() >= MIN_NEW * self._visible(candidate).sum():
                self._analyse_or_record([candidate], is_sharp=False)

    def _analyse_or_record(self, candidates: list[Candidate], is_sharp: bool = True) -> None:
        for candidate in candidates:
            if not self._analyse(candidate, is_sharp):
                self._queue.pass_over(_job(candidate, is_sharp=False))

    def _analyse(self, candidate: Candidate, is_sharp: bool = True) -> bool:
        """False if there is no room. A video waits for it, and a camera cannot."""
        is_live = candidate.frame.origin is Origin.CAMERA
        while len(self._queue.analysing) >= (
            self._queue.threads + 1 if is_live else _VIDEO_BACKLOG
        ):
            if is_live:
                self._warn(Hint.TOO_FAST)
                return False
            self._queue.collect_one()
        self._queue.submit(_job(candidate, is_sharp))
        self._sent_at = self.frames
        return True

    def _unanalysed(self, candidate: Candidate) -> Mask:
        """The squares of a frame that are neither analysed nor about to be."""
        jobs = [job for job in self._queue.analysing if job.is_sharp]
        return self._lacking(candidate, Square.BARE, jobs)

    def _unseen(self, candidate: Candidate) -> Mask:
        jobs = [*self._queue.analysing, *self._queue.passed_over]
        return self._lacking(candidate, Square.UNUSABLE, jobs)

    def _lacking(self, candidate: Candidate, least: Square, jobs: list[Job]) -> Mask:
        visible = self._visible(candidate)
        lacking = visible.copy()
        if anchor := self._intake.anchor(candidate.tracked):
            lacking &= self._intake.slide.map.read(anchor, visible.shape) < least
        for job in jobs:
            if job.tracked and job.tracked.track == candidate.track:
                by = corner_square(job.tracked) - corner_square(candidate.tracked)
                lacking &= ~_shifted(visible, by)
        return lacking

    def _follows_rejection(self) -> bool:
        """A useless view leaves its ground to be done, which must not wait for half a view."""
        last, is_retry = self._intake.last, self.frames % (_RETRY_FRAMES // 3) == 1
        return bool(is_retry and last and not last[1].analysed and not self._queue.analysing)

    def _is_sharper_at_rest(self, tracked: Tracked) -> bool:
        """A stage that stops is analysed once, and again whenever the focus has improved."""
        if not self._rest or tracked.distance_um(self._rest[0]) > _REST_UM:
            self._rest, self._tried_focus = (tracked, self.frames), -1.0
            return False
        is_time = (self.frames - self._rest[1]) % _RETRY_FRAMES == 0
        if not is_time or self.focus < self._tried_focus + _SHARPER:
            return False
        self._tried_focus = self.focus
        return True

    def _visible(self, candidate: Candidate) -> Mask:
        visible = self._examiner.visible
        whole = np.ones((1, 1), np.bool_) if visible is None else visible
        return stretch(whole, candidate.tracked.landmarks.size_um) > 0

    def _warn(self, hint: Hint) -> None:
        self._warning, self._warning_until = hint, self.frames + _HINT_FRAMES


def _job(candidate: Candidate, is_sharp: bool) -> Job:
    frame = candidate.frame
    return Job(frame.name, lambda: frame, tracked=candidate.tracked, is_sharp=is_sharp)


def _shifted(mask: Mask, by: Integers) -> Mask:
    by = by.clip(np.negative(mask.shape), mask.shape)
    padded = np.pad(mask, np.column_stack([by.clip(0), (-by).clip(0)]))
    top, left = (-by).clip(0)
    return np.asarray(padded[top : top + len(mask), left : left + mask.shape[1]])
