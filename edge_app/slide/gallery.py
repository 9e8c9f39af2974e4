"""Keeps pictures of the most suspicious cells, of dense clusters and of some random fields."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np

from calibration.arrays import Floats, Pixels
from edge_app.slide.result import UNCOUNTED, Finding
from edge_app.slide.view import Anchor, Look, Sight

CELLS = 30
_CLUSTERS = 6
_RANDOM_FIELDS = 5
_CELL_UM = 80.0
_MAX_PICTURE_PX = 800
_FIELD_PX = 1024
_SHARPER = 0.95  # a smaller gain is within the noise of the blur measure


@dataclass(frozen=True, slots=True)
class _Entry:
    finding: Finding
    field_jpeg: bytes
    flaw: float = 0.0
    """The blur, raised where the view's edge cuts the picture."""
    place: Anchor | None = None


class Gallery:
    """Takes its pictures from the sight, and leaves them in the look for a later replay."""

    def __init__(self) -> None:
        self._cells: dict[int, _Entry] = {}
        self._clusters: list[_Entry] = []
        self._random: list[tuple[int, int, bytes]] = []
        self._clusters_seen = 0

    @property
    def cells(self) -> tuple[Finding, ...]:
        findings = (entry.finding for entry in self._cells.values())
        return tuple(sorted(findings, key=lambda finding: (-finding.score, finding.id)))

    @property
    def clusters(self) -> tuple[Finding, ...]:
        return tuple(entry.finding for entry in self._clusters)

    @property
    def random_fields(self) -> tuple[int, ...]:
        return tuple(sorted(field for _, field, _ in self._random))

    @property
    def field_jpegs(self) -> dict[int, bytes]:
        entries = [*self._cells.values(), *self._clusters]
        return {field: jpeg for _, field, jpeg in self._random} | {
            entry.finding.field: entry.field_jpeg for entry in entries
        }

    def offer_cells(
        self, field: int, look: Look, sight: Sight | None, census: Floats, um_per_px: float
    ) -> None:
        ids = look.record.cells["id"]
        rows = np.flatnonzero(ids != UNCOUNTED)
        rivals = sorted({*self._cells, *ids[rows].tolist()})
        best = np.argsort(-census["score"][rivals], kind="stable")[:CELLS]
        chosen = {rivals[index] for index in best}
        self._cells = {number: self._cells[number] for number in chosen & self._cells.keys()}
        for row in (row for row in rows.tolist() if ids[row] in chosen):
            number, flaw = int(ids[row]), _flaw(look, row, um_per_px)
            entry = self._cells.get(number)
            if entry is None or flaw < _SHARPER * entry.flaw:
                entry = _Entry(_finding(look, sight, row, field), _field_jpeg(look, sight), flaw)
            cell = census[number]
            verdict: dict[str, Any] = {
                name: cell[name].item() for name in ("id", "score", "flagged")
            }
            finding = entry.finding.model_copy(update=verdict | {"label": cell["label"].decode()})
            self._cells[number] = replace(entry, finding=finding)

    def offer_cluster(
        self,
        field: int,
        look: Look,
        sight: Sight | None,
        index: int,
        place: Anchor,
        distance_um: Callable[[Anchor, Anchor], float],
    ) -> None:
        """Keeps the largest clusters, and of two sightings of one the larger."""
        area = look.clusters[index].area_um2
        reach = max(_CELL_UM, np.sqrt(area))
        same = [e for e in self._clusters if e.place and distance_um(e.place, place) < reach]
        rivals = same or self._clusters[_CLUSTERS - 1 :]
        if any(entry.finding.area_um2 >= area for entry in rivals):
            return
        self._clusters_seen += 1
        finding = _finding(look, sight, -1 - index, field)
        finding = finding.model_copy(update={"id": -self._clusters_seen})
        kept = [entry for entry in self._clusters if all(entry is not rival for rival in rivals)]
        kept.append(_Entry(finding, _field_jpeg(look, sight), place=place))
        self._clusters = sorted(kept, key=lambda entry: -entry.finding.area_um2)

    def offer_field(self, field: int, look: Look, sight: Sight | None) -> None:
        """Every field has the same chance, whatever its scores, and a replay draws the same."""
        lot = zlib.crc32(look.record.cells["x"].tobytes())
        if len(self._random) < _RANDOM_FIELDS or lot < self._random[-1][0]:
            self._random = sorted([*self._random, (lot, field, _field_jpeg(look, sight))])
            del self._random[_RANDOM_FIELDS:]


def _flaw(look: Look, row: int, um_per_px: float) -> float:
    x, y = look.record.cells[["x", "y"]][row].tolist()
    edge_um = min(x, y, look.record.width_px - x, look.record.height_px - y) * um_per_px
    cut = max(0.0, 1 - 2 * edge_um / _CELL_UM)
    return float((look.blur_um + 0.1) * (1 + 2 * cut))


def _finding(look: Look, sight: Sight | None, key: int, field: int) -> Finding:
    if key not in look.findings:
        look.findings[key] = _photograph(_needed(sight), key, field)
    return look.findings[key]


def _field_jpeg(look: Look, sight: Sight | None) -> bytes:
    if not look.field_jpegs:
        rgb = _needed(sight).rgb
        while max(rgb.shape) > 1.5 * _FIELD_PX and min(rgb.shape[:2]) > 1:
            rgb = cv2.resize(
                rgb, (rgb.shape[1] // 2, rgb.shape[0] // 2), None, 0, 0, cv2.INTER_AREA
            )
        scale = min(1, _FIELD_PX / max(rgb.shape))
        size = [max(round(side * scale), 1) for side in rgb.shape[1::-1]]
        look.field_jpegs.append(_jpeg(cv2.resize(rgb, size), [cv2.IMWRITE_JPEG_QUALITY, 70]))
    return look.field_jpegs[0]


def _needed(sight: Sight | None) -> Sight:
    if sight is None:
        raise ValueError("a stored view lacks a picture that the gallery needs")
    return sight


def _photograph(sight: Sight, key: int, field: int) -> Finding:
    if key >= 0:
        cell = sight.field.cells[key]
        x, y, area, side_um, outline = cell.x, cell.y, cell.area_um2, _CELL_UM, cell.outline
    else:
        cluster = sight.field.clusters[-1 - key]
        x, y, area, outline = cluster.x, cluster.y, cluster.area_um2, np.empty((0, 2))
        side_um = _CELL_UM + 1.5 * np.sqrt(area)
    side = min(round(side_um / sight.field.um_per_px), _MAX_PICTURE_PX)
    left, top = round(x - side / 2), round(y - side / 2)
    picture = np.full((side, side, 3), 255, np.uint8)
    part = sight.rgb[max(top, 0) : top + side, max(left, 0) : left + side]
    picture[max(-top, 0) :, max(-left, 0) :][: len(part), : part.shape[1]] = part
    full_colour = [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
    return Finding(
        id=key,
        field=field,
        x=x,
        y=y,
        area_um2=area,
        label="cluster",
        score=0.0,
        flagged=False,
        jpeg=_jpeg(picture, [cv2.IMWRITE_JPEG_QUALITY, 93, *full_colour]),
        side_px=side,
        outline=(np.asarray(outline, float) - (left, top)).round(1).tolist(),
    )


def _jpeg(rgb: Pixels, settings: list[int]) -> bytes:
    return cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), settings)[1].tobytes()
