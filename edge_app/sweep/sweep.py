"""A slide being swept by hand: frames in, progress and finally a result out."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from calibration.arrays import Mask
from calibration.flat import FlatField
from calibration.profile import MAX_SMEAR_UM, Profile
from edge_app.capture.source import Frame, Origin
from edge_app.field import Rejection
from edge_app.screener import Screener
from edge_app.slide.result import Preparation, SlideResult
from edge_app.slide.slide import Slide
from edge_app.slide.squares import stretch
from edge_app.slide.view import check_size, unreadable
from edge_app.sweep.focus import SHARP, focus_of
from edge_app.sweep.picker import MIN_NEW, Picker, Shot
from edge_app.sweep.progress import Hint, Progress
from edge_app.sweep.queue import Analyst
from edge_app.tracking.landmarks import Landmarks, find_landmarks
from edge_app.tracking.tracker import Pose, Tracker

_SURELY_BLURRED = 0.8 * SHARP  # nearer the limit, the screener judges the whole frame
_RETRY_FRAMES = 15  # how often a stage at rest, or a useless view, gets another look
_REST_UM = 30.0
_SHARPER = 0.05
_MOVING_UM = 20.0  # per frame: from here on, blur is put down to speed and not to focus
_HINT_FRAMES = 15  # so that a hint stays long enough to be read
_HINTS = {
    None: Hint.GOOD,
    Rejection.BLANK: Hint.BARE_GLASS,
    Rejection.BLURRED: Hint.OUT_OF_FOCUS,
    Rejection.NOT_PAP: Hint.NOT_PAP,
    Rejection.GREY: Hint.NOT_PAP,
}


class Sweep:
    """Use it from one thread. It runs the screener on another, until `finish`."""

    def __init__(
        self,
        screener: Screener,
        profile: Profile,
        preparation: Preparation,
        deposit_mm2: float | None = None,
        records: Iterable[bytes] | None = (),
    ) -> None:
        """`records` are all that `take_records` gave, in order. Damaged ones raise `ValueError`.

        With `None`, no records are kept and the sweep cannot be resumed.
        """
        self._screener = screener
        self.flat = None if profile.flat is None else FlatField(profile.flat)
        self.slide = Slide(profile.um_per_px, preparation, deposit_mm2)
        self._analyst = Analyst(self.slide, screener, self.flat, records)
        self._tracker, self._picker = Tracker(), Picker()
        self._shot: Shot | None = None
        self._frames = 0
        self._rest: tuple[Pose, int] | None = None
        self._tried_focus = 0.0
        self._focus = 0.0
        self._warning, self._warning_until = Hint.GOOD, 0

    def feed(self, frame: Frame) -> None:
        """Raises `ImageError` for a frame that the profile or the screener cannot take."""
        landmarks = self._landmarks(frame)
        self._frames += 1
        previous = self._shot
        if frame.origin is Origin.PHOTO:
            self._shot = Shot(frame, landmarks, Pose(-self._frames, np.zeros(2), followed=True))
            self._analyst.submit(self._shot)
            self._analyst.collect(wait=True)
            self._focus = focus_of(frame.rgb, landmarks, self.slide.um_per_px) or 0.0
            return
        landmarks = self._tracker.without_dust(landmarks)
        frame = replace(frame, name=frame.name or f"frame {self._frames}")
        self._shot = shot = Shot(frame, landmarks, self._tracker.follow(landmarks))
        is_retry = self._frames % _RETRY_FRAMES == 1
        # A video's results are taken at fixed frames, so that it always ends alike.
        if frame.origin is Origin.CAMERA or is_retry:
            self._analyst.collect(wait=frame.origin is Origin.VIDEO)
        usable = self._is_sharp(shot, previous)
        if not shot.pose.followed:
            self._adrift(shot, previous, usable, is_retry)
        elif usable:
            self._pick(shot)
        elif is_retry and not self._analyst.is_busy and self._shows_new_ground(shot):
            self._analyst.submit(shot)  # the screener has the last word, and it goes on record

    def unreadable(self, name: str, message: str) -> None:
        self._analyst.collect(wait=True)
        self._analyst.record(unreadable(name, message))

    def cut(self) -> None:
        """Analyses what is pending. The next frame will not be taken to follow on."""
        self._analyst.collect(wait=True)
        self._submit(self._picker.flush())
        self._analyst.collect(wait=True)
        self._tracker.forget()

    def recognises(self, frame: Frame) -> bool:
        """Whether a frame shows stored ground. Nothing is added to the slide."""
        if not self.slide.atlas.links(self._landmarks(frame), None):
            return False
        return self.slide.recognises(self._analyst.examine_now(frame).look)

    def take_records(self) -> list[bytes]:
        """What was added since the last call, to be appended to what is stored."""
        self._analyst.collect()
        return self._analyst.take_records()

    def progress(self) -> Progress:
        shot, atlas = self._shot, self.slide.atlas
        anchor = self._analyst.anchor(shot.pose) if shot else None
        island, view = atlas.largest, None
        if shot and anchor:
            island, position = atlas.position(anchor)
            view = (position, shot.landmarks.size_um)
        last = self._analyst.last
        verdict = _HINTS.get(last[1].rejection if last else None, Hint.BAD_LIGHT)
        if last and last[1].dim and verdict is Hint.GOOD:
            verdict = Hint.BAD_LIGHT
        return Progress(
            hint=self._warning if self._frames < self._warning_until else verdict,
            focus=self._focus,
            tally=self.slide.tally(),
            gallery=self.slide.gallery.cells,
            map=island.coverage.picture(view),
            marks=self._analyst.marks(shot.pose) if shot else np.empty((0, 3)),
            views=len(atlas.views),
        )

    def finish(self, interrupted: bool = False) -> SlideResult:
        self.cut()
        self.close()
        return self.slide.result(
            self._screener.screening, self._screener.bundle.identity, interrupted
        )

    def close(self) -> None:
        """Stops without a result."""
        self._analyst.close()

    def _landmarks(self, frame: Frame) -> Landmarks:
        check_size(frame, self.flat)
        visible = self.flat.visible if self.flat else None
        return find_landmarks(frame.rgb, self.slide.um_per_px, visible)

    def _is_sharp(self, shot: Shot, previous: Shot | None) -> bool:
        focus = focus_of(shot.frame.rgb, shot.landmarks, self.slide.um_per_px)
        self._focus = focus or 0.0
        moved_um = smear_um = 0.0
        if previous and previous.pose.track == shot.pose.track:
            moved_um = float(np.hypot(*(shot.pose.position_um - previous.pose.position_um)))
            elapsed_s = shot.frame.time_s - previous.frame.time_s
            if shot.frame.exposure and elapsed_s > 0:
                smear_um = moved_um / elapsed_s * shot.frame.exposure.time_s
        blurred = focus is not None and focus < _SURELY_BLURRED
        if smear_um > MAX_SMEAR_UM or (blurred and moved_um > _MOVING_UM and not smear_um):
            self._warn(Hint.TOO_FAST)
        elif blurred:
            self._warn(Hint.OUT_OF_FOCUS)
        return not blurred and smear_um <= 2 * MAX_SMEAR_UM

    def _adrift(self, shot: Shot, previous: Shot | None, usable: bool, is_retry: bool) -> None:
        """The ground is lost. A camera will soon find it again; a video may never."""
        self._submit(self._picker.flush())
        if usable and len(shot.landmarks) > 50 and previous and previous.pose.followed:
            self._warn(Hint.TOO_FAST)
        is_last_chance = shot.frame.origin is Origin.VIDEO and usable and len(shot.landmarks)
        if is_last_chance or is_retry:
            self._analyst.submit(shot)

    def _pick(self, shot: Shot) -> None:
        picker, analyst, visible = self._picker, self._analyst, self._visible(shot)
        if picker.slipping(shot, visible):
            self._submit(picker.release(visible))
        is_due = picker.has_moved_on(shot, visible)
        if is_due:
            analyst.confirm(shot)
        is_sharper = self._is_sharper_at_rest(shot)
        if is_due or is_sharper or self._follows_rejection():
            if not (is_sharper or self._shows_new_ground(shot)) or self._submit([shot]):
                picker.restart(shot, visible)
        else:
            picker.consider(shot, visible, analyst.new_ground(shot, visible))

    def _shows_new_ground(self, shot: Shot) -> bool:
        visible = self._visible(shot)
        return bool(self._analyst.new_ground(shot, visible).sum() >= MIN_NEW * visible.sum())

    def _follows_rejection(self) -> bool:
        """A useless view leaves its ground to be done, which must not wait for half a view."""
        is_retry = self._frames % (_RETRY_FRAMES // 3) == 1
        return is_retry and self._analyst.was_rejected and not self._analyst.is_busy

    def _is_sharper_at_rest(self, shot: Shot) -> bool:
        """A stage that stops gets one look, and another whenever the focus has improved."""
        rest = self._rest
        if (
            not rest
            or rest[0].track != shot.pose.track
            or np.hypot(*(shot.pose.position_um - rest[0].position_um)) > _REST_UM
        ):
            self._rest, self._tried_focus = (shot.pose, self._frames), -1.0
            return False
        if (self._frames - rest[1]) % _RETRY_FRAMES or self._focus < self._tried_focus + _SHARPER:
            return False
        self._tried_focus = self._focus
        return True

    def _submit(self, shots: list[Shot]) -> bool:
        taken = all(map(self._analyst.submit, shots))
        if not taken:
            self._warn(Hint.TOO_FAST)
        return taken

    def _visible(self, shot: Shot) -> Mask:
        whole = self.flat.visible if self.flat else np.ones((1, 1), np.bool_)
        return stretch(whole, shot.landmarks.size_um) > 0

    def _warn(self, hint: Hint) -> None:
        self._warning, self._warning_until = hint, self._frames + _HINT_FRAMES
