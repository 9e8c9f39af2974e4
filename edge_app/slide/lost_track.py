"""Material that a sweep passed while it was too blurred, or too fast, to be followed."""

import numpy as np

from edge_app.slide.pictures import Pictures
from edge_app.slide.slide_map import SlideMap
from edge_app.slide.squares import SQUARE_UM, Square
from edge_app.slide.unexamined import Gap, Patch, patch_of
from edge_app.slide.view import Anchor, Skip, View
from edge_app.tracking.alignment import transform, translation
from edge_app.tracking.landmarks import Landmarks

_DARKER = 1.2  # so that a stage at rest does not fill the record


class LostTrack:
    """Such frames have no place. They are taken to lie between the views before and after them.

    Those at the very start or end are the focusing, and the slide on its way off the stage.
    """

    def __init__(self) -> None:
        self._last: tuple[Anchor, Landmarks] | None = None
        self._darkest: Gap | None = None
        """Since that view, whose anchor it has."""
        self._stretches: list[tuple[Gap, Anchor]] = []

    def wants(self, view: View) -> bool:
        """Whether it has no place, and shows more than the others since the track was lost."""
        if view.landmarks is not None or view.skipped is Skip.UNRECOGNISED or not self._last:
            return False
        shown = _DARKER * self._darkest.darkness.sum() if self._darkest else 0
        return bool(view.unjudged.sum() > shown)

    def note(self, field: int, view: View, anchor: Anchor | None, pictures: Pictures) -> None:
        if self._last and self.wants(view):
            self._darkest = Gap(field, *self._last, view.unjudged, pictures.field())
        elif anchor and view.analysed and view.landmarks and view.landmarks.recognisable:
            if self._darkest:
                self._stretches.append((self._darkest, anchor))
            self._last, self._darkest = (anchor, view.landmarks), None

    def patches(self, slide_map: SlideMap) -> list[Patch]:
        left = (gap for gap, end in self._stretches if not _is_made_good(gap, end, slide_map))
        return [patch for gap in left if (patch := patch_of(gap, gap.darkness > 0))]


def _is_made_good(gap: Gap, after: Anchor, slide_map: SlideMap) -> bool:
    """Whether the map has no hole on the straight way from the view before to the one after."""
    start, end = slide_map.place(gap.anchor), slide_map.place(after)
    if start.island is not end.island:
        return False
    middle = np.divide(gap.landmarks.size_um, 2)
    first, last = transform(middle, start.pose), transform(middle, end.pose)
    way = np.linspace(first, last, int(np.hypot(*(last - first)) / SQUARE_UM) + 1)
    # Each end shows its own surroundings, even if it paints none of them.
    is_between = np.minimum(np.hypot(*(way - first).T), np.hypot(*(way - last).T)) > middle.min()
    squares = (start.island.coverage.read(translation(at), (1, 1)) for at in way[is_between])
    return all(square[0, 0] != Square.UNSEEN for square in squares)
