"""From a frame to a view: first the slow work, which any thread can do, and then the dust."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from calibration.arrays import Floats, Mask, Pixels
from calibration.flat import FlatField
from edge_app.capture.source import Frame, Origin
from edge_app.errors import ImageError
from edge_app.field import Field, Ground, Rejection
from edge_app.messages import _
from edge_app.screener import Screener
from edge_app.slide.cell_count import CELL, UNCOUNTED, points_um
from edge_app.slide.pictures import Original
from edge_app.slide.squares import SQUARE_UM, STAINED, Square, darkness_of, squares_of, stretch
from edge_app.slide.unexamined import has_material, unjudged_material, washed_out
from edge_app.slide.view import Kind, Skip, View
from edge_app.tracking.dust import Dust
from edge_app.tracking.landmarks import Landmarks, find_landmarks
from edge_app.tracking.tracker import Tracked

_MEMBERS = 3  # a group stands in the gallery with so many of its cells


@dataclass(frozen=True, slots=True)
class Examined:
    frame: Frame
    tracked: Tracked | None
    """`None` for a photo."""
    field: Field | None
    """`None` if there was no time to analyse it."""
    allowance: int
    """Of second readings, as it was given."""
    original: Original
    landmarks: Landmarks
    darkness: Pixels
    dim: bool


@dataclass(frozen=True, slots=True)
class Examiner:
    """Holds what is known of the optics, and nothing of the slide."""

    um_per_px: float
    flat: FlatField | None

    @property
    def visible(self) -> Mask | None:
        return self.flat.visible if self.flat else None

    def landmarks(self, frame: Frame) -> Landmarks:
        check_size(frame, self.flat)
        return find_landmarks(frame.rgb, self.um_per_px, self.visible)

    def shows_material(self, frame: Frame) -> bool:
        height, width = frame.rgb.shape[:2]
        size_um = (width * self.um_per_px, height * self.um_per_px)
        return has_material(darkness_of(frame.rgb, size_um))

    def examine(
        self, frame: Frame, tracked: Tracked | None, screener: Screener | None, allowance: int
    ) -> Examined:
        check_size(frame, self.flat)
        rgb = self.flat.correct(frame.rgb) if self.flat else frame.rgb
        field = None
        if screener:
            field = screener.analyse(rgb, self.um_per_px, thorough=True, allowance=allowance)
        landmarks = tracked.landmarks if tracked else self.landmarks(frame)
        original = Original(rgb, [cell.outline for cell in field.cells] if field else ())
        dim = bool(self.flat and self.flat.is_dim(frame.rgb))
        darkness = darkness_of(rgb, landmarks.size_um)
        return Examined(frame, tracked, field, allowance, original, landmarks, darkness, dim)

    def view(self, seen: Examined, dust: Dust) -> View:
        frame, landmarks = seen.frame, dust.removed_from(seen.landmarks)
        height, width = frame.rgb.shape[:2]
        field = seen.field or Field(width, height, self.um_per_px, _all(Ground.UNUSABLE))
        if field.rejection is Rejection.GREY and not has_material(seen.darkness):
            # Specks have no colour, and bare glass is all that there is besides.
            field = replace(field, rejection=Rejection.BLANK, ground=_all(Ground.GLASS))
        photo, cells = frame.origin is Origin.PHOTO, _cells(field)
        nuclei_um = points_um(cells, self.um_per_px)
        # What a speck hides in a sweep, the next view shows. Photos may be centred on a lesion.
        is_dust = dust.covers(nuclei_um) & ~(cells["flagged"] & photo)
        squares = squares_of(
            field.ground, nuclei_um[~is_dust], dust.specks_um, seen.darkness, landmarks.size_um
        )
        if (visible := self.visible if self.flat else frame.visible) is not None:
            squares[stretch(visible, landmarks.size_um) == 0] = Square.UNSEEN
        adrift = seen.tracked is not None and not seen.tracked.followed
        # Such a frame may be of any ground, so it has no place on the map.
        is_placeless = adrift and not (seen.field and field.accepted)
        is_washed_out = photo and field.rejection is Rejection.OVEREXPOSED
        darkness = washed_out(seen.darkness) if is_washed_out else seen.darkness
        return View(
            source=frame.name,
            receipt=frame.receipt,
            width_px=width,
            height_px=height,
            rejection=field.rejection,
            skipped=None if seen.field else Skip.TOO_FAST,
            cells=cells,
            groups=_groups(field),
            clusters=_clusters(field),
            members=tuple(group.cells[:_MEMBERS] for group in field.groups),
            dust=tuple(np.flatnonzero(is_dust).tolist()),
            squares=squares,
            unjudged=unjudged_material(squares, darkness, has_cells=not is_dust.all()),
            blur_um=field.blur_um,
            discarded=field.discarded,
            second_readings=field.second_readings,
            unread=field.unread,
            dim=seen.dim,
            synthetic=frame.synthetic,
            landmarks=None if is_placeless else landmarks,
            position=frame.position,
            adrift=adrift,
            photo=photo,
        )

    def stray(self, view: View, seen: Examined) -> View:
        """A view that may be of another slide, without its cells but with where its material is."""
        material = seen.darkness * (seen.darkness >= STAINED)
        for kind in Kind:
            flagged = view.sightings(kind)[view.sightings(kind)["flagged"]]
            for place in (points_um(flagged, self.um_per_px) // SQUARE_UM).astype(int).tolist():
                cv2.circle(material, place, 2, (255,), cv2.FILLED)
        matters = view.has_findings or (seen.landmarks.recognisable and not view.adrift)
        return View(
            source=view.source,
            width_px=view.width_px,
            height_px=view.height_px,
            skipped=Skip.UNRECOGNISED,
            squares=view.squares.clip(max=int(Square.UNUSABLE)),
            unjudged=material,
            landmarks=view.landmarks if matters else None,
        )


def check_size(frame: Frame, flat: FlatField | None) -> None:
    """Another size means another camera or sensor mode, and so another scale."""
    if flat and not flat.fits(frame.rgb):
        height, width = frame.rgb.shape[:2]
        raise ImageError(
            _(
                "a picture of %(width)s×%(height)s is not of the calibrated size: calibrate again",
                width=width,
                height=height,
            )
        )


def _all(ground: Ground) -> Pixels:
    return np.full((1, 1), ground, np.uint8)


def _cells(field: Field) -> Floats:
    rows = [
        (c.x, c.y, c.area_um2, c.label, c.score, c.high_score, c.flagged, UNCOUNTED)
        for c in field.cells
    ]
    return np.array(rows, CELL)


def _groups(field: Field) -> Floats:
    rows = [
        (g.x, g.y, g.area_um2, "group", g.score, g.score, g.flagged, UNCOUNTED)
        for g in field.groups
    ]
    return np.array(rows, CELL)


def _clusters(field: Field) -> Floats:
    """They have no score, and each needs a person."""
    rows = [(c.x, c.y, c.area_um2, "cluster", 0, 0, True, UNCOUNTED) for c in field.clusters]
    return np.array(rows, CELL)
