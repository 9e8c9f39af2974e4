"""The loop: one frame at a time from the camera to the open slide, and the operator's requests."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from edge_app.capture import simulator
from edge_app.capture.opening import SIMULATED
from edge_app.capture.source import Frame, Origin
from edge_app.console.controls import Controls, RefusedError, State, Status, Why
from edge_app.errors import ImageError, InputError
from edge_app.screener import Screener
from edge_app.service.open_slide import Guard, OpenSlide, restored_sweep
from edge_app.service.optics import Optics
from edge_app.service.stick_watch import StickWatch
from edge_app.slide.result import Preparation
from edge_app.stick.updates import Models
from edge_app.store import codes, slides
from edge_app.store.slides import SlideRecord
from edge_app.sweep.sweep import Sweep

log = logging.getLogger(__name__)

FRAME_WAIT_S = 0.05
_UPKEEP_EVERY_S = 2
_PHOTOS_QUIET_S = 1.5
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
    ) -> None:
        self._controls = controls
        self._store, self._settings = controls.store, controls.settings
        self._optics = optics
        self._sticks = sticks
        self._load_screener = load_screener
        self._now = now
        self._screener: Screener | None = None
        self._model: tuple[Path | None] | None = None
        self._model_fault = self._store_fault = ""
        self._has_room = True
        self._slide: OpenSlide | None = None
        self._finished: SlideRecord | None = None
        self._waiting: Frame | None = None
        self._questioned = ("", -math.inf)
        self._upkept_at = self._photo_at = -math.inf
        self._upkeep()

    def step(self) -> None:
        """Never waits much longer than `FRAME_WAIT_S`, unless a request takes long."""
        self._controls.serve(self, self.publish)
        if self._slide is None and self._now() - self._upkept_at >= _UPKEEP_EVERY_S:
            self._upkeep()
        self._take_frame()
        if self._slide:
            self._slide.refresh()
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
        code = self._checked(code)
        self._upkeep()
        screener, profile = self._screener, self._optics.profile
        if self._state()[0] is not State.READY or screener is None or profile is None:
            raise RefusedError(Why.NOT_READY)
        if not again and slides.with_code(self._store, code):
            raise RefusedError(Why.REPEATED_CODE)
        if (preparation := preparation or self._settings.preparation) not in set(Preparation):
            raise InputError(f"the preparation is one of: {', '.join(Preparation)}")
        site = screener.bundle.manifest.site
        with self._store.transaction():
            record = slides.begin(
                self._store,
                code,
                site=self._settings.site,
                preparation=preparation,
                bundle=screener.bundle.identity,
                calibration=profile.identity,
                site_reviewed_slides=site.reviewed_slides if site else 0,
            )
            slides.add_views(self._store, record, [profile.to_bytes()])
        sweep = Sweep(screener, profile, record.preparation, self._deposit_mm2(record))
        self._slide, self._finished = self._open(record, sweep), None
        self._optics.forget_photos()
        if self._waiting and self._waiting.origin is Origin.PHOTO:
            self._waiting = None
        log.info("slide %d is started", record.seq)
        return record

    def finish(self) -> SlideRecord:
        if self._slide is None:
            raise RefusedError(Why.NO_SLIDE)
        if self._now() - self._photo_at < _PHOTOS_QUIET_S:
            raise RefusedError(Why.BUSY)  # more of this slide's photos may be waiting their turn
        try:
            slides.make_room(self._store, self._settings.reserve_mb)
            finished = self._slide.finish()
        except (OSError, InputError) as error:
            self._store_fault = f"the result could not be stored; finish again: {error}"
            raise InputError(self._store_fault) from error
        self._slide, self._finished, self._store_fault = None, finished, ""
        self._sticks.visit_again()
        log.info("slide %d is finished", finished.seq)
        return finished

    def press(self) -> None:
        if self._slide:
            self.finish()
        elif label := codes.next_label(self._store):
            self.start(label)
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

    def enrol_stick(self) -> None:
        self._sticks.enrol()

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

    def _state(self) -> tuple[State, str]:
        if self._optics.is_waking:
            return State.STARTING, ""
        if self._optics.camera_fault:
            return State.NO_CAMERA, self._optics.camera_fault
        if fault := self._model_fault or self._store_fault or self._optics.profile_fault:
            return State.FAULT, fault
        if self._slide:
            return (State.PAUSED if self._slide.guard.paused else State.SCREENING), ""
        if self._optics.profile is None:
            return State.NO_SCALE, ""
        return (State.READY if self._has_room else State.DISK_FULL), ""

    def _take_frame(self) -> None:
        """A video waits for its slide. A photo with no slide open is nobody's, and is dropped."""
        frame, self._waiting = self._waiting or self._read(), None
        slide = self._slide
        if frame is None:
            if slide and self._optics.camera_fault:
                slide.guard.alert()  # the slide could be changed unseen
        elif slide and slide.offer(frame):
            if frame.origin is Origin.PHOTO:
                self._photo_at = self._now()
        elif frame.origin is Origin.VIDEO or (slide and frame.origin is Origin.PHOTO):
            self._waiting = frame
            time.sleep(FRAME_WAIT_S)

    def _read(self) -> Frame | None:
        try:
            return self._optics.read(FRAME_WAIT_S)
        except ImageError as error:
            log.warning("%s", error)
            if self._slide:
                self._slide.unreadable(str(error))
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
        slide.guard.alert()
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
            self._model, self._screener, self._model_fault = model, None, ""
            try:
                self._screener = self._load_screener(*model)
            except InputError as error:
                self._model_fault = str(error)
        self._has_room = slides.make_room(self._store, self._settings.reserve_mb)
        if self._screener and (record := slides.unfinished(self._store)):
            self._recover(record, self._screener)

    def _recover(self, record: SlideRecord, screener: Screener) -> None:
        sweep, whole = restored_sweep(self._store, record, screener, self._deposit_mm2(record))
        self._slide = self._open(record, sweep)
        self._slide.interrupted = True
        self._slide.guard.alert()
        profile = self._optics.profile
        same = profile and (profile.identity, screener.bundle.identity)
        if not whole or same != (record.calibration, record.bundle):
            with suppress(InputError):  # shows as a fault
                self.finish()

    def _open(self, record: SlideRecord, sweep: Sweep) -> OpenSlide:
        guard = Guard(self._settings.idle_minutes * 60, self._now)
        return OpenSlide(self._store, record, sweep, guard, self._now)

    def _deposit_mm2(self, record: SlideRecord) -> float | None:
        if self._settings.source == SIMULATED:
            return simulator.DEPOSIT_MM2
        deposit, is_liquid = self._settings.deposit, record.preparation is Preparation.LIQUID
        return deposit.liquid_mm2 if is_liquid else deposit.conventional_mm2
