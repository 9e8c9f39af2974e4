"""Stitches the scans of finished slides and makes room for new ones, while screening goes on."""

import logging
import math
import shutil
import time
from collections.abc import Callable
from threading import Event

from edge_app.cases import case
from edge_app.cases.next_step import is_closed_as_normal
from edge_app.console.controls import Controls
from edge_app.errors import InputError
from edge_app.scan.building import build_scan, discard_scan
from edge_app.scan.recording import discard_views
from edge_app.scan.tiles import has_scan
from edge_app.store import scans, slides
from edge_app.store.slides import SlideRecord

log = logging.getLogger(__name__)

_POLL_S = 0.25
_ROUND_S = 60
_SMEAR_MB = 3000  # the views of a whole smear, and the scan that is built from them


class _StoppedError(Exception):
    """The service is stopping. The scan is built at its next start."""


class ScanKeeper:
    def __init__(self, controls: Controls, stop: Event, on_built: Callable[[], None]) -> None:
        self._controls, self._store = controls, controls.store
        self._stop, self._on_built = stop, on_built

    def run(self) -> None:
        finished, tended_at = None, -math.inf
        while not self._stop.wait(_POLL_S):
            latest = self._controls.status.finished
            if latest not in (None, finished) or time.monotonic() - tended_at > _ROUND_S:
                finished = latest
                try:
                    self.tend()
                except _StoppedError:
                    return
                except Exception:  # no result may be lost for a scan, so the service goes on
                    log.exception("the scans could not be tended")
                tended_at = time.monotonic()

    def tend(self) -> None:
        found = (slides.find(self._store, uuid) for uuid in scans.holders(self._store))
        held = sorted((slide for slide in found if slide and slide.outcome), key=lambda s: s.seq)
        self._make_room(held)
        for slide in sorted(held, key=lambda slide: -(slide.risk or 0)):
            if scans.is_waiting(self._store.slide_folder(slide.uuid)):
                self._build(slide)

    def _make_room(self, held: list[SlideRecord]) -> None:
        """The oldest first, and those that are safe elsewhere before those that are not."""
        wanted = (2 * self._controls.settings.reserve_mb + _SMEAR_MB) * 10**6
        for may_go in (self._has_receipt, self._is_closed_as_normal):
            for slide in held:
                if shutil.disk_usage(self._store.folder).free >= wanted:
                    return
                if may_go(slide):
                    scans.discard(self._store.slide_folder(slide.uuid))

    def _has_receipt(self, slide: SlideRecord) -> bool:
        return scans.has_receipt(self._store.slide_folder(slide.uuid))

    def _is_closed_as_normal(self, slide: SlideRecord) -> bool:
        return is_closed_as_normal(case.load(self._store, slide.code))

    def _build(self, slide: SlideRecord) -> None:
        folder = self._store.slide_folder(slide.uuid)
        if has_scan(folder):  # the power went while the views were being deleted
            discard_views(folder)
        else:
            try:
                build_scan(folder, slides.read_result(folder, slide).layout, self._go_on)
            except (OSError, InputError) as error:
                log.warning("the scan of slide %d waits: %s", slide.seq, error)
                discard_scan(folder)
                return
        self._on_built()

    def _go_on(self, done: int, total: int) -> None:
        if self._stop.is_set():
            raise _StoppedError
