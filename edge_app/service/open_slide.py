"""The slide on the stage: its sweep, its journal, and whose glass it is."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from edge_app.capture import simulator
from edge_app.capture.opening import SIMULATED
from edge_app.capture.source import Frame, Origin
from edge_app.cases import actions
from edge_app.errors import InputError
from edge_app.scan.layout import Side
from edge_app.scan.recording import Recorder
from edge_app.screener import Screener
from edge_app.service.journal import Journal
from edge_app.service.rescans import EarlierSlides
from edge_app.settings import Settings
from edge_app.slide.result import Preparation, Reason, SlideResult
from edge_app.slide.view import Skip
from edge_app.store import slides, speed
from edge_app.store.database import Store
from edge_app.store.slides import SlideRecord
from edge_app.sweep.guard import Guard
from edge_app.sweep.sweep import Sweep

_LEAVING_VIEWS = 10  # more than pulling a slide off the stage can yield


class OpenSlide:
    """Always made from what the store holds, so a new slide and a restart take the same way."""

    def __init__(
        self,
        store: Store,
        settings: Settings,
        record: SlideRecord,
        screeners: Sequence[Screener],
        earlier: EarlierSlides,
        now: Callable[[], float],
    ) -> None:
        self.record = record
        self.interrupted = False
        """It was open at a restart, and has not been taken up again."""
        self._same_glass: SlideRecord | None = None
        self._store, self._earlier = store, earlier
        self._guard = Guard(settings.idle_minutes * 60, now)
        self._journal = Journal(store, record, now)
        self.opening = self._journal.opening()
        self._is_simulated = is_simulated = settings.source == SIMULATED
        self._sweep = Sweep(
            screeners[0],
            self.opening.profile,
            record.preparation,
            simulator.DEPOSIT_MM2 if is_simulated else _deposit_mm2(settings, record),
            more_screeners=screeners[1:],
            guard=self._guard,
            recorder=Recorder(store.slide_folder(record.uuid), 2 * settings.reserve_mb),
            label_side=Side.LEFT if is_simulated else settings.label_side,
            replayed=self._journal.views(),
            mm2_per_s=speed.measured(store, screeners[0].bundle.identity),
        )
        self._result: SlideResult | None = None
        self._compared = 0
        self.progress = self._sweep.progress()

    @property
    def paused(self) -> bool:
        return self._guard.paused or self._result is not None

    @property
    def can_go_on(self) -> bool:
        return self.opening.can_go_on and self._journal.is_whole

    @property
    def photos_taken(self) -> set[str]:
        """The receipts of a watched folder's files that are not for this slide to take."""
        return {*self.opening.older_photos, *self._journal.receipts}

    @property
    def is_guessed(self) -> bool:
        return self.opening.is_guessed and not self.record.code_revision

    @property
    def began_on_earlier_glass(self) -> bool:
        """All that it has is a glimpse of another code's slide, and now other ground is shown."""
        is_changed = self._guard.paused and not (self._guard.alerted or self._guard.is_idle)
        return is_changed and self._is_anothers and not self._is_swept and self._result is None

    def offer(self, frame: Frame) -> bool:
        """False if the frame must wait. Only a live camera can be steered back to known ground."""
        if self._guard.is_idle:
            self.alert()
        if self._result is not None or (self.paused and frame.origin is not Origin.CAMERA):
            return False
        self._sweep.feed(frame)
        return True

    def leave_out(self, name: str, why: Skip, message: str = "", receipt: str = "") -> None:
        if self._result is None:
            self._sweep.leave_out(name, why, message, receipt)

    def alert(self) -> None:
        if self._result is None:
            self._sweep.alert()

    def resume(self) -> None:
        """The operator gave the slide's code again."""
        if self._result is None:
            self._sweep.vouch()

    def rename(self, code: str, by: str) -> SlideRecord:
        actions.correct_code(self._store, self.record, code, by)
        self.record = slides.find(self._store, self.record.uuid) or self.record
        return self.record

    def refresh(self) -> None:
        if self._result is None:
            self._note_added()
            if self._is_swept:
                with suppress(InputError):  # tried again when the slide is finished
                    self._take_earlier_code()
            self.interrupted &= self._guard.alerted
            self.progress = self._sweep.progress()

    def conclude(self, interrupted: bool = False) -> SlideResult:
        """Takes no more frames. May be called again, as when the disk has refused the result."""
        if self._result is None:
            self.refresh()
            self._result = self._sweep.finish(self.interrupted or interrupted)
            self._note_added()
            self._journal.close()
        return self._result

    def finish(self) -> SlideRecord:
        result = self.conclude()
        self._take_earlier_code()
        if self._is_anothers and not self._is_simulated:  # the simulator has only one slide
            return slides.finish(self._store, self.record.uuid, result.doubted(Reason.SAME_GLASS))
        finished = slides.finish(self._store, self.record.uuid, result)
        self._earlier.remember(finished, self._sweep.slide.ground)
        return finished

    def close(self) -> None:
        """Leaves the slide open on disk, for the next start."""
        if self._result is None:
            self._sweep.close()
            self._note_added()
            self._journal.close()

    @property
    def _is_swept(self) -> bool:
        """Whether more was seen than a slide shows on its way off the stage."""
        return self._compared > _LEAVING_VIEWS

    @property
    def _is_anothers(self) -> bool:
        """Whether it shows the glass of a slide with another code."""
        earlier = self._same_glass
        return earlier is not None and earlier.code.casefold() != self.record.code.casefold()

    def _take_earlier_code(self) -> None:
        """A second sweep must not use up the next woman's label."""
        if self.is_guessed and self._same_glass:
            self.rename(self._same_glass.code, "papscreen")

    def _note_added(self) -> None:
        self._journal.append(added.view for added in self._sweep.take_added())
        ground = self._sweep.slide.ground
        for landmarks in ground[self._compared :]:
            if self._same_glass is None:
                self._same_glass = self._earlier.owner_of(landmarks)
            self._compared += 1


def _deposit_mm2(settings: Settings, record: SlideRecord) -> float | None:
    is_liquid = record.preparation is Preparation.LIQUID
    return settings.deposit.liquid_mm2 if is_liquid else settings.deposit.conventional_mm2
