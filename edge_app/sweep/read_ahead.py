"""Decodes a video on a thread of its own: that takes as long as tracking its frames."""

from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor

from edge_app.capture.source import Frame

_AHEAD = 3


def read_ahead(frames: Iterator[Frame]) -> Generator[Frame, None, None]:
    """The same frames, and any error in its turn. Close this before their source."""
    with ThreadPoolExecutor(1, "video") as reader:
        coming = deque(reader.submit(next, frames, None) for _ in range(_AHEAD))
        while frame := coming.popleft().result():
            coming.append(reader.submit(next, frames, None))
            yield frame
