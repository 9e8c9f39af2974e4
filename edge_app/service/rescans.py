"""Knows the glass of the last slides, since the button cannot read a label."""

import logging
from collections.abc import Sequence

import numpy as np

from calibration.stored import Stored
from edge_app.atomic import write_whole
from edge_app.store import slides
from edge_app.store.database import Store
from edge_app.store.slides import SlideRecord
from edge_app.tracking.landmarks import Landmarks
from edge_app.tracking.view_index import ViewIndex

log = logging.getLogger(__name__)

_FILE = "glass.bin"
_SLIDES = 30  # about a day's work
_VIEWS = 24  # of each: a second sweep need cross only one of them
_PROVING = 15  # landmarks that agree


class Glass(Stored):
    views: tuple[Landmarks, ...]


class EarlierSlides:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._index = ViewIndex()
        self._owners: list[str] = []
        """The slide of each view in the index."""
        for slide in slides.select(store, "ORDER BY seq DESC LIMIT ?", [_SLIDES])[::-1]:
            path = store.slide_folder(slide.uuid) / _FILE
            try:
                self._enter(slide, Glass.from_bytes(path.read_bytes()))
            except (OSError, ValueError):
                log.debug("the glass of slide %d is not known", slide.seq)

    def remember(self, slide: SlideRecord, views: Sequence[Landmarks]) -> None:
        """Some views from all over the slide, and the last, which may still be in sight."""
        count = min(len(views), _VIEWS)
        glass = Glass(views=tuple(views[round(n)] for n in np.linspace(len(views) - 1, 0, count)))
        self._enter(slide, glass)
        try:
            write_whole(self._store.slide_folder(slide.uuid) / _FILE, glass.to_bytes())
        except OSError as error:
            log.warning("the glass of slide %d will not be known again: %s", slide.seq, error)

    def owner_of(self, landmarks: Landmarks) -> SlideRecord | None:
        """The slide that has this ground, however it now lies on the stage."""
        for view, alignment in self._index.matches(landmarks):
            if alignment.proves_the_slide(_PROVING):
                return slides.find(self._store, self._owners[view])
        return None

    def _enter(self, slide: SlideRecord, glass: Glass) -> None:
        for landmarks in glass.views:
            self._index.remember(len(self._owners), landmarks)
            self._owners.append(slide.uuid)
