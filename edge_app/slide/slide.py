"""A slide as it builds up from analysed views, whether they come from a sweep or from files."""

import itertools

import cv2
import numpy as np

from calibration.arrays import Floats
from edge_app.field import BETHESDA, Rejection
from edge_app.inference.manifest import Screening
from edge_app.slide import rule
from edge_app.slide.cell_count import Census, FixedSpots, identify, sightings
from edge_app.slide.gallery import Gallery
from edge_app.slide.outcome import Conditions, decide
from edge_app.slide.result import UNCOUNTED, FieldRecord, Outcome, Preparation, SlideResult, Tally
from edge_app.slide.rule import Doubt
from edge_app.slide.slide_map import SAME_CELL_UM, Atlas
from edge_app.slide.squares import SQUARE_MM2, Square
from edge_app.slide.view import Anchor, Look, Sight
from edge_app.tracking.alignment import pair_up, transform
from edge_app.tracking.landmarks import Landmarks

_DUST_REPEATS = 3
_RECOGNISING_CELLS = 3
_RECOGNISABLE = 20  # landmarks: with fewer, half a view is too little to align on
_RUN_VIEWS = 10
_SMALLEST_DEPOSIT = 1 / 3  # of the usual: a smaller bounded patch may be one of several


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
        self._run_ends: list[int] = []
        self._unplaced_mm2 = 0.0  # rejected photographs: deposit that may never have been retaken
        self.atlas = Atlas()
        self.gallery = Gallery()

    def add(self, look: Look, sight: Sight | None = None) -> Anchor | None:
        """Returns where the view lies. A stored look needs no sight."""
        self._fields.append(look.record)
        self._conditions.note(look)
        if look.landmarks is None:
            self._note_rejected(look)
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
        seen = covered + obscured + float(area[Square.UNUSABLE]) + self._unplaced_mm2
        return Tally(
            preparation=self._preparation,
            squamous_cells=len(self._census.cells),
            flagged_cells=self._census.flagged,
            area_mm2=covered,
            deposit_mm2=self._deposit_size_mm2(seen),
            obscured_share=obscured / (covered + obscured) if obscured else 0.0,
        )

    def result(self, screening: Screening, bundle: str, interrupted: bool = False) -> SlideResult:
        rows, tally = self._census.cells, self.tally()
        priority = rule.priority(rows["score"], rows["leans_high"], screening.slide_rule)
        doubts = rule.doubts(rows["area_um2"], self._conditions.discarded_share, screening)
        wrong_scale = self._wrong_scale_share(rows["area_um2"], screening)
        outcome, reasons = decide(
            tally, self._conditions, priority, doubts, wrong_scale, interrupted
        )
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
            leans_high=rows["leans_high"].copy(),
        )

    def _note_rejected(self, look: Look) -> None:
        if look.guess:
            self.atlas.paint(look.guess, look.squares)
        elif look.photo and look.rejection is not Rejection.BLANK:
            self._unplaced_mm2 += np.count_nonzero(look.squares) * SQUARE_MM2

    def _place(self, look: Look, landmarks: Landmarks) -> tuple[Anchor, bool]:
        """Counts the view's cells and ground. Also says whether any of it was new."""
        cells, cells_um = look.record.cells, self._cells_um(look)
        flagged = cells["flagged"]
        links = self.atlas.links(landmarks, cells_um, look.guess)
        anchor = self.atlas.settle(landmarks, links, look.guess)
        ids, new = np.full(len(cells), UNCOUNTED, np.int32), np.ones(len(cells), np.bool_)
        if anchor:
            ids, new = sightings(self.atlas, anchor, landmarks, links, cells_um, flagged)

        # Ground that would not be recognised again could be counted without end.
        featureless = not anchor and len(landmarks) < _RECOGNISABLE
        twin = self.atlas.turned_twin(landmarks, anchor)
        if twin:
            identify(ids, transform(cells_um, twin[1]), twin[0])
        counts = not twin and (look.photo or not featureless)
        covers = counts and not featureless and bool(anchor or not look.adrift)
        dust = self._spots.repeats(cells_um) >= (1 if featureless else _DUST_REPEATS)
        # Separate photographs may well have been centred on their suspicious cells.
        dust &= ~(flagged & (look.photo and not anchor))
        new &= (ids == UNCOUNTED) & (flagged | counts) & ~dust
        cells["id"] = ids
        self._census.enter(cells, new)

        squares = look.squares * counts
        if anchor and not new.any() and (squares <= self.atlas.read(anchor, squares.shape)).all():
            return anchor, False
        self._spots.remember(cells_um)
        anchor = self.atlas.store(anchor, landmarks, cells_um, cells["id"], squares)
        if covers:
            self.atlas.paint(anchor, squares)
        if len(self.atlas.views) % _RUN_VIEWS == 0:
            self._run_ends.append(len(self._census.cells))
        return anchor, True

    def _deposit_size_mm2(self, seen_mm2: float) -> float:
        """Never less than what was seen of it, whatever the setting says."""
        extent = self.atlas.largest.coverage.extent()
        expected = self._deposit_mm2 or self._preparation.deposit_mm2
        # Deposit off this map shows that the bounded part is not all there is.
        if not self._deposit_mm2 and extent.bounded_mm2 and extent.bounded_mm2 > 0.95 * seen_mm2:
            expected = max(extent.bounded_mm2, _SMALLEST_DEPOSIT * expected)
        return max(expected, extent.spanned_mm2, seen_mm2)

    def _wrong_scale_share(self, areas: Floats, screening: Screening) -> float:
        """By views: a stronger objective shows so few cells that the slide's median hides them."""
        runs = itertools.pairwise([0, *self._run_ends])
        wrong = sum(Doubt.WRONG_SCALE in rule.doubts(areas[a:b], 0, screening) for a, b in runs)
        return wrong / max(len(self._run_ends), 1)

    def _cells_um(self, look: Look) -> Floats:
        cells = look.record.cells
        return np.asarray(np.column_stack([cells["x"], cells["y"]]) * np.float32(self.um_per_px))

    def _distance_um(self, first: Anchor, second: Anchor) -> float:
        (island, here), (other, there) = self.atlas.position(first), self.atlas.position(second)
        return float(np.hypot(*(here - there))) if island is other else np.inf
