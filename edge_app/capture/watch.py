"""A folder that another program drops photographs into."""

import hashlib
import os
import time
from collections import deque
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from edge_app.capture.folders import UNKNOWN_TYPE, find_inputs, is_image
from edge_app.capture.images import Page, pages, printable
from edge_app.capture.source import CameraError, Frame, PhotoError
from edge_app.errors import ImageError
from edge_app.messages import _

_UNFINISHED = {".crdownload", ".filepart", ".part", ".partial", ".tmp"}  # soon to be renamed


class WatchedFolder:
    """Gives each file once, when it has stopped changing, and knows which are still waiting.

    A receipt names one version of one file. Those that are there at the start count as taken,
    since they may be of the last slide.
    """

    def __init__(self, folder: Path, quiet_s: float = 0.5) -> None:
        self._folder, self._quiet_s = folder, quiet_s
        self._files: deque[tuple[str, Path]] = deque()
        self._pages: deque[tuple[str, Path, Page, str]] = deque()
        self._listed: dict[str, Path] = {}
        self._taken = set(self.present())
        self._next_scan = 0.0

    def present(self) -> list[str]:
        """The receipts of all the files that are there now."""
        return list(self._list())

    def start_over(self, taken: Iterable[str]) -> None:
        """From now on, gives every file but these."""
        self._taken = set(taken)
        self._files.clear()
        self._pages.clear()

    def waiting(self) -> list[str]:
        """The names of the files that have not been given, also of those still being written."""
        fresh = (path for receipt, path in self._list().items() if receipt not in self._taken)
        paths = [*(page[1] for page in self._pages), *(path for _, path in self._files), *fresh]
        return [self._name(path) for path in dict.fromkeys(paths)]

    def look(self) -> None:
        """For a pause: a file that is then saved over, or removed, will be missed by name."""
        if time.monotonic() >= self._next_scan:
            self._scan()

    def read(self, timeout_s: float) -> Frame | None:
        if not self._pages and not self._files:
            wait_s = max(self._next_scan - time.monotonic(), 0)
            time.sleep(min(wait_s, timeout_s))
            if wait_s <= timeout_s:
                self._scan()
        if not self._pages and self._files:
            self._open(*self._files.popleft())
        if not self._pages:
            return None
        receipt, _path, page, name = self._pages.popleft()
        try:
            return replace(page.photo(name), time_s=time.monotonic(), receipt=receipt)
        except ImageError as error:
            raise PhotoError(str(error), name, receipt) from error

    def close(self) -> None:
        """Nothing is held open."""

    def _open(self, receipt: str, path: Path) -> None:
        """The file's own receipt goes with its last page, so a restart finds the rest of it."""
        if not is_image(path):
            raise PhotoError(UNKNOWN_TYPE, self._name(path), receipt)
        if not (path.exists() and self._receipt(path, path.stat()) == receipt):
            message = _("it was saved over or removed before it could be examined")
            raise PhotoError(message, self._name(path), receipt)
        found = pages(path)
        for page in found:
            own = receipt if page is found[-1] else f"{receipt}#{page.number}"
            if own == receipt or own not in self._taken:
                name = page.named(self._name(path), found)
                self._pages.append((own, path, page, name))

    def _scan(self) -> None:
        self._next_scan = time.monotonic() + self._quiet_s
        listed = self._list()
        for receipt, path in listed.items():
            is_ready = receipt in self._listed and path.suffix.lower() not in _UNFINISHED
            if is_ready and receipt not in self._taken:
                self._files.append((receipt, path))
                self._taken.add(receipt)  # kept, in case a network folder comes back after a break
        self._listed = listed

    def _list(self) -> dict[str, Path]:
        try:
            found = [(path, path.stat()) for path in find_inputs(self._folder) if path.exists()]
        except OSError as error:
            message = _("the watched folder cannot be read: %(cause)s", cause=error)
            raise CameraError(message) from error
        return {self._receipt(path, stat): path for path, stat in found}

    def _receipt(self, path: Path, stat: os.stat_result) -> str:
        version = os.fsencode(f"{path.relative_to(self._folder)} {stat.st_size} {stat.st_mtime_ns}")
        return hashlib.blake2b(version, digest_size=8).hexdigest()

    def _name(self, path: Path) -> str:
        return printable(path.relative_to(self._folder).as_posix())
