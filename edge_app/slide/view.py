"""One analysed view, reduced to what the slide needs. A slide is rebuilt from these."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pydantic

from calibration.arrays import Floats, Pixels
from calibration.flat import FlatField
from calibration.stored import Array, Stored
from edge_app.capture.source import Frame, Origin
from edge_app.errors import ImageError
from edge_app.field import Cluster, Field, Rejection
from edge_app.screener import Screener
from edge_app.slide.result import CELL, UNCOUNTED, FieldRecord, Finding
from edge_app.slide.squares import squares_of, trim_rim
from edge_app.tracking.landmarks import Landmarks, find_landmarks


class Anchor(NamedTuple):
    """A position, as an offset from a stored view: it holds when maps are joined."""

    view: int
    x_um: float
    y_um: float

    def moved(self, shift_um: Floats) -> "Anchor":
        return Anchor(self.view, self.x_um + float(shift_um[0]), self.y_um + float(shift_um[1]))


class Look(Stored):
    record: FieldRecord
    rejection: Rejection | None = None
    landmarks: Landmarks | None = None
    """Only an accepted view has them."""
    squares: Array = np.zeros((0, 0), np.uint8)
    clusters: tuple[Cluster, ...] = ()
    blur_um: float = 0.0
    discarded: int = 0
    dim: bool = False
    synthetic: bool = False
    guess: Anchor | None = None
    """Where tracking puts the view."""
    adrift: bool = False
    """A frame that matched neither neighbour. It may repeat any ground, so it covers none."""
    photo: bool = False
    """Taken on purpose, as opposed to picked from a stream of frames."""
    findings: dict[int, Finding] = pydantic.Field(default_factory=dict)
    """The pictures that the gallery took, by row of the record's cells; clusters from -1 down."""
    field_jpegs: list[bytes] = pydantic.Field(default_factory=list)
    """The whole view, once the gallery has wanted it."""


@dataclass(frozen=True, slots=True)
class Sight:
    """A look while its pixels are still at hand."""

    look: Look
    rgb: Pixels
    field: Field


def examine(
    frame: Frame,
    screener: Screener,
    um_per_px: float,
    flat: FlatField | None,
    landmarks: Landmarks | None = None,
) -> Sight:
    """All the work on a frame that does not depend on the slide, so any thread can do it."""
    check_size(frame, flat)
    rgb = flat.correct(frame.rgb) if flat else frame.rgb
    visible = flat.visible if flat else None
    field = screener.analyse(rgb, um_per_px)
    if field.accepted and landmarks is None:
        landmarks = find_landmarks(frame.rgb, um_per_px, visible)
    squares, photo = squares_of(field, rgb, visible), frame.origin is Origin.PHOTO
    if photo:
        trim_rim(squares)
    rows = [
        (c.x, c.y, c.area_um2, c.label, c.score, c.flagged, c.leans_high, UNCOUNTED)
        for c in field.cells
    ]
    look = Look(
        record=FieldRecord(
            source=frame.name,
            reason=field.rejection,
            width_px=field.width_px,
            height_px=field.height_px,
            cells=np.array(rows, CELL),
        ),
        rejection=field.rejection,
        landmarks=landmarks if field.accepted else None,
        squares=squares,
        clusters=field.clusters,
        blur_um=field.blur_um,
        discarded=field.discarded,
        dim=bool(flat and flat.is_dim(frame.rgb)),
        synthetic=frame.synthetic,
        photo=photo,
    )
    return Sight(look, rgb, field)


def check_size(frame: Frame, flat: FlatField | None) -> None:
    """Another size means another camera or sensor mode, and so another scale."""
    if flat and not flat.fits(frame.rgb):
        height, width = frame.rgb.shape[:2]
        raise ImageError(
            f"a picture of {width}×{height} is not of the calibrated size: calibrate again"
        )


def unreadable(name: str, message: str) -> Look:
    return Look(record=FieldRecord(source=name, reason=message))
