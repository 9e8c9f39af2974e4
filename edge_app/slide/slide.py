"""A slide as it builds up from analysed views, whether they come from a sweep or from files."""

import cv2
import numpy as np

from calibration.arrays import Floats
from edge_app.field import BETHESDA, Cell, Rejection
from edge_app.inference.manifest import Screening
from edge_app.slide import rule
from edge_app.slide.alignment import MIN_AGREEING, pair_up, transform
from edge_app.slide.atlas import SAME_CELL_UM, Atlas
from edge_app.slide.census import Census, FixedSpots, sightings
from edge_app.slide.coverage import SQUARE_MM2, Square
from edge_app.slide.gallery import Gallery
from edge_app.slide.landmarks import Landmarks
from edge_app.slide.look import Anchor, Look, Sight
from edge_app.slide.result import UNCOUNTED, FieldRecord, Outcome, Preparation, SlideResult, Tally
from edge_app.slide.verdict import Conditions, decide

_DUST_REPEATS = 3
_RECOGNISING_CELLS = 3
_SMALLEST_DEPOSIT = 1 / 3  # of the usual: a smaller bounded patch may be one of several
_NO_OUTLINE = np.empty((0, 2))


class Slide:
    def __init__(
        self, um_per_px: float, preparation: Preparation, deposit_mm2: float | None = None
    ) -> None:
        """Without `deposit_mm2`, the deposit is what bare glass bounds or else the usual size."""
        self.um_per_px = um_per_px
        self._preparation = Preparation(preparation)
        self._deposit_mm2 = deposit_mm2
        self._fields: list[FieldRecord] = []
        self._conditions = Conditions()
        self._census = Census()
        self._spots = FixedSpots()
        self.atlas = Atlas()
        self.gallery = Gallery()

    def add(self, look: Look, sight: Sight | None = None) -> Anchor | None:
        """Returns where the view lies. A stored look needs no sight."""
        self._fields.append(look.record)
        self._conditions.note(look)
        if look.landmarks is None:
            if look.rejection is Rejection.BLANK and look.guess:
                self.atlas.paint(look.guess, look.squares)
            return look.guess
        anchor, is_new = self._place(look, look.landmarks)
        field = len(self._fields) - 1
        self.gallery.offer_cells(field, look, sight, self._census.cells, self.um_per_px)
        for index, cluster in enumerate(look.clusters):
            place = anchor.moved(np.array([cluster.x, cluster.y]) * self.um_per_px)
            self.gallery.offer_cluster(field, look, sight, index, place, self._distance_um)
        if is_new and len(look.record.cells):
            self.gallery.offer_field(field, look, sight)
        return anchor

    def recognises(self, look: Look) -> bool:
        """Whether this is stored ground, by its landmarks and by its cells."""
        if look.landmarks is None:
            return False
        cells_um = self._cells_um(look)
        for number, link in self.atlas.links(look.landmarks, cells_um).items():
            there = transform(cells_um, link.matrix)
            paired, _ = pair_up(there, self.atlas.views[number].cells_um, SAME_CELL_UM)
            if len(paired) >= _RECOGNISING_CELLS:
                return True
        return False

    def tally(self) -> Tally:
        area = self.atlas.counts * SQUARE_MM2
        covered, obscured = float(area[Square.COVERED]), float(area[Square.OBSCURED])
        seen = covered + obscured + float(area[Square.UNUSABLE])
        return Tally(
            preparation=self._preparation,
            squamous_cells=len(self._census.cells),
            flagged_cells=self._census.flagged,
            area_mm2=covered,
            deposit_mm2=max(self._deposit_mm2 or self._extent_mm2(seen), seen),
            obscured_share=obscured / (covered + obscured) if obscured else 0.0,
        )

    def result(self, screening: Screening, bundle: str, interrupted: bool = False) -> SlideResult:
        rows, tally = self._census.cells, self.tally()
        cells = [
            Cell(x, y, area, label.decode(), score, flagged, _NO_OUTLINE)
            for x, y, area, label, score, flagged, _ in rows.tolist()
        ]
        priority = rule.priority(cells, screening.slide_rule)
        doubts = rule.doubts(cells, self._conditions.discarded_share, screening)
        outcome, reasons = decide(tally, self._conditions, priority, doubts, interrupted)
        largest = self.atlas.largest
        picture = cv2.cvtColor(largest.coverage.picture(), cv2.COLOR_RGB2BGR)
        return SlideResult(
            **dict(tally),
            outcome=outcome,
            priority=priority if outcome is Outcome.REVIEW else None,
            reasons=reasons,
            class_counts={name: int((rows["label"] == name.encode()).sum()) for name in BETHESDA},
            um_per_px=self.um_per_px,
            bundle=bundle,
            synthetic=self._conditions.synthetic,
            gallery=self.gallery.cells,
            clusters=self.gallery.clusters,
            random_fields=self.gallery.random_fields,
            field_jpegs=self.gallery.field_jpegs,
            map_png=cv2.imencode(".png", picture)[1].tobytes(),
            mapped_views=len(largest.views),
            fields=tuple(self._fields),
            scores=rows["score"].copy(),
        )

    def _place(self, look: Look, landmarks: Landmarks) -> tuple[Anchor, bool]:
        """Counts the view's cells and ground. Also says whether any of it was new."""
        cells, cells_um = look.record.cells, self._cells_um(look)
        links = self.atlas.links(landmarks, cells_um, look.guess)
        anchor = self.atlas.settle(landmarks, links, look.guess)
        ids, new = np.full(len(cells), UNCOUNTED, np.int32), np.ones(len(cells), np.bool_)
        if anchor:
            ids, new = sightings(self.atlas, anchor, landmarks, links, cells_um, cells["flagged"])
        # Ground that cannot be recognised could be counted without end.
        placeable = bool(anchor) or not (look.adrift or len(landmarks) < MIN_AGREEING)
        dust = self._spots.repeats(cells_um) >= (_DUST_REPEATS if placeable else 1)
        # Separate photographs may well have been centred on their suspicious cells.
        spared = cells["flagged"] & (anchor is None and not look.adrift)
        new &= ~dust | spared
        cells["id"] = ids
        self._census.enter(cells, new)

        if anchor and not new.any():
            gain = look.squares > self.atlas.read(anchor, look.squares.shape)
            if not gain.any():
                return anchor, False
        self._spots.remember(cells_um)
        anchor = self.atlas.store(anchor, landmarks, cells_um, cells["id"], look.squares)
        self.atlas.paint(anchor, look.squares * placeable)
        return anchor, True

    def _extent_mm2(self, seen_mm2: float) -> float:
        usual = self._preparation.deposit_mm2
        smallest = _SMALLEST_DEPOSIT * usual
        if seen_mm2 < 0.5 * smallest:
            return usual
        bounded = self.atlas.largest.coverage.bounded_mm2()
        # Deposit on another island shows that the bounded part is not all there is.
        return max(bounded, smallest) if bounded and bounded > 0.97 * seen_mm2 else usual

    def _cells_um(self, look: Look) -> Floats:
        cells = look.record.cells
        return np.asarray(np.column_stack([cells["x"], cells["y"]]) * np.float32(self.um_per_px))

    def _distance_um(self, first: Anchor, second: Anchor) -> float:
        (island, here), (other, there) = self.atlas.position(first), self.atlas.position(second)
        return float(np.hypot(*(here - there))) if island is other else np.inf
