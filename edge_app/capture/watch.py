"""A folder that another program drops photographs into."""

import time
from collections import deque
from pathlib import Path

from edge_app.capture.images import find_images, pages, printable, read_image
from edge_app.capture.source import CameraError, Frame, Origin

_Version = tuple[Path, int, int]


class WatchedFolder:
    """Gives each image once, when it has stopped changing.

    Those that were there at the start are left alone: they may be of the last slide.
    """

    def __init__(self, folder: Path, quiet_s: float = 0.5) -> None:
        self._folder, self._quiet_s = folder, quiet_s
        self._listed = set(self._list())
        self._taken = set(self._listed)
        self._files: deque[Path] = deque()
        self._pages: deque[tuple[Path, int]] = deque()
        self._next_scan = 0.0

    def read(self, timeout_s: float) -> Frame | None:
        if not self._pages and not self._files:
            wait_s = max(self._next_scan - time.monotonic(), 0)
            time.sleep(min(wait_s, timeout_s))
            if wait_s <= timeout_s:
                self._scan()
        if not self._pages and self._files:
            path = self._files.popleft()
            self._pages.extend((path, page.number) for page in pages(path))
        if not self._pages:
            return None
        path, page = self._pages.popleft()
        name = printable(path.relative_to(self._folder))
        return Frame(read_image(path, page), Origin.PHOTO, name, time.monotonic())

    def close(self) -> None:
        """Nothing is held open."""

    def _scan(self) -> None:
        self._next_scan = time.monotonic() + self._quiet_s
        try:
            listed = self._list()
        except OSError as error:
            raise CameraError(f"the watched folder cannot be read: {error}") from error
        ready = [file for file in listed if file in self._listed and file not in self._taken]
        self._files.extend(path for path, _, _ in ready)
        self._listed = set(listed)
        self._taken.update(ready)  # kept, in case a network folder comes back after a break

    def _list(self) -> list[_Version]:
        stats = [(path, path.stat()) for path in find_images(self._folder) if path.exists()]
        return [(path, stat.st_size, stat.st_mtime_ns) for path, stat in stats]
