"""The slide on the stage: its sweep, its copy on disk, and the guard against a second slide."""

import logging
import math
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from concurrent.futures import wait as wait_for

from calibration.profile import Profile
from edge_app.capture.source import Frame, Origin
from edge_app.errors import ImageError
from edge_app.screener import Screener
from edge_app.slide.result import SlideResult
from edge_app.store import slides
from edge_app.store.database import Store
from edge_app.store.slides import SlideRecord
from edge_app.sweep.progress import Progress
from edge_app.sweep.sweep import Sweep

log = logging.getLogger(__name__)

_SAVE_EVERY_S = 2  # the most that a power cut takes back
_SEARCH_EVERY_S = 0.4
_TRUST_S = 2  # too short to change the slide in
_PROOF_VIEWS = 10  # more than pulling a slide off the stage can yield


class Guard:
    """Decides whether a frame belongs to the open slide.

    Once alerted, it admits frames only just after stored ground was recognised. Recognising it
    once is not enough: a slide can lie in view for an hour, and then be swapped.
    """

    def __init__(self, idle_s: float, now: Callable[[], float]) -> None:
        self._idle_s = idle_s
        self._now = now
        self._views = 0
        self._alert_until_views: int | None = None
        self._progress_at = now()
        self._searched_at = self._recognised_at = -math.inf

    @property
    def paused(self) -> bool:
        if self._alert_until_views is None:
            return self._now() - self._progress_at > self._idle_s
        return self._now() - self._recognised_at > _TRUST_S

    def alert(self) -> None:
        self._alert_until_views = self._views + _PROOF_VIEWS
        self._recognised_at = -math.inf

    def stand_down(self) -> None:
        self._alert_until_views = None
        self._progress_at = self._now()

    def count(self, views: int) -> None:
        """`views` is how many have been analysed so far."""
        if views > self._views and not self.paused:
            self._progress_at = self._now()
            if self._alert_until_views is not None and views >= self._alert_until_views:
                self.stand_down()
        self._views = views

    def admits(self, recognises: Callable[[], bool]) -> bool:
        if self._alert_until_views is None and self.paused:
            self.alert()
        if self._alert_until_views and self._now() - self._searched_at >= _SEARCH_EVERY_S:
            self._searched_at = self._now()
            if recognises():
                self._recognised_at = self._now()
        return not self.paused


class OpenSlide:
    def __init__(
        self,
        store: Store,
        record: SlideRecord,
        sweep: Sweep,
        guard: Guard,
        now: Callable[[], float],
    ) -> None:
        self.record = record
        self.guard = guard
        self.progress: Progress = sweep.progress()
        self.interrupted = False
        """It was open at a restart, and has not been taken up again."""
        self._store = store
        self._sweep = sweep
        self._now = now
        self._result: SlideResult | None = None
        # A flush to an SD card can take as long as several frames.
        self._writer = ThreadPoolExecutor(1, "views")
        self._writing: Future[None] | None = None
        self._unsaved: list[bytes] = []
        self._saved_at = now()
        guard.count(self.progress.views)

    def offer(self, frame: Frame) -> bool:
        """False if the frame was not taken, as it may show another slide."""
        if self._result is not None:
            return False
        # Only a live camera can be steered back to known ground.
        live = frame.origin is Origin.CAMERA
        if not self.guard.admits(lambda: live and self._sweep.recognises(frame)):
            return False
        self.interrupted = False
        try:
            self._sweep.feed(frame)
        except ImageError as error:
            self._sweep.unreadable(frame.name, str(error))
        return True

    def unreadable(self, message: str) -> None:
        self._sweep.unreadable("", message)

    def resume(self) -> None:
        """The operator gave the slide's code again."""
        self.guard.stand_down()
        self.interrupted = False

    def refresh(self) -> None:
        if self._result is not None:
            return
        self.progress = self._sweep.progress()
        self.guard.count(self.progress.views)
        idle = self._writing is None or self._writing.done()
        if idle and self._now() - self._saved_at >= _SAVE_EVERY_S:
            self._save()

    def finish(self) -> SlideRecord:
        """May be called again after the disk has refused it."""
        if self._result is None:
            self._save()
            self._result = self._sweep.finish(interrupted=self.interrupted)
            self._writer.shutdown()
        return slides.finish(self._store, self.record.uuid, self._result)

    def close(self) -> None:
        """Leaves the slide open on disk, for the next start."""
        if self._result is None:
            self._save()
            self._writer.shutdown()
            self._sweep.close()

    def _save(self) -> None:
        """A batch that failed goes again with the next, so that the stored views have no gap."""
        if self._writing is not None:
            wait_for([self._writing])
            if error := self._writing.exception():
                log.warning("the open slide could not be saved: %s", error)
            else:
                self._unsaved = []
        self._unsaved = [*self._unsaved, *self._sweep.take_records()]
        self._saved_at = self._now()
        self._writing = None
        if self._unsaved:
            save = slides.add_views, self._store, self.record, self._unsaved
            self._writing = self._writer.submit(*save)


def restored_sweep(
    store: Store, record: SlideRecord, screener: Screener, deposit_mm2: float | None
) -> tuple[Sweep, bool]:
    """The sweep as it was stored, and whether all of it could be read."""
    preparation = record.preparation
    try:
        views = slides.views(store, record)
        profile = Profile.from_bytes(next(views, b""))
        return Sweep(screener, profile, preparation, deposit_mm2, views), True
    except ValueError as error:
        log.error("what was seen of slide %d is lost: %s", record.seq, error)
        return Sweep(screener, Profile(um_per_px=1), preparation, deposit_mm2), False
