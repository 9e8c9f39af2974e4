"""A slide's findings as GeoJSON for QuPath, in the pixels of its OME-TIFF."""

import json

import numpy as np

from calibration.arrays import Floats
from edge_app.reports.findings import SUSPECT, Spot, spots
from edge_app.scan.layout import Layout
from edge_app.slide.result import RowKind, SlideResult

_COLOURS = {
    RowKind.HIGH_GRADE: (212, 17, 42),
    RowKind.GROUPS: (138, 43, 226),
    RowKind.LOW_GRADE: (179, 107, 0),
}
_TURN = np.linspace(0, 2 * np.pi, 16, endpoint=False)
_CIRCLE = np.column_stack([np.cos(_TURN), np.sin(_TURN)])


def findings_geojson(result: SlideResult, layout: Layout) -> bytes:
    rows = spots(result)
    placed = (spot for kind in SUSPECT for spot in rows.get(kind, ()) if spot.place)
    features = [_feature(spot, layout) for spot in placed]
    return json.dumps({"type": "FeatureCollection", "features": features}).encode()


def _feature(spot: Spot, layout: Layout) -> dict[str, object]:
    ring = _outline(spot, layout).round(1).tolist()
    measures = {"id": spot.id, "score": spot.score, "high-grade score": spot.high_score}
    measures["area µm^2"] = spot.area_um2
    return {
        "type": "Feature",
        "geometry": {"type": "Polygon", "coordinates": [[*ring, ring[0]]]},
        "properties": {
            "objectType": "annotation",
            "name": spot.name,
            "classification": {"name": spot.label, "color": _COLOURS[spot.kind]},
            "measurements": {name: round(value, 4) for name, value in measures.items()},
        },
    }


def _outline(spot: Spot, layout: Layout) -> Floats:
    """The nucleus where the gallery kept its outline, and otherwise a circle of the same area."""
    assert spot.place
    centre = np.array([spot.place.x_mm, spot.place.y_mm]) * 1000 / layout.um_per_px
    if spot.finding and len(spot.finding.outline) > 2:
        offsets = np.array(spot.finding.outline) - spot.finding.side_px / 2
        return np.asarray(centre + offsets @ layout.matrices[spot.finding.field][:, :2].T)
    return np.asarray(centre + _CIRCLE * np.sqrt(spot.area_um2 / np.pi) / layout.um_per_px)
