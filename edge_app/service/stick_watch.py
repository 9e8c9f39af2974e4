"""Notices sticks and exchanges with them, on a thread of its own so that screening goes on."""

import errno
import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import NamedTemporaryFile
from threading import Event

from edge_app.console.controls import RefusedError, StickState, StickStatus, Why
from edge_app.errors import InputError
from edge_app.messages import _
from edge_app.settings import Settings
from edge_app.stick.exchange import enrol, enrolment, exchange
from edge_app.stick.layout import ROOT
from edge_app.stick.visit import Visit
from edge_app.store import history
from edge_app.store.database import Store, StoreError

log = logging.getLogger(__name__)

MOUNTS = Path("/proc/self/mounts")
UNUSABLE = Path("/dev/papscreen-unusable")  # where the udev rule links what it cannot mount
_POLL_S = 0.25
_TRIAL_MB = 8
_FAILURES = {
    errno.ENOSPC: StickState.FULL,
    errno.EROFS: StickState.READ_ONLY,
    errno.EACCES: StickState.READ_ONLY,
}


class _StoppedError(Exception):
    """The service is stopping. The next visit completes the export."""


class StickWatch:
    def __init__(self, store: Store, settings: Settings, stop: Event) -> None:
        self.status = StickStatus()
        self._store = store
        self._settings = settings
        self._stop = stop
        self._news = Event()
        self._visits: dict[Path, Visit] = {}
        self._verdict = StickStatus()

    def run(self) -> None:
        while not self._stop.wait(_POLL_S):
            self.poll()

    def visit_again(self) -> None:
        """For a stick that stays plugged in while slides are finished."""
        self._news.set()

    def enrol(self) -> None:
        with self._writing() as folder:
            log.info("stick %d is enrolled", enrol(self._store, folder / ROOT))

    def try_writing(self) -> float:
        with self._writing() as folder, NamedTemporaryFile(dir=folder) as trial:
            content, began = os.urandom(_TRIAL_MB * 10**6), time.perf_counter()
            trial.write(content)
            trial.flush()
            os.fsync(trial.fileno())
            return _TRIAL_MB / (time.perf_counter() - began)

    def poll(self) -> None:
        present = self._present()
        if present != list(self._visits) or self._news.is_set() or self._is_behind():
            self._news.clear()
            self._visits = {folder: self._visits.get(folder, Visit()) for folder in present}
            verdicts = [self._visit(folder) for folder in present]
            # A failure outranks a success, and that a partition that was never enrolled.
            self._verdict = max(verdicts, key=_rank, default=StickStatus())
        verdict = self._verdict
        if not present and any(UNUSABLE.glob("*")):
            verdict = StickStatus(StickState.WRONG_FORMAT)
        if verdict.state is StickState.SAFE_TO_REMOVE and any(map(_awaits_unmount, present)):
            verdict = replace(verdict, state=StickState.EXPORTING)
        if verdict.state is not self.status.state:
            log.info("stick: %s", "; ".join([verdict.state, *verdict.problems]))
        self.status = verdict

    @contextmanager
    def _writing(self) -> Iterator[Path]:
        """To the one stick that is plugged in."""
        present = self._present()
        if self.status.state is StickState.WRONG_FORMAT:
            raise InputError(_("the stick has the wrong format; use FAT32 or exFAT"))
        if len(present) != 1:
            raise RefusedError(Why.NO_STICK)
        try:
            yield present[0]
        except OSError as error:
            raise InputError(
                _("the stick cannot be written to; unlock it, or use another")
            ) from error
        finally:
            self.visit_again()

    def _is_behind(self) -> bool:
        """A case has changed since a stick was written: a corrected code, a review, a visit."""
        if self._verdict.state is not StickState.SAFE_TO_REMOVE:
            return False
        written = {visit.history_length for visit in self._visits.values()} - {None}
        try:
            return written != {history.length(self._store)}
        except StoreError:  # the loop reports it
            return False

    def _present(self) -> list[Path]:
        """Looks inside none of them, which would mount it again.

        A mount point outlives its stick, as a folder that only root may write to.
        """
        mounted = {point for point, _kind in _mounts()}
        folder = self._settings.sticks
        entries = sorted(folder.iterdir()) if folder.is_dir() else []
        return [e for e in entries if e in mounted or (e.is_dir() and os.access(e, os.W_OK))]

    def _visit(self, folder: Path) -> StickStatus:
        self._visits[folder].history_length = None
        try:
            known = enrolment(self._store, folder / ROOT)
            if known is None or not known.in_use:
                return StickStatus(StickState.UNKNOWN)
            self._show_progress(0, 0)
            problems = exchange(
                self._store,
                self._settings,
                folder / ROOT,
                self._show_progress,
                self._visits[folder],
            )
        except _StoppedError:
            return self.status
        except OSError as error:
            state = _FAILURES.get(error.errno or 0, StickState.FAILED)
            log.warning("%s", error)
            return replace(self.status, state=state, problems=())
        except InputError as error:
            return StickStatus(StickState.FAILED, problems=(str(error),))
        except Exception:  # whatever a stick holds, it must not stop the screening
            log.exception("the exchange with a stick failed")
            return StickStatus(StickState.FAILED)
        return replace(self.status, state=StickState.SAFE_TO_REMOVE, problems=tuple(problems))

    def _show_progress(self, done: int, total: int) -> None:
        if self._stop.is_set():
            raise _StoppedError
        self.status = StickStatus(StickState.EXPORTING, done, total)


def _rank(status: StickStatus) -> int:
    return {StickState.UNKNOWN: 0, StickState.SAFE_TO_REMOVE: 1}.get(status.state, 2)


def _awaits_unmount(folder: Path) -> bool:
    """The service may not unmount. systemd does when the stick is idle, leaving only `autofs`."""
    kinds = {kind for point, kind in _mounts() if point == folder}
    return "autofs" in kinds and len(kinds) > 1


def _mounts() -> list[tuple[Path, str]]:
    lines = MOUNTS.read_bytes().splitlines() if MOUNTS.exists() else []
    return [(Path(os.fsdecode(line.split()[1])), line.split()[2].decode()) for line in lines]
