"""Sweeps real fields, and counts: python -m benchmarks.counting DATA

Each count is held against that of the same ground as one picture. A flagged cell of that picture
is lost if the sweep counted no cell there, and unflagged if it scored under the threshold.
"""

import sys
from pathlib import Path

import numpy as np

from edge_app import Screener
from edge_app.capture.simulator import Hand, Microscope, Picture
from edge_app.capture.source import frames_of
from edge_app.slide.cell_count import UNCOUNTED
from edge_app.slide.result import Preparation
from edge_app.sweep.sweep import Sweep
from edge_app.tracking.alignment import transform
from tests.real import cric_fields, mosaic

UM_PER_PX, VIEW_PX = 0.62, (800, 600)
HANDS = [Hand(0.3), Hand(0.6), Hand(0.9), Hand(0.3, passes=2), Hand(0.6, passes=3)]


def sightings(microscope, result):
    """Where on the ground each counted cell was seen, and whether it was flagged there."""
    places, flags = [], []
    for field in result.fields:
        if not field.accepted:
            continue
        cells = field.cells[field.cells["id"] != UNCOUNTED]
        placement = microscope.placement(int(field.source.split()[-1]) - 1)
        places.append(transform(np.column_stack([cells["x"], cells["y"]]), placement))
        flags.append(cells["flagged"])
    return np.vstack(places), np.concatenate(flags)


def main(data):
    screener, fields = Screener.load(), cric_fields(Path(data))
    for first in (0, 5):
        ground = mosaic(fields[first::11], 4, 4)
        cells = screener.analyse(ground, UM_PER_PX, thorough=True).cells
        flagged = np.array([(cell.x, cell.y) for cell in cells if cell.flagged])
        print(f"as one picture: {len(cells)} cells, {len(flagged)} flagged")
        for hand in HANDS:
            microscope = Microscope(Picture(ground, UM_PER_PX), VIEW_PX, hand)
            sweep = Sweep(screener, microscope.profile(), Preparation.LIQUID)
            for frame in frames_of(microscope):
                sweep.feed(frame)
            result = sweep.finish()
            places, flags = sightings(microscope, result)
            near = np.linalg.norm(flagged[:, None] - places, axis=2) * UM_PER_PX < 8
            found, kept = near.any(axis=1), (near & flags).any(axis=1)
            print(
                f"  overlap {hand.overlap:.0%}, passes {hand.passes}: "
                f"{result.squamous_cells / len(cells) - 1:+.1%} cells, "
                f"{result.flagged_cells} flagged; "
                f"{(~found).sum()} lost, {(found & ~kept).sum()} unflagged; "
                f"{result.area_mm2:.2f} mm², {len(result.fields)} views, "
                f"{sum(one.label == 'unexamined' for one in result.findings)} unexamined patches",
                flush=True,
            )


if __name__ == "__main__":
    main(sys.argv[1])
