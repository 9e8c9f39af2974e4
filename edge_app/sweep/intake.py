"""Puts examined frames on the slide, in order, and holds back those that may be another's."""

from collections import deque

import numpy as np

from calibration.arrays import Floats
from edge_app.capture.source import Origin
from edge_app.scan.recording import Recorder
from edge_app.slide.slide import Added, Slide
from edge_app.slide.squares import Square
from edge_app.slide.view import Anchor, View
from edge_app.sweep.examining import Examined, Examiner
from edge_app.sweep.guard import Guard
from edge_app.tracking.dust import Dust
from edge_app.tracking.tracker import Tracked

_MAX_HELD = 5  # each keeps its pixels
_MAX_USELESS = 10  # in a row: a camera left on bare glass must not fill the record
_REMEMBERED_TRACKS = 32


class Intake:
    """Also knows where the recent tracks lie on the slide's map."""

    def __init__(
        self, slide: Slide, examiner: Examiner, guard: Guard | None, recorder: Recorder | None
    ) -> None:
        self.slide, self.dust = slide, Dust()
        self.last: tuple[Tracked | None, View] | None = None
        self.added: list[Added] = []
        """For the caller to empty."""
        self._examiner, self._guard, self._recorder = examiner, guard, recorder
        self._fixes: dict[int, tuple[Floats, Anchor]] = {}
        self._held: deque[tuple[View, Examined]] = deque()
        self._useless = 0

    def take(self, seen: Examined) -> None:
        if seen.tracked is None:
            self.dust.learn_from_photo(seen.landmarks)
        view = self._examiner.view(seen, self.dust)
        self.last = (seen.tracked, view)
        is_useless = not view.analysed or (view.adrift and not len(view.cells))
        self._useless = self._useless + 1 if is_useless else 0
        if self._belongs(view, seen):
            self._add(view, seen)
            self.release()
        elif view.landmarks is not None and (view.landmarks.recognisable or view.has_findings):
            self._held.append((view, seen))
            if len(self._held) > _MAX_HELD:
                self._settle(*self._held.popleft())

    def name(self, view: View) -> None:
        """For an input that gave no frame."""
        self.last = (None, view)
        self.added.append(self.slide.add(view))

    def release(self) -> None:
        """Adds the held views whose track is now trusted, the nearest to its proof first."""
        for held in reversed(list(self._held)):
            if self._guard and held[1].tracked and self._guard.trusts(held[1].tracked):
                self._held = deque(other for other in self._held if other is not held)
                self._add(*held)

    def settle_held(self) -> None:
        while self._held:
            self._settle(*self._held.pop())

    def anchor(self, tracked: Tracked) -> Anchor | None:
        fix = self._fixes.get(tracked.track)
        return fix[1].moved(tracked.position_um - fix[0]) if fix else None

    def confirm(self, tracked: Tracked) -> None:
        """Checks a track against stored ground, so that drift cannot hide new ground."""
        if guess := self.anchor(tracked):
            self._fix(tracked, self.slide.map.confirm(tracked.landmarks, guess))

    def _belongs(self, view: View, seen: Examined) -> bool:
        guard, tracked = self._guard, seen.tracked
        if not (guard and tracked and seen.frame.origin is Origin.CAMERA) or guard.trusts(tracked):
            return True
        if self.slide.recognises(view) or not (guard.alerted or self.slide.ground):
            guard.vouch(tracked)
            return True
        if view.landmarks is not None and view.landmarks.recognisable:
            guard.doubt()
            return False
        # Nearly bare glass can be proven neither way. It covers nothing, but may hold a lesion.
        return not guard.in_doubt

    def _settle(self, view: View, seen: Examined) -> None:
        """The last chance for a held view: the map may have grown to meet it."""
        if self._belongs(view, seen):
            self._add(view, seen)
            self.release()
        elif view.analysed or self._useless < _MAX_USELESS:
            self.added.append(self.slide.add(self._examiner.stray(view, seen)))

    def _add(self, view: View, seen: Examined) -> None:
        guess = self.anchor(seen.tracked) if seen.tracked else None
        if self._useless >= _MAX_USELESS and not self._is_news(view, guess):
            return
        added = self.slide.add(view.model_copy(update={"guess": guess}), seen.original)
        self.added.append(added)
        if seen.tracked and added.anchor:
            self._fix(seen.tracked, added.anchor)
        if self._guard and (added.is_new or view.photo):
            self._guard.note_progress()
        if self._recorder and added.anchor:
            examined = np.isin(view.squares, (Square.BARE, Square.COVERED))
            nuclei_px = np.column_stack([view.cells["x"], view.cells["y"]])
            visible = view.squares != Square.UNSEEN
            self._recorder.add(added.field, seen.original.rgb, examined, visible, nuclei_px)

    def _is_news(self, view: View, guess: Anchor | None) -> bool:
        if view.photo or view.has_findings or (view.analysed and not view.adrift):
            return True
        if view.landmarks is None:
            return self.slide.lost_track.wants(view)
        if guess is None:
            return not view.adrift
        unseen = self.slide.map.read(guess, view.squares.shape) == Square.UNSEEN
        is_painted = self.slide.map.place(guess).island.recognisable
        return bool((view.squares if is_painted else view.unjudged)[unseen].any())

    def _fix(self, tracked: Tracked, anchor: Anchor | None) -> None:
        self._fixes.pop(tracked.track, None)
        if anchor:
            self._fixes[tracked.track] = (tracked.position_um, anchor)
        if len(self._fixes) > _REMEMBERED_TRACKS:
            del self._fixes[next(iter(self._fixes))]
