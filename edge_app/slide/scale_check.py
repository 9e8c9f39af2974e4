"""Notices an objective that was changed for part of a slide."""

import numpy as np

from calibration.arrays import Floats
from edge_app.inference.manifest import Screening
from edge_app.slide import rule
from edge_app.slide.outcome import FEW

_RUN_VIEWS = 10
_RUN_NUCLEI = 30  # the fewest that the rule will judge


class ScaleCheck:
    """Judges runs of views: a stronger objective shows so few cells that the median hides them."""

    def __init__(self, screening: Screening) -> None:
        self._screening = screening
        self._run: list[Floats] = []
        self._views = self._wrong_views = 0

    def note(self, areas_um2: Floats, after_break: bool) -> None:
        """The nuclei of a view of new ground. Changing the objective always breaks the track."""
        is_over = after_break or len(self._run) >= _RUN_VIEWS
        if is_over and sum(map(len, self._run)) >= _RUN_NUCLEI:
            self._wrong_views += self._wrong_in_run()
            self._run = []
        self._run.append(areas_um2)
        self._views += 1

    @property
    def in_doubt(self) -> bool:
        return self._wrong_views + self._wrong_in_run() > FEW * self._views

    def _wrong_in_run(self) -> int:
        doubts = rule.doubts(np.concatenate([np.empty(0), *self._run]), 0, self._screening)
        return len(self._run) if rule.Doubt.WRONG_SCALE in doubts else 0
