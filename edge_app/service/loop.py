"""The loop: one frame at a time from the camera to the open slide, and the operator's requests."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from edge_app.capture.simulator import Microscope
from edge_app.capture.source import Frame, Origin, PhotoError
from edge_app.console.controls import Controls, RefusedError, State, Status, Why
from edge_app.errors import ImageError, InputError
from edge_app.messages import _
from edge_app.screener import Screener
from edge_app.service.journal import Opening
from edge_app.service.open_slide import OpenSlide
from edge_app.service.optics import Optics
from edge_app.service.rescans import EarlierSlides
from edge_app.service.stick_watch import StickWatch
from edge_app.slide.result import Outcome, Preparation
from edge_app.slide.view import Skip
from edge_app.stick.updates import Models
from edge_app.store import codes, slides
from edge_app.store.slides import SlideRecord

log = logging.getLogger(__name__)

FRAME_WAIT_S = 0.05
_UPKEEP_EVERY_S = 2
_PHOTO_PATIENCE_S = 3  # for a file that is still being written
_FINISH_PATIENCE_S = 10  # well within the watchdog's
_REPEAT_WITHIN_S = (1, 20)  # a scanner that is held on a label repeats sooner than a person


class Loop:
    """Implements `Operations`. Everything here runs on one thread."""

    def __init__(
        self,
        controls: Controls,
        optics: Optics,
        sticks: StickWatch,
        load_screener: Callable[[Path | None], Screener] = Screener.load,
        now: Callable[[], float] = time.monotonic,
        analysis_threads: int = 1,
    ) -> None:
        self._controls = controls
        self._store, self._settings = controls.store, controls.settings
        self._optics = optics
        self._sticks = sticks
        self._load_screener, self._analysis_threads = load_screener, analysis_threads
        self._now = now
        self._screeners: list[Screener] = []
        self._model: tuple[Path | None] | None = None
        self._model_fault = self._store_fault = ""
        self._has_room = True
        self._earlier = EarlierSlides(self._store)
        self._slide: OpenSlide | None = None
        self._finished: SlideRecord | None = None
        self._waiting: Frame | None = None
        self._questioned = ("", -math.inf)
        self._upkept_at = -math.inf
        self._upkeep()

    def step(self) -> None:
        """Never waits much longer than `FRAME_WAIT_S`, unless a request takes long."""
        self._controls.serve(self, self.publish)
        if self._slide is None and self._now() - self._upkept_at >= _UPKEEP_EVERY_S:
            self._upkeep()
        self._take_frame()
        if self._slide:
            self._slide.refresh()
            self._follow_the_glass(self._slide)
        self.publish()

    def close(self) -> None:
        if self._slide:
            self._slide.close()
        self._optics.close()

    def publish(self) -> None:
        state, detail = self._state()
        if (state, detail) != (self._controls.status.state, self._controls.status.detail):
            log.info("%s", f"{state}: {detail}" if detail else state)
        profile, frame = self._optics.profile, self._optics.newest
        self._controls.status = Status(
            state=state,
            detail=detail,
            objective=profile.objective if profile else None,
            frame=frame.rgb if frame else None,
            slide=self._slide.record if self._slide else None,
            progress=self._slide.progress if self._slide else None,
            finished=self._finished,
            stick=self._sticks.status,
        )

    def start(self, code: str, preparation: str | None = None, again: bool = False) -> SlideRecord:
        if self._slide:
            return self._continue(self._slide, code)
        return self._begin(self._checked(code), preparation, again, is_guessed=False)

    def finish(self, uuid: str | None = None) -> SlideRecord:
        if self._slide is None or uuid not in (None, self._slide.record.uuid):
            finished = slides.find(self._store, uuid) if uuid else self._finished
            if finished is None:
                raise RefusedError(Why.NO_SLIDE)
            return finished
        self._take_last_photos(self._slide)
        return self._store_result(self._slide)

    def correct_code(self, uuid: str, code: str, by: str = "", again: bool = False) -> SlideRecord:
        slide, code = self._open_slide(uuid), self._checked(code)
        if not again and any(scan.uuid != uuid for scan in slides.with_code(self._store, code)):
            raise RefusedError(Why.REPEATED_CODE)
        return slide.rename(code, by)

    def cancel(self, uuid: str) -> SlideRecord | None:
        slide = self._open_slide(uuid)
        self._take_last_photos(slide)
        result = slide.conclude(interrupted=True)
        if result.outcome is Outcome.REVIEW or result.flagged_cells:
            return self._store_result(slide)
        self._forget(slide)
        return None

    def press(self) -> None:
        if self._slide:
            self.finish()
        elif label := codes.next_label(self._store):
            self._begin(label, None, again=False, is_guessed=True)
        else:
            raise RefusedError(Why.NO_CODE)

    def scan(self, code: str) -> None:
        questioned, at = self._questioned
        soonest, latest = _REPEAT_WITHIN_S
        self._questioned = ("", -math.inf)
        try:
            self.start(code, again=code == questioned and soonest <= self._now() - at <= latest)
        except RefusedError as refusal:
            if refusal.why is Why.REPEATED_CODE:
                self._questioned = (code, self._now())
            raise

    def visit_stick(self) -> None:
        self._sticks.visit_again()

    def sticks(self) -> StickWatch:
        return self._sticks

    def simulator(self) -> Microscope | None:
        return self._optics.simulator

    def watch(self, seconds: float) -> Iterator[Frame]:
        for frame in self._between_slides().watch(seconds):
            self.publish()  # the live view goes on
            yield frame

    def use_objective(self, objective: str) -> None:
        self._between_slides().use_objective(objective)

    def calibrate_light(self, objective: str) -> list[str]:
        return self._between_slides().calibrate_light(objective)

    def calibrate_scale(self, objective: str, um_per_px: float | None = None) -> float:
        return self._between_slides().calibrate_scale(objective, um_per_px)

    def _between_slides(self) -> Optics:
        if self._slide:
            raise RefusedError(Why.SLIDE_OPEN)
        return self._optics

    def _open_slide(self, uuid: str) -> OpenSlide:
        if self._slide is None or self._slide.record.uuid != uuid:
            raise RefusedError(Why.NO_SLIDE)
        return self._slide

    def _state(self) -> tuple[State, str]:
        if self._optics.is_waking:
            return State.STARTING, ""
        if self._optics.camera_fault:
            return State.NO_CAMERA, self._optics.camera_fault
        if fault := self._model_fault or self._store_fault or self._optics.profile_fault:
            return State.FAULT, fault
        if self._slide:
            return (State.PAUSED if self._slide.paused else State.SCREENING), ""
        if self._optics.profile is None:
            return State.NO_SCALE, ""
        return (State.READY if self._has_room else State.DISK_FULL), ""

    def _begin(
        self, code: str, preparation: str | None, again: bool, is_guessed: bool
    ) -> SlideRecord:
        self._upkeep()
        profile = self._optics.profile
        if self._state()[0] is not State.READY or profile is None:
            raise RefusedError(Why.NOT_READY)
        if not again and slides.with_code(self._store, code):
            raise RefusedError(Why.REPEATED_CODE)
        if (preparation := preparation or self._settings.preparation) not in set(Preparation):
            raise InputError(_("the preparation is one of: %(all)s", all=", ".join(Preparation)))
        bundle = self._screeners[0].bundle
        older_photos, site = tuple(self._optics.photos_present()), bundle.manifest.site
        opening = Opening(profile=profile, older_photos=older_photos, is_guessed=is_guessed)
        with self._store.transaction():
            record = slides.begin(
                self._store,
                code,
                site=self._settings.site,
                preparation=preparation,
                bundle=bundle.identity,
                calibration=profile.identity,
                site_reviewed_slides=site.reviewed_slides if site else 0,
            )
            slides.add_views(self._store, record, [opening.to_bytes()])
        self._open(record)
        log.info("slide %d is started", record.seq)
        return record

    def _store_result(self, slide: OpenSlide) -> SlideRecord:
        try:
            slides.make_room(self._store, self._settings.reserve_mb)
            finished = slide.finish()
        except (OSError, InputError) as error:
            fault = _("the result could not be stored; finish again: %(cause)s", cause=error)
            self._store_fault = fault
            raise InputError(fault) from error
        self._slide, self._finished, self._store_fault = None, finished, ""
        self._optics.end_slide()
        self._sticks.visit_again()
        log.info("slide %d is finished", finished.seq)
        return finished

    def _forget(self, slide: OpenSlide) -> None:
        slide.close()
        slides.cancel(self._store, slide.record.uuid)
        self._slide, self._store_fault = None, ""
        self._optics.end_slide()
        log.info("slide %d is cancelled", slide.record.seq)

    def _follow_the_glass(self, slide: OpenSlide) -> None:
        """A slide that was started while the last one still lay on the stage starts over."""
        if slide.began_on_earlier_glass:
            record = slide.record
            with suppress(InputError):  # shows in the state
                self._forget(slide)
                self._begin(record.code, record.preparation, True, slide.is_guessed)

    def _take_frame(self) -> bool:
        """A video waits for its slide. A photo with no slide open is nobody's, and is dropped."""
        frame, self._waiting = self._waiting or self._read(), None
        slide = self._slide
        if frame is None:
            if slide and self._optics.camera_fault:
                slide.alert()  # the slide could be changed unseen
        elif slide and slide.offer(frame):
            return True
        elif frame.origin is Origin.VIDEO or (slide and frame.origin is Origin.PHOTO):
            self._waiting = frame
            self._optics.look_for_photos()
            time.sleep(FRAME_WAIT_S)
        return False

    def _take_last_photos(self, slide: OpenSlide) -> None:
        """Those that came during a pause may be another slide's, so they are only named."""
        began = taken_at = time.monotonic()
        while not slide.paused and (self._held_photo or self._optics.photos_waiting()):
            if time.monotonic() - began > _FINISH_PATIENCE_S:
                raise RefusedError(Why.BUSY)
            if self._take_frame():
                taken_at = time.monotonic()
            elif time.monotonic() - taken_at > _PHOTO_PATIENCE_S:
                break
        if photo := self._held_photo:
            slide.leave_out(photo.name, Skip.WAITING)
            self._waiting = None
        for name in self._optics.photos_waiting():
            slide.leave_out(name, Skip.WAITING)

    @property
    def _held_photo(self) -> Frame | None:
        return self._waiting if self._waiting and self._waiting.origin is Origin.PHOTO else None

    def _read(self) -> Frame | None:
        try:
            return self._optics.read(FRAME_WAIT_S)
        except ImageError as error:
            photo = error if isinstance(error, PhotoError) else PhotoError("", "video", "")
            log.warning("%s: %s", photo.name, error)
            if self._slide:
                self._slide.leave_out(photo.name, Skip.UNREADABLE, str(error), photo.receipt)
        except EOFError:
            with suppress(InputError):  # no slide is open, or the fault shows in the status
                self.finish()
            time.sleep(FRAME_WAIT_S)
        return None

    def _checked(self, code: str) -> str:
        try:
            return codes.checked(self._store, code, self._settings.code_pattern)
        except codes.CodeError as error:
            raise RefusedError(Why.BAD_CODE) from error

    def _continue(self, slide: OpenSlide, code: str) -> SlideRecord:
        """Any other code suggests that the slide was changed without being finished."""
        slide.alert()
        scans = slides.with_code(self._store, self._checked(code))
        if slide.record.uuid not in (scan.uuid for scan in scans):
            raise RefusedError(Why.SLIDE_OPEN)
        slide.resume()
        return slide.record

    def _upkeep(self) -> None:
        """Between slides only: takes up a new model or calibration, and makes room."""
        self._upkept_at = self._now()
        self._optics.reload()
        if self._model != (model := (Models(self._store).current,)):
            self._model, self._screeners, self._model_fault = model, [], ""
            try:
                threads = range(self._analysis_threads)
                self._screeners = [self._load_screener(*model) for _thread in threads]
            except InputError as error:
                self._model_fault = str(error)
        self._has_room = slides.make_room(self._store, self._settings.reserve_mb)
        if self._screeners and (record := slides.unfinished(self._store)):
            self._recover(record)

    def _recover(self, record: SlideRecord) -> None:
        slide, profile = self._open(record), self._optics.profile
        slide.interrupted = True
        slide.alert()
        same = profile and (profile.identity, self._screeners[0].bundle.identity)
        if not slide.can_go_on or same != (record.calibration, record.bundle):
            with suppress(InputError):  # shows as a fault
                self.finish()

    def _open(self, record: SlideRecord) -> OpenSlide:
        slide = OpenSlide(
            self._store, self._settings, record, self._screeners, self._earlier, self._now
        )
        self._slide, self._finished = slide, None
        if slide.opening.can_go_on:
            self._optics.begin_slide(slide.photos_taken)
        return slide
