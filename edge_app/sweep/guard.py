"""Decides whether what a live camera shows still belongs to the open slide."""

import math
from collections.abc import Callable

from edge_app.tracking.tracker import Tracked

_TRUST_S = 2.0  # too short to change the slide in
_PATIENCE_S = 1.5  # ground that is entered from bare glass is seldom recognised in its first view
_MOVED_UM = 10.0


class Guard:
    """A track is trusted if it was recognised, or vouched for with the slide's code, or began on
    bare glass just after a trusted one. Changing the slide or the objective always ends a track."""

    def __init__(self, idle_s: float, now: Callable[[], float]) -> None:
        self.alerted = False
        """Nothing at all is taken without proof."""
        self._idle_s, self._now = idle_s, now
        self._trusted: set[int] = set()
        self._last: Tracked | None = None
        self._progress_at = now()
        self._in_touch_at: float | None = now()
        self._was_bare = True
        self._doubted_at = math.inf

    @property
    def in_doubt(self) -> bool:
        return self.alerted or self._doubted_at < math.inf

    @property
    def paused(self) -> bool:
        return self.alerted or self.is_idle or self._now() - self._doubted_at > _PATIENCE_S

    @property
    def is_idle(self) -> bool:
        return not self.alerted and self._now() - self._progress_at > self._idle_s

    @property
    def has_lost_touch(self) -> bool:
        """The tracker must then start anew, as dust alone can carry a track across a swap."""
        return self._in_touch_at is not None and self._now() - self._in_touch_at > _TRUST_S

    def trusts(self, tracked: Tracked) -> bool:
        return tracked.track in self._trusted

    def watch(self, tracked: Tracked) -> None:
        """Of every frame."""
        is_bare = not tracked.landmarks.recognisable
        if self._in_touch_at is not None and not tracked.followed and (is_bare or self._was_bare):
            self._trusted.add(tracked.track)
        if self.trusts(tracked) and tracked.followed:
            self._doubted_at = math.inf
            if not is_bare or tracked.distance_um(self._last) > _MOVED_UM:
                self._in_touch_at = self._now()
        self._last, self._was_bare = tracked, is_bare and self.trusts(tracked)

    def lose_touch(self) -> None:
        self._last = self._in_touch_at = None

    def alert(self) -> None:
        self.lose_touch()
        self.alerted = True

    def doubt(self) -> None:
        """A view was not recognised. That matters unless the stage is back on trusted ground."""
        if not (self._last and self.trusts(self._last) and self._last.followed):
            self._doubted_at = min(self._doubted_at, self._now())

    def vouch(self, tracked: Tracked | None = None) -> None:
        """For a track that was recognised or, without one, for whatever is on the stage."""
        if known := tracked or self._last:
            self._trusted.add(known.track)
        if tracked is None or (self._last and self._last.track == tracked.track):
            self.alerted, self._doubted_at = False, math.inf
            self._in_touch_at = self._progress_at = self._now()
            self._was_bare |= tracked is None

    def note_progress(self) -> None:
        self._progress_at = self._now()
