"""A slide as it builds up from views, whether they come from a sweep, from files or from disk."""

from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np

from calibration.arrays import Floats
from edge_app.capture.source import Position
from edge_app.field import BETHESDA
from edge_app.inference.manifest import Screening
from edge_app.scan.layout import Side
from edge_app.scan.stitching import Stitcher
from edge_app.slide import rule
from edge_app.slide.cell_count import UNCOUNTED, CellCount, points_um
from edge_app.slide.gallery import Gallery
from edge_app.slide.lost_track import LostTrack
from edge_app.slide.outcome import Conditions, decide
from edge_app.slide.pictures import Original, Pictures
from edge_app.slide.result import FieldRecord, Preparation, Reason, SlideResult, Tally
from edge_app.slide.scale_check import ScaleCheck
from edge_app.slide.sightings import Sightings
from edge_app.slide.slide_map import Links, MappedView, Place, SlideMap
from edge_app.slide.squares import SQUARE_MM2, Square, stretch, without_rim
from edge_app.slide.unexamined import Gap, forget_made_good, open_patches
from edge_app.slide.view import Anchor, Kind, Skip, View
from edge_app.tracking.landmarks import Landmarks

_SMALLEST_DEPOSIT = 1 / 3  # of the usual: a smaller bounded patch may be one of several
_PROVING = 8  # landmarks that agree: chance gives fewer
_DOUBTS = {
    rule.Doubt.WRONG_SCALE: Reason.WRONG_SCALE,
    rule.Doubt.MANY_DISCARDED: Reason.MANY_DISCARDED,
}


@dataclass(frozen=True, slots=True)
class Added:
    """What `Slide.add` made of a view."""

    field: int
    """Its number among the result's fields."""
    view: View
    """With the pictures that the gallery took. Adding this to a new slide repeats the effect."""
    anchor: Anchor | None = None
    place: Place | None = None
    """Where it lies now. Islands are joined later on: see `Slide.place_of`."""
    is_new: bool = False
    """Whether it added a cell or any ground."""


class Slide:
    def __init__(
        self,
        um_per_px: float,
        preparation: Preparation,
        screening: Screening,
        deposit_mm2: float | None = None,
    ) -> None:
        """Without `deposit_mm2`, the deposit is what bare glass bounds or else the usual size."""
        self.um_per_px = um_per_px
        self._preparation = Preparation(preparation)
        self._screening = screening
        self._deposit_mm2 = deposit_mm2
        self._fields: list[tuple[FieldRecord, Anchor | None]] = []
        self._conditions = Conditions()
        self._counts = {kind: CellCount() for kind in Kind}
        self._scale = ScaleCheck(screening)
        self._gaps: deque[Gap] = deque()
        self._strays: list[Gap] = []
        self._origins: dict[str, Anchor] = {}
        self.ground: list[Landmarks] = []
        """Of the views by which this slide can be told from another."""
        self.map = SlideMap()
        self.lost_track = LostTrack()
        self.stitcher = Stitcher(um_per_px)
        self.gallery = Gallery(self._counts, screening, um_per_px)

    @property
    def allowance(self) -> int:
        """How many more cells may have the second reading."""
        return max(self._screening.second_reading_limit - self._conditions.second_readings, 0)

    def add(self, view: View, original: Original | None = None) -> Added:
        """The one way in. A view that is replayed from disk has no pixels, and needs none."""
        field, pictures = len(self._fields), Pictures(view, original, self.um_per_px)
        self._conditions.note(view)
        anchor, is_new, cells = None, False, view.cells
        if view.landmarks is not None:
            anchor, links = self._locate(view, view.landmarks)
            self._stitch(field, view, anchor, links)
            numbered, has_new = self._count(view, view.landmarks, anchor, links)
            mapped = self._mapped(view, view.landmarks, anchor, numbered)
            is_new = anchor is None or has_new or self._adds_ground(mapped, anchor)
            if anchor is None or is_new:
                anchor = self.map.store(field, mapped, anchor)
                if mapped.counted and view.landmarks.recognisable:
                    self.ground.append(view.landmarks)
            self._note(field, view, anchor, pictures, is_new)
            self.gallery.offer(field, view, numbered, pictures)
            cells = numbered[Kind.CELLS]
        self.lost_track.note(field, view, anchor, pictures)
        size = {"width_px": view.width_px, "height_px": view.height_px}
        record = FieldRecord(source=view.source, reason=view.reason, cells=cells, **size)
        self._fields.append((record, anchor))
        kept = view.model_copy(update={"pictures": pictures.taken})
        return Added(field, kept, anchor, self.place_of(field), is_new)

    def add_bare_glass(self, corner: Position, size_um: tuple[float, float]) -> None:
        """Glass that is known to be bare, beside views of the same space. It bounds the deposit."""
        if origin := self._origins.get(corner.space):
            island, pose = self.map.place(origin.moved(np.array(corner[1:])))
            squares = stretch(np.full((1, 1), Square.BARE), size_um)
            self.map.counts += island.coverage.paint(pose, squares)

    def place_of(self, field: int) -> Place | None:
        anchor = self._fields[field][1]
        return self.map.place(anchor) if anchor else None

    def recognises(self, view: View) -> bool:
        """Whether the view shows ground of this slide. Nothing is added."""
        if view.landmarks is None:
            return False
        links = self.map.links(view.landmarks, self._cells_um(view), None, only_counted=True)
        return any(link.proves_the_slide(_PROVING) for link in links.values())

    def tally(self) -> Tally:
        area, cells = self.map.counts * SQUARE_MM2, self._counts[Kind.CELLS]
        covered, obscured = float(area[Square.COVERED]), float(area[Square.OBSCURED])
        return Tally(
            preparation=self._preparation,
            squamous_cells=len(cells.rows),
            flagged_cells=cells.flagged,
            area_mm2=covered,
            deposit_mm2=self._deposit_size_mm2(covered + obscured + float(area[Square.UNUSABLE])),
            obscured_share=obscured / (covered + obscured) if obscured else 0.0,
        )

    def result(
        self, bundle: str, interrupted: bool = False, label_side: Side | None = None
    ) -> SlideResult:
        cells, groups = self._counts[Kind.CELLS].rows, self._counts[Kind.GROUPS].rows
        scores = [cells["score"].copy(), cells["high_score"].copy(), groups["score"].copy()]
        assessment = rule.assess(scores[0], scores[1], scores[2], self._screening.slide_rule)
        patches = open_patches(self._gaps, self.map) + self.lost_track.patches(self.map)
        tally = self.tally()
        doubts = rule.doubts(cells["area_um2"], self._conditions.discarded_share, self._screening)
        holds = {
            Reason.THICK_GROUPS: self._counts[Kind.CLUSTERS].flagged > 0,
            Reason.NOT_RETAKEN: bool(patches),
            Reason.UNRECOGNISED: bool(open_patches(self._strays, self.map)),
            Reason.WRONG_SCALE: self._scale.in_doubt,
            Reason.INTERRUPTED: interrupted,
        }
        noted = [*filter(holds.get, holds), *(_DOUBTS[doubt] for doubt in doubts)]
        rows = self.gallery.rows(assessment, patches)
        picture = cv2.cvtColor(self.map.largest.coverage.picture(), cv2.COLOR_RGB2BGR)
        return SlideResult(
            **dict(tally),
            **decide(assessment, tally, self._conditions, noted)._asdict(),
            class_counts={name: int((cells["label"] == name.encode()).sum()) for name in BETHESDA},
            um_per_px=self.um_per_px,
            bundle=bundle,
            synthetic=self._conditions.synthetic,
            rows=rows,
            random_fields=self.gallery.random_fields,
            field_jpegs=self.gallery.field_jpegs(rows, patches),
            map_png=cv2.imencode(".png", picture)[1].tobytes(),
            mapped_views=len(self.map.largest.views),
            fields=tuple(record for record, _ in self._fields),
            layout=self.stitcher.layout(label_side),
            scores=scores[0],
            high_scores=scores[1],
            group_scores=scores[2],
        )

    def _locate(self, view: View, landmarks: Landmarks) -> tuple[Anchor | None, Links]:
        # The view that a guess names is missing if its record was damaged.
        guess = view.guess if view.guess and view.guess.field in self.map.views else None
        if view.position and (origin := self._origins.get(view.position.space)):
            guess = origin.moved(np.array(view.position[1:]))
        links = self.map.links(landmarks, self._cells_um(view), guess)
        # Landmarks that are blurred cannot refute a guess.
        is_sure = bool(view.position) or not (view.analysed or links)
        return self.map.settle(landmarks, links, guess, is_sure), links

    def _stitch(self, field: int, view: View, anchor: Anchor | None, links: Links) -> None:
        ways = {anchor.field: anchor.matrix} if anchor else {}
        ways |= {number: link.matrix for number, link in links.items()}
        # The scan has room for one set of known positions. Others are placed by their links.
        space = next(iter(self._origins), view.position.space if view.position else None)
        known = view.position[1:] if view.position and view.position.space == space else None
        size_px, is_swept = (view.width_px, view.height_px), not (view.photo or view.skipped)
        self.stitcher.add(field, size_px, view.landmarks, ways, known, is_swept)
        if view.skipped is Skip.UNRECOGNISED:  # it may be another woman's
            self.stitcher.hidden.add(field)

    def _count(
        self, view: View, landmarks: Landmarks, anchor: Anchor | None, links: Links
    ) -> tuple[dict[Kind, Floats], bool]:
        """The view's sightings with their ids, and whether any was new."""
        counted = view.photo or self._would_be_known(view, landmarks, anchor)
        sightings = Sightings(view, self.um_per_px, counted)
        if anchor:
            space = view.position.space if view.position else None
            sightings.settle(self.map.overlaps(anchor, landmarks, links, sightings.open_um, space))
        numbered = {
            kind: count.enter(view.sightings(kind), *sightings.of(kind))
            for kind, count in self._counts.items()
        }
        return numbered, len(sightings.open_um()) > 0

    def _mapped(
        self, view: View, landmarks: Landmarks, anchor: Anchor | None, numbered: dict[Kind, Floats]
    ) -> MappedView:
        is_known = self._would_be_known(view, landmarks, anchor)
        paints = (is_known or (view.photo and not view.analysed)) and (anchor or not view.adrift)
        has_rim = view.photo and not view.position
        painted = without_rim(view.squares) if has_rim else view.squares
        in_count = {kind: rows[rows["id"] != UNCOUNTED] for kind, rows in numbered.items()}
        sightings = {k: (points_um(v, self.um_per_px), v["id"].copy()) for k, v in in_count.items()}
        return MappedView(
            landmarks=landmarks,
            sightings=sightings if view.analysed else {},
            squares=view.squares,
            counted=view.analysed and (view.photo or is_known),
            painted=painted if paints and view.skipped is not Skip.UNRECOGNISED else None,
            space=view.position.space if view.position else None,
        )

    def _would_be_known(self, view: View, landmarks: Landmarks, anchor: Anchor | None) -> bool:
        """Ground that would not be recognised again could be counted without end."""
        is_joined = anchor is not None and self.map.place(anchor).island.recognisable
        return landmarks.recognisable or is_joined or view.position is not None

    def _adds_ground(self, mapped: MappedView, anchor: Anchor) -> bool:
        """A view that paints nothing may yet be what makes a blurred one good."""
        squares = mapped.squares if mapped.painted is None else mapped.painted
        known = self.map.read(anchor, squares.shape)
        gained = known[squares > known]
        # The same photo on its side has its rim elsewhere, which is no news.
        rim = np.count_nonzero(mapped.squares) - np.count_nonzero(squares)
        return bool(len(gained) > rim or (gained == Square.UNUSABLE).any())

    def _note(self, field: int, view: View, anchor: Anchor, pictures: Pictures, new: bool) -> None:
        """Keeps what the view means for the slide, besides its cells and its ground."""
        if view.position:
            origin = anchor.moved(-np.array(view.position[1:]))
            self._origins.setdefault(view.position.space, origin)
        if view.landmarks is not None and view.unjudged.any():
            if view.skipped is Skip.UNRECOGNISED:  # its picture may be another woman's
                self._strays.append(Gap(field, anchor, view.landmarks, view.unjudged, None))
            elif self.map.read(anchor, view.unjudged.shape)[view.unjudged > 0].min() < Square.BARE:
                gap = Gap(field, anchor, view.landmarks, view.unjudged, pictures.field())
                self._gaps.append(gap)
                forget_made_good(self._gaps, self.map)
        if new and len(view.cells):
            areas_um2 = np.delete(view.cells["area_um2"], list(view.dust))
            self._scale.note(areas_um2, after_break=not (view.photo or view.guess))
            self.gallery.offer_field(field, view, pictures)

    def _cells_um(self, view: View) -> Floats | None:
        return points_um(view.cells, self.um_per_px) if view.analysed else None

    def _deposit_size_mm2(self, seen_mm2: float) -> float:
        """Never less than what was seen of it, whatever the setting says."""
        extent = self.map.largest.coverage.extent()
        expected = self._deposit_mm2 or self._preparation.deposit_mm2
        # Deposit off this map shows that the bounded part is not all there is.
        if not self._deposit_mm2 and extent.bounded_mm2 and extent.bounded_mm2 > 0.95 * seen_mm2:
            expected = max(extent.bounded_mm2, _SMALLEST_DEPOSIT * expected)
        return max(expected, extent.spanned_mm2, seen_mm2)
