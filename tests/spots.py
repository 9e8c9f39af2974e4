"""A stand-in for the model, and findings to paint on a slide that it scores as it is told."""

from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np

import edge_app
from edge_app.field import Cell, Cluster, Field, Ground, Group, Rejection
from edge_app.inference.manifest import Criterion, Manifest

_MANIFEST = Path(edge_app.__file__).parent / "bundles/screening/manifest.json"
_SIZES = {"nucleus_areas_um2": (24.0, 42.0), "max_discarded_share": 0.9}
SHIPPED = Manifest.model_validate_json(_MANIFEST.read_bytes()).screening.model_copy(update=_SIZES)
"""The shipped thresholds and slide rule, for nuclei as they are measured here."""

_CRITERIA = {
    "review": (Criterion(count=1, score=0.8), Criterion(count=5, score=0.5)),
    "high_grade": (Criterion(count=1, score=0.55), Criterion(count=3, score=0.3)),
    "groups": (Criterion(count=1, score=0.4),),
}
FIXED = SHIPPED.model_copy(
    update={"flag_threshold": 0.5, "high_grade_threshold": 0.3, "group_threshold": 0.4}
    | {"second_reading_limit": 4000, "slide_rule": SHIPPED.slide_rule.model_copy(update=_CRITERIA)}
)
"""Ones that no training changes."""

_RING = np.column_stack([f(np.arange(12) * np.pi / 6) for f in (np.cos, np.sin)])
_INK = np.array([70, 130])  # red and blue are this much, and this much more for a score of 1
_CANDIDATE = 0.25


def plant(rgb, x, y, score, high_score=0.0, um_per_px=0.62):
    """Paints a cell, whose nucleus gives its two scores in its red and its blue."""
    red, blue = (_INK @ (1, value) for value in (score, high_score))
    cv2.circle(rgb, (x, y), round(17 / um_per_px), (170, 185, 200), cv2.FILLED)
    cv2.circle(rgb, (x, y), round(4.5 / um_per_px), (red, 0, blue), cv2.FILLED)
    return rgb


def plant_group(rgb, x, y, high_score=0.2):
    """Four crowded cells. Their group scores the sum of their high-grade scores."""
    corners = [(x + dx, y + dy) for dx in (-13, 13) for dy in (-13, 13)]
    cv2.circle(rgb, (x, y), 45, (170, 185, 200), cv2.FILLED)
    for corner in corners:
        cv2.circle(rgb, corner, 7, (_INK @ (1, high_score), 0, _INK @ (1, high_score)), cv2.FILLED)
    return rgb


def plant_cluster(rgb, x, y):
    return cv2.circle(rgb, (x, y), 40, (12, 8, 14), cv2.FILLED)


class SpotScreener:
    """A dark spot is a nucleus. A large one is high-grade with a low score, and a larger one
    low-grade with a high score, so that neither score stands for the other or for the flag."""

    bundle = SimpleNamespace(identity="spots-000000000000", manifest=SimpleNamespace(site=None))

    def __init__(self, screening=FIXED):
        self.screening = screening

    def analyse(self, rgb, um_per_px, thorough=False, allowance=None):
        height, width = rgb.shape[:2]
        green = cv2.resize(cv2.extractChannel(rgb, 1), None, fx=0.5, fy=0.5)
        step_um, white = 2 * um_per_px, np.percentile(green[::8, ::8], 98)

        def rejected(reason, ground=Ground.UNUSABLE):
            return Field(width, height, um_per_px, np.full((1, 1), ground, np.uint8), 0, reason)

        if white < 40:
            return rejected(Rejection.TOO_DARK)
        stained = (green < 0.88 * white).astype(np.uint8)
        if not stained.any():
            return rejected(Rejection.BLANK, Ground.GLASS)
        if cv2.absdiff(green[1:], green[:-1]).max() / step_um < 0.09 * white:
            return rejected(Rejection.BLURRED)

        spots = list(_spots(rgb, green, white, step_um))
        candidates = [spot for spot in spots if spot.score >= _CANDIDATE] if thorough else []
        for spot in candidates[:allowance]:
            spot.score += 0.01  # so that a test can tell which had the second reading
        groups = self._groups(spots, um_per_px)
        grouped = {index for group in groups if group.flagged for index in group.cells}
        squares = [max(round(side * um_per_px / 20), 1) for side in (width, height)]
        ground = cv2.resize(255 * stained, squares, interpolation=cv2.INTER_AREA) > 20
        return Field(
            *(width, height, um_per_px, ground.astype(np.uint8), 0.8),
            cells=tuple(self._cell(s, n in grouped, um_per_px) for n, s in enumerate(spots)),
            groups=groups,
            clusters=_clusters(green, white, step_um),
            second_readings=len(candidates[:allowance]),
            unread=len(candidates) - len(candidates[:allowance]),
        )

    def _cell(self, spot, is_grouped, um_per_px):
        is_high = is_grouped or spot.high >= self.screening.high_grade_threshold
        flagged = bool(is_high or spot.score >= self.screening.flag_threshold)
        label = "HSIL" if is_high else "LSIL" if flagged else "NILM"
        outline = spot.at + _RING * np.sqrt(spot.area / np.pi) / um_per_px
        scores = (min(spot.score, 1.0), spot.high)
        return Cell(*spot.at.tolist(), spot.area, label, *scores, flagged, outline)

    def _groups(self, spots, um_per_px):
        planted, groups = [n for n, spot in enumerate(spots) if spot.is_planted], []
        while planted:
            first = spots[planted[0]].at
            near = [n for n in planted if np.hypot(*(spots[n].at - first)) * um_per_px < 26]
            planted = [n for n in planted if n not in near]
            if len(near) >= 4:
                x, y = np.mean([spots[n].at for n in near], axis=0).tolist()
                score = min(sum(spots[n].high for n in near), 0.999)
                cells = tuple(sorted(near, key=lambda n: -spots[n].high))
                flagged = score >= self.screening.group_threshold
                groups.append(Group(x, y, 1500.0, score, flagged, cells))
        return tuple(sorted(groups, key=lambda group: -group.score))


def _spots(rgb, green, white, step_um):
    window = np.ones((round(19 / step_um) | 1,) * 2, np.uint8)
    around = cv2.morphologyEx(green, cv2.MORPH_CLOSE, window)
    dark = cv2.compare(green, cv2.convertScaleAbs(around, alpha=0.5), cv2.CMP_LT)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (round(5.5 / step_um) | 1,) * 2)
    spots = cv2.morphologyEx(dark, cv2.MORPH_OPEN, disc)
    depth_um = cv2.distanceTransform(spots, cv2.DIST_L2, 5) * step_um
    _, _, stats, centres = cv2.connectedComponentsWithStats(spots)
    for (left, top, across, down, pixels), centre in zip(stats[1:], centres[1:], strict=True):
        if not (left and top and left + across < green.shape[1] and top + down < len(green)):
            continue
        area, (x, y) = float(pixels * step_um**2), np.rint(2 * centre).astype(int)
        colour = rgb[y - 1 : y + 2, x - 1 : x + 2].mean(axis=(0, 1)) * 243 / white
        is_planted = colour[1] < 9 and min(colour[::2]) > 55
        is_round = depth_um[y // 2, x // 2] > 5.6 and pixels > 0.72 * across * down
        if is_planted:
            score, high = ((colour[::2] - _INK[0]) / _INK[1]).clip(0.001, 0.999).tolist()
        elif is_round and area > 115:
            score, high = (0.9, 0.1) if area > 170 else (0.45, 0.7)
        else:
            score, high = min(area / 5000, 0.03), min(area / 50_000, 0.003)
        at = 2 * centre + 0.5
        yield SimpleNamespace(at=at, area=area, score=score, high=high, is_planted=is_planted)


def _clusters(green, white, step_um):
    black = cv2.morphologyEx(
        (green < 0.07 * white).view(np.uint8), cv2.MORPH_OPEN, np.ones((15, 15))
    )
    _, _, stats, centres = cv2.connectedComponentsWithStats(black)
    areas = stats[:, cv2.CC_STAT_AREA] * step_um**2
    return tuple(
        Cluster(*(2 * at).tolist(), area) for at, area in zip(centres, areas, strict=True)
    )[1:]
