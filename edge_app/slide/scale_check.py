"""Notices an objective that was changed for part of a slide."""

import numpy as np

from calibration.arrays import Floats
from edge_app.inference.manifest import Screening
from edge_app.slide import rule
from edge_app.slide.outcome import FEW

_RUN_VIEWS = 10
_FEWEST_NUCLEI, _ENOUGH_NUCLEI = 30, 300
_MAX_RATIO = 1.7  # twice the magnification more than doubles the median area that is measured


class ScaleCheck:
    """Judges runs of views, since the slide's own median would hide them. Each is held against the
    model's usual nuclei and, more keenly, against the rest of the slide."""

    def __init__(self, screening: Screening) -> None:
        self._screening = screening
        self._runs: list[list[Floats]] = [[]]

    def note(self, areas_um2: Floats, after_break: bool) -> None:
        """The nuclei of a view of new ground. Changing the objective always breaks the track."""
        run = self._runs[-1]
        nuclei, is_over = sum(map(len, run)), after_break or len(run) >= _RUN_VIEWS
        if nuclei >= (_FEWEST_NUCLEI if is_over else _ENOUGH_NUCLEI):
            self._runs.append([])
        self._runs[-1].append(areas_um2)

    @property
    def in_doubt(self) -> bool:
        runs = [run for run in self._runs if sum(map(len, run)) >= _FEWEST_NUCLEI]
        if not runs:
            return False
        areas, views = [np.concatenate(run) for run in runs], np.array([len(run) for run in runs])
        medians = np.array([np.median(run) for run in areas])
        usual = np.sort(medians.repeat(views))[(views.sum() - 1) // 2]
        chance = 1 + 1 / np.sqrt([len(run) for run in areas])
        is_unlike = np.maximum(medians / usual, usual / medians) > _MAX_RATIO * chance
        doubts = (rule.doubts(run, 0, self._screening) for run in areas)
        is_wrong = np.array([rule.Doubt.WRONG_SCALE in some for some in doubts])
        return bool(views[is_unlike | is_wrong].sum() > FEW * views.sum())
