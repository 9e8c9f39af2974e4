"""Synthetic slides of one row, with something planted on them, and the frames that show them."""

from functools import cache

import cv2

from edge_app.capture.source import Frame, Origin
from edge_app.capture.synthetic import SyntheticSlide
from tests.spots import SHIPPED, plant, plant_cluster, plant_group

UM_PER_PX = 0.62
WIDTH, HEIGHT, STEP = 640, 480, 160
STOPS = range(17)
"""Where the stage can stand. A view is four stops wide."""
PLANTED_AT = range(9, 12)
"""The stops from which all of what was planted is in view."""
_X = 2000


def _meeting(criteria, is_high):
    """Just enough cells for the last of the shipped criteria, and for no other if they can."""
    count, score = criteria[-1].count, min(criteria[-1].score + 0.04, 0.995)

    def paint(rgb):
        for n in range(count):
            plant(rgb, _X - 100 + 70 * (n % 4), 200 + 70 * (n // 4), score, score * is_high)

    return paint


PLANTED = {
    "nothing": lambda rgb: None,
    "high grade": _meeting(SHIPPED.slide_rule.high_grade, is_high=True),
    "low grade": _meeting(SHIPPED.slide_rule.review, is_high=False),
    "group": lambda rgb: plant_group(rgb, _X, 240, 0.25),
    "thick group": lambda rgb: plant_cluster(rgb, _X, 240),
}


@cache
def strip(seed, planted="nothing"):
    rgb = SyntheticSlide(seed, 6.0, 420.0).crop(3000, 4500, WIDTH + STEP * STOPS[-1], HEIGHT)
    PLANTED[planted](rgb)
    return rgb


def seen(ground, stop, blurred=False):
    rgb = ground[:, round(STEP * stop) :][:, :WIDTH].copy()
    return cv2.GaussianBlur(rgb, (0, 0), 7) if blurred else rgb


def frames(ground, stops=STOPS, origin=Origin.VIDEO, blurred=()):
    """`blurred` are the stops that are out of focus."""
    return [Frame(seen(ground, n, n in blurred), origin, f"{n}.png", synthetic=True) for n in stops]


def photos(ground, stops=STOPS[::2], blurred=()):
    return frames(ground, stops, Origin.PHOTO, blurred)
