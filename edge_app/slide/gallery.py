"""Keeps pictures of what a cytologist should see, and lays them out in rows."""

import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from calibration.arrays import Floats
from edge_app.inference.manifest import Screening
from edge_app.slide import ranking
from edge_app.slide.cell_count import UNCOUNTED, CellCount
from edge_app.slide.pictures import CELL_UM, Pictures, cut_from_field, side_px
from edge_app.slide.result import Finding, Region, Row, RowKind
from edge_app.slide.rule import Assessment
from edge_app.slide.unexamined import Patch
from edge_app.slide.view import Kind, Picture, View

MAX_SHOWN_CELLS = 60
_SHOWN = {RowKind.HIGH_GRADE: 18, RowKind.LOW_GRADE: 12, RowKind.NORMAL: 6}
_SHOWN_OF_A_KIND = 4  # groups, clusters and patches each, unless the others leave room
_SHOWN_GROUPS = 8
_KEPT_OF_A_KIND = 24
_RANDOM_FIELDS = 5
_SHARPER = 0.95  # a smaller gain is within the noise of the blur measure


@dataclass(frozen=True, slots=True)
class _Entry:
    """The best sighting of something."""

    field: int
    x: float
    y: float
    area_um2: float
    picture: Picture
    field_jpeg: bytes
    flaw: float = 0.0
    """The blur, raised where the view's edge cuts the picture."""
    is_whole: bool = True
    cells: tuple[int, ...] = ()

    def finding(self, **facts: object) -> Finding:
        place = {"field": self.field, "x": self.x, "y": self.y, "area_um2": self.area_um2}
        return Finding.model_validate({**place, **dict(self.picture), "cells": self.cells, **facts})


class Gallery:
    def __init__(
        self, counts: Mapping[Kind, CellCount], screening: Screening, um_per_px: float
    ) -> None:
        self._counts, self._screening, self._um_per_px = counts, screening, um_per_px
        self._entries: dict[Kind, dict[int, _Entry]] = {kind: {} for kind in Kind}
        self._rows: dict[RowKind, list[int]] = {kind: [] for kind in ranking.KEPT}
        self._flagged_at: dict[tuple[Kind, int], dict[str, float]] = {}
        self._random: list[tuple[int, int, bytes]] = []

    @property
    def random_fields(self) -> tuple[int, ...]:
        return tuple(sorted(field for _, field, _ in self._random))

    def leading(self, count: int) -> tuple[Finding, ...]:
        """The first cells, for the operator to watch."""
        kinds = (RowKind.HIGH_GRADE, RowKind.LOW_GRADE, RowKind.BORDERLINE)
        ids = [number for kind in kinds for number in self._pictured(self._rows[kind])]
        return tuple(self._finding(Kind.CELLS, number) for number in ids[:count])

    def offer(
        self, field: int, view: View, numbered: Mapping[Kind, Floats], pictures: Pictures
    ) -> None:
        """`numbered` are the view's sightings with their ids, which the counts have taken in."""
        for kind, sightings in numbered.items():
            rows = {number: row for row, number in enumerate(sightings["id"].tolist())}
            rows.pop(UNCOUNTED, None)
            if not rows:
                continue
            if kind is not Kind.CELLS:
                for number, x, y in sightings[sightings["flagged"]][["id", "x", "y"]].tolist():
                    self._flagged_at[kind, number] = {"field": field, "x": x, "y": y}
            cuts, entries = self._cuts(view, sightings), self._entries[kind]
            chosen = self._choose(kind, field, {number: cuts[row] for number, row in rows.items()})
            self._entries[kind] = entries = {n: entries[n] for n in chosen if n in entries}
            for number in (number for number in chosen if number in rows):
                row = rows[number]
                flaw = (view.blur_um + 0.1) * (1 + 2 * cuts[row])
                if number in entries and flaw >= _SHARPER * entries[number].flaw:
                    continue
                if (picture := pictures.of(kind, row)) and (jpeg := pictures.field()):
                    x, y, area = sightings[["x", "y", "area_um2"]][row].tolist()
                    own = list(view.members[row]) if kind is Kind.GROUPS else []
                    cells = tuple(n for n in numbered[Kind.CELLS]["id"][own].tolist() if n >= 0)
                    entries[number] = _Entry(
                        field, x, y, area, picture, jpeg, flaw, not cuts[row], cells
                    )

    def offer_field(self, field: int, view: View, pictures: Pictures) -> None:
        """Every field has the same chance, whatever its scores, and a replay draws the same."""
        lot = zlib.crc32(view.cells["x"].tobytes())
        is_drawn = len(self._random) < _RANDOM_FIELDS or lot < self._random[-1][0]
        if is_drawn and (jpeg := pictures.field()):
            self._random = sorted([*self._random, (lot, field, jpeg)])[:_RANDOM_FIELDS]

    def rows(self, assessment: Assessment, patches: Sequence[Patch]) -> tuple[Row, ...]:
        """What decides comes first in its row."""
        groups = self._groups_row(assessment, patches)
        room = MAX_SHOWN_CELLS - sum(len(group.cells) for group in groups.findings[: groups.shown])
        belongs = ranking.members(self._counts[Kind.CELLS].rows, self._screening)
        rows = {RowKind.GROUPS: groups}
        for kind in (*_SHOWN, RowKind.BORDERLINE):
            ids = sorted(self._pictured(self._rows[kind]), key=lambda n: n not in assessment.cells)
            findings = [self._finding(Kind.CELLS, n, decides=n in assessment.cells) for n in ids]
            shown = min(_SHOWN.get(kind, room), len(ids))
            room -= shown
            total = int(belongs[kind].sum())
            rows[kind] = Row(kind=kind, total=total, shown=shown, findings=tuple(findings))
        return tuple(rows[kind] for kind in RowKind if rows[kind].findings)

    def field_jpegs(self, rows: Iterable[Row], patches: Iterable[Patch]) -> dict[int, bytes]:
        jpegs = {e.field: e.field_jpeg for kind in self._entries.values() for e in kind.values()}
        jpegs |= {patch.gap.field: patch.gap.field_jpeg or b"" for patch in patches}
        shown = {one.field: jpegs[one.field] for row in rows for one in row.findings[: row.shown]}
        return {field: jpeg for _, field, jpeg in self._random} | shown

    def _choose(self, kind: Kind, field: int, cuts: Mapping[int, float]) -> list[int]:
        """The ids to keep, of those kept so far and those in this view."""
        entries = self._entries[kind]
        ids = sorted({*entries, *cuts})
        rivals = self._counts[kind].rows[ids]
        if kind is not Kind.CELLS:
            return _in_order(rivals[rivals["flagged"]], kind)[:_KEPT_OF_A_KIND]
        fields = np.array([entries[n].field if n in entries else field for n in ids])
        is_whole = np.array([entries[n].is_whole if n in entries else not cuts[n] for n in ids])
        self._rows = ranking.ranked(rivals, fields, is_whole, self._screening)
        return [number for row in self._rows.values() for number in row]

    def _groups_row(self, assessment: Assessment, patches: Sequence[Patch]) -> Row:
        groups, clusters = (
            _in_order(self._counts[kind].rows[sorted(self._entries[kind])], kind)
            for kind in (Kind.GROUPS, Kind.CLUSTERS)
        )
        pictured = [patch for patch in patches if patch.gap.field_jpeg][:_KEPT_OF_A_KIND]
        kinds = [
            [self._finding(Kind.GROUPS, n, decides=n in assessment.groups) for n in groups],
            [self._finding(Kind.CLUSTERS, n) for n in clusters],
            [self._patch_finding(patch) for patch in pictured],
        ]
        # Each kind is a reason for review of its own, so none may crowd another out.
        counts = [max(_SHOWN_OF_A_KIND, len(assessment.groups)), *[_SHOWN_OF_A_KIND] * 2]
        first = [one for kind, count in zip(kinds, counts, strict=True) for one in kind[:count]]
        rest = [one for kind, count in zip(kinds, counts, strict=True) for one in kind[count:]]
        shown = min(max(len(first), _SHOWN_GROUPS), len(first) + len(rest))
        findings = []
        for rank, one in enumerate([*first, *rest]):
            decides = one.decides or (rank < shown and one.label != "group")
            findings.append(one.model_copy(update={"id": -1 - rank, "decides": decides}))
        total = self._counts[Kind.GROUPS].flagged + self._counts[Kind.CLUSTERS].flagged
        others = [
            *self._unpictured(Kind.GROUPS, groups),
            *self._unpictured(Kind.CLUSTERS, clusters),
            *(self._patch_facts(p) for p in patches if not any(p is one for one in pictured)),
        ]
        regions = (
            Region.model_validate(facts | {"id": -1 - rank})
            for rank, facts in enumerate(others, len(findings))
        )
        return Row(
            kind=RowKind.GROUPS,
            total=total + len(patches),
            shown=shown,
            findings=tuple(findings),
            unpictured=tuple(regions),
        )

    def _unpictured(self, kind: Kind, pictured: Sequence[int]) -> list[dict[str, object]]:
        rows = self._counts[kind].rows
        rest = _in_order(rows[rows["flagged"] & ~np.isin(rows["id"], pictured)], kind)
        return [
            {**self._flagged_at[kind, n], "label": label.decode(), "score": score, "area_um2": area}
            for n, label, score, area in rows[rest][["id", "label", "score", "area_um2"]].tolist()
        ]

    def _patch_facts(self, patch: Patch) -> dict[str, object]:
        x, y = (patch.point_um / self._um_per_px).tolist()
        place = {"field": patch.gap.field, "x": x, "y": y, "area_um2": patch.area_um2}
        return {**place, "label": "unexamined", "score": 0.0}

    def _finding(self, kind: Kind, number: int, decides: bool = False) -> Finding:
        row = self._counts[kind].rows[number]
        facts = {name: row[name].item() for name in ("id", "score", "high_score", "flagged")}
        entry = self._entries[kind][number]
        return entry.finding(label=row["label"].decode(), decides=decides, **facts)

    def _patch_finding(self, patch: Patch) -> Finding:
        gap, (x, y) = patch.gap, (patch.point_um / self._um_per_px).tolist()
        width_px = round(gap.landmarks.size_um[0] / self._um_per_px)
        side = side_px(min(patch.area_um2, 3 * CELL_UM**2), self._um_per_px)
        picture = cut_from_field(gap.field_jpeg or b"", width_px, x, y, side)
        facts = self._patch_facts(patch) | {"id": -1, "flagged": False}
        return Finding.model_validate(facts | dict(picture))

    def _pictured(self, ids: Iterable[int]) -> list[int]:
        return [number for number in ids if number in self._entries[Kind.CELLS]]

    def _cuts(self, view: View, sightings: Floats) -> list[float]:
        """From 0 to 1: how much of each one's picture would lie beyond the view's edge."""
        x, y = sightings["x"], sightings["y"]
        edge_px = np.minimum(np.minimum(x, view.width_px - x), np.minimum(y, view.height_px - y))
        cuts: list[float] = (1 - 2 * edge_px * self._um_per_px / CELL_UM).clip(0).tolist()
        return cuts


def _in_order(rows: Floats, kind: Kind) -> list[int]:
    """Their ids: the highest group, or the largest cluster, first."""
    key = rows["score" if kind is Kind.GROUPS else "area_um2"]
    ids: list[int] = rows["id"][np.argsort(-key, kind="stable")].tolist()
    return ids
