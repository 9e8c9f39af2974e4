"""After a sweep: leads the operator back to the top findings, and takes a close-up of each.

It only looks at the frames that pass while no slide is open, so it can disturb no count.
"""

import math
import time
from collections.abc import Iterator
from dataclasses import astuple
from functools import lru_cache
from pathlib import Path

import numpy as np
from flask import Blueprint, abort, redirect
from flask.typing import ResponseReturnValue

from calibration.arrays import Floats, Pixels
from edge_app.capture.simulator import Microscope
from edge_app.console.controls import RefusedError, Why
from edge_app.console.web.live import marked_jpeg
from edge_app.console.web.responses import controls, refused, show
from edge_app.errors import InputError
from edge_app.messages import _
from edge_app.pages.rendering import data_url
from edge_app.reports.findings import Spot, for_close_ups
from edge_app.scan.focus_series import close_up
from edge_app.scan.guidance import Guide
from edge_app.scan.recording import LANDMARKS, read_landmarks
from edge_app.store import scans, slides
from edge_app.store.slides import SlideRecord

pages = Blueprint("close_ups", __name__, url_prefix="/close-ups/<uuid>")

SERIES_S = 4.0
_FRAME_GAP_S = 0.08
_CENTRED_UM = 50.0  # a 40× objective shows about 230 µm from top to bottom


@pages.get("")
def listing(uuid: str) -> str:
    slide, folder = _slide(uuid)
    spots = _findings(folder, slide)[0] if (folder / LANDMARKS).exists() else {}
    taken = scans.close_ups(folder)
    return show("close_ups", slide=slide, spots=spots.values(), taken=taken)


@pages.get("/<int(signed=True):number>")
def guidance(uuid: str, number: int, **refusal: str) -> str:
    slide, folder = _slide(uuid)
    spot = _findings(folder, slide)[0].get(number) or abort(404)
    return show("close_up", slide=slide, spot=spot, seconds=SERIES_S, **refusal)


@pages.get("/<int(signed=True):number>/way")
def way(uuid: str, number: int) -> dict[str, object]:
    slide, folder = _slide(uuid)
    spots, um_per_px, guide = _findings(folder, slide)
    place, status = (spots.get(number) or abort(404)).place, controls().status
    if status.slide or status.frame is None or place is None:
        return {"state": "busy" if status.slide else "lost"}
    fix, frame = guide.locate(status.frame), status.frame
    way_um = fix.way_um(*astuple(place)) if fix else None
    if microscope := _simulator():
        microscope.follow(way_um)
    picture = data_url(marked_jpeg(frame, np.empty((0, 3))))
    if way_um is None:
        return {"state": "elsewhere" if fix else "lost", "frame": picture}
    return {"frame": picture, **_arrow(way_um, np.multiply(frame.shape[1::-1], um_per_px))}


@pages.post("/<int(signed=True):number>")
def photograph(uuid: str, number: int) -> ResponseReturnValue:
    slide, folder = _slide(uuid)
    spots, um_per_px, _guide = _findings(folder, slide)
    finding = (spots.get(number) or abort(404)).finding or abort(404)
    if microscope := _simulator():
        microscope.turn_knob()
    try:
        scans.add_close_up(folder, number, close_up(_series(), finding.jpeg, um_per_px))
    except InputError as error:
        return guidance(uuid, number, **refused(error)), 409
    except OSError:
        return guidance(uuid, number, **refused(InputError(_("the disk is full")))), 409
    finally:
        if microscope:
            microscope.change_back()
    controls().do(lambda loop: loop.visit_stick())
    return redirect(f"/close-ups/{uuid}", 303)


def _arrow(way_um: Floats, view_um: Floats) -> dict[str, object]:
    distance_um = float(np.hypot(*way_um))
    return {
        "state": "centred" if distance_um <= _CENTRED_UM else "moving",
        "distance_mm": distance_um / 1000,
        "degrees": math.degrees(math.atan2(way_um[1], way_um[0])),
        "at": (0.5 + way_um / view_um).tolist(),
    }


def _series() -> Iterator[Pixels]:
    last, end = None, time.monotonic() + SERIES_S
    while time.monotonic() < end:
        status = controls().status
        if status.slide:
            raise RefusedError(Why.SLIDE_OPEN)
        if status.frame is not None and status.frame is not last:
            yield (last := status.frame)
        time.sleep(_FRAME_GAP_S)


def _simulator() -> Microscope | None:
    return controls().do(lambda loop: loop.simulator())


def _slide(uuid: str) -> tuple[SlideRecord, Path]:
    slide = slides.find(controls().store, uuid)
    if slide is None or slide.outcome is None:
        abort(404)
    return slide, controls().store.slide_folder(slide.uuid)


@lru_cache(maxsize=1)
def _findings(folder: Path, slide: SlideRecord) -> tuple[dict[int, Spot], float, Guide]:
    result = slides.read_result(folder, slide)
    if not (result.layout and (landmarks := read_landmarks(folder))):
        raise InputError(_("this slide's ground is no longer stored"))
    spots = {spot.id: spot for spot in for_close_ups(result)}
    return spots, result.um_per_px, Guide(result.layout, landmarks)
