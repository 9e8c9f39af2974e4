"""The open slide on disk: how it was begun, and then each view as it is added."""

import logging
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import islice

from calibration.profile import Profile
from calibration.stored import Json, Stored
from edge_app.slide.view import Skip, View
from edge_app.store import slides
from edge_app.store.database import Store
from edge_app.store.slides import SlideRecord

log = logging.getLogger(__name__)

_SAVE_EVERY_S = 2  # the most that a power cut takes back of plain ground


class Opening(Stored):
    """The first record."""

    format: int = 2
    profile: Profile
    older_photos: tuple[str, ...] = ()
    """The receipts of what the watched folder held before."""
    is_guessed: bool = False
    """The code is the sheet's next label, and nobody read it from the glass."""
    can_go_on: bool = True

    @classmethod
    def upgraded(cls, older: Json) -> Json:
        """Format 1 kept only the profile, and so not which photos were taken."""
        return {"profile": older, "can_go_on": False}


class Journal:
    """Writes on its own thread, as a flush to an SD card can take as long as several frames."""

    def __init__(self, store: Store, record: SlideRecord, now: Callable[[], float]) -> None:
        self.receipts: set[str] = set()
        """Of the photos that were read back."""
        self.is_whole = True
        self._store, self._record, self._now = store, record, now
        self._writer = ThreadPoolExecutor(1, "journal")
        self._writing: tuple[Future[None], int] | None = None
        self._unsaved: list[bytes] = []
        self._is_urgent = False
        self._saved_at = now()

    def opening(self) -> Opening:
        with suppress(ValueError):
            return Opening.from_bytes(next(slides.views(self._store, self._record), b""))
        placed = ((view.landmarks, view.width_px) for view in self.views())
        scales = (landmarks.size_um[0] / width for landmarks, width in placed if landmarks)
        return Opening(profile=Profile(um_per_px=round(next(scales, 1), 6)), can_go_on=False)

    def views(self) -> Iterator[View]:
        """A damaged one keeps its place, so that those after it keep their numbers."""
        for number, content in enumerate(islice(slides.views(self._store, self._record), 1, None)):
            try:
                view = View.from_bytes(content)
            except ValueError as error:
                log.error("view %d of slide %d is lost: %s", number + 1, self._record.seq, error)
                self.is_whole, message = False, f"its record could not be read back: {error}"
                view = View(source=f"view {number + 1}", skipped=Skip.UNREADABLE, message=message)
            self.receipts.add(view.receipt)
            yield view

    def append(self, views: Iterable[View]) -> None:
        """Never waits. Whatever could bar a clear is written at once."""
        for view in views:
            self._unsaved.append(view.to_bytes())
            self._is_urgent |= view.has_findings or bool(view.skipped or view.unjudged.any())
        is_due = self._is_urgent or self._now() - self._saved_at >= _SAVE_EVERY_S
        if is_due and (self._writing is None or self._writing[0].done()):
            self._save()

    def close(self) -> None:
        self._save()
        self._writer.shutdown()

    def _save(self) -> None:
        """A batch that failed goes again with the next, so that the stored views have no gap."""
        if self._writing is not None:
            if error := self._writing[0].exception():
                log.warning("the open slide could not be saved: %s", error)
            else:
                del self._unsaved[: self._writing[1]]
        self._writing, self._is_urgent, self._saved_at = None, False, self._now()
        if batch := list(self._unsaved):
            job = self._writer.submit(slides.add_views, self._store, self._record, batch)
            self._writing = (job, len(batch))
