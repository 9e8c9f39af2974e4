"""The live view. It only reads the loop's last snapshot, so the loop never waits for a phone."""

import cv2
import numpy as np
from flask import Blueprint, request

from calibration.arrays import Floats, Pixels
from edge_app.console.controls import Status, StickState, StickStatus
from edge_app.console.web.responses import controls, show
from edge_app.pages.rendering import data_url
from edge_app.slide.coverage import COLOURS
from edge_app.slide.squares import Square
from edge_app.stick.visit import last_visit
from edge_app.store import slides
from edge_app.sweep.progress import Progress

pages = Blueprint("live", __name__)

_WIDTH_PX = 676  # a third of the reference camera, and about a phone's width in its own pixels
_GALLERY_CELLS = 9
_PLAIN_BGR, _FLAGGED_BGR = (40, 170, 0), (30, 20, 220)
_TO_SWEEP_AGAIN = np.array(COLOURS[Square.UNUSABLE], np.uint8)


@pages.get("/live")
def snapshot() -> dict[str, object]:
    """The parts of a page that change, by element id. The gallery is sent only when it has."""
    status, wanted = controls().status, request.args.get("wanted", "").split()
    progress = status.progress if status.slide and "sweep" in wanted else None
    parts, gallery = {}, ""
    if "stick" in wanted:
        parts["stick"] = _stick_part(status)
    if "frame" in wanted and status.frame is not None:
        marks = progress.marks if progress else np.empty((0, 3))
        parts["frame"] = data_url(marked_jpeg(status.frame, marks))
    if progress:
        parts |= _sweep_parts(progress)
        cells = progress.gallery[:_GALLERY_CELLS]
        gallery = str(hash(tuple((cell.id, cell.score) for cell in cells)))
        if gallery != request.args.get("gallery"):
            parts["gallery"] = _part("gallery", cells=cells)
    return {"state": state_of(status), "gallery": gallery, "parts": parts}


def state_of(status: Status) -> str:
    """Changes whenever the screening tab must be drawn anew."""
    slide = status.slide or status.finished
    return f"{status.state} {slide and (slide.uuid, slide.code_revision)}"


def marked_jpeg(frame: Pixels, marks: Floats) -> bytes:
    """Nuclei get a ring and flagged ones a square: the shape tells as much as the colour."""
    scale = _WIDTH_PX / frame.shape[1]
    bgr = cv2.cvtColor(cv2.resize(frame, None, fx=scale, fy=scale), cv2.COLOR_RGB2BGR)
    for x, y, flagged in np.rint(marks * (scale, scale, 1)).astype(int).tolist():
        if flagged:
            cv2.rectangle(bgr, (x - 14, y - 14), (x + 14, y + 14), _FLAGGED_BGR, 3)
        else:
            cv2.circle(bgr, (x, y), 8, _PLAIN_BGR, 2)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 75])[1].tobytes()


def map_png(ground: Pixels) -> bytes:
    """Ground to sweep again is striped, for eyes that cannot tell red from green."""
    rows, columns = np.nonzero(cv2.inRange(ground, _TO_SWEEP_AGAIN, _TO_SWEEP_AGAIN))
    stripes = (rows + columns) % 8 < 2
    bgr = cv2.cvtColor(ground, cv2.COLOR_RGB2BGR)
    bgr[rows[stripes], columns[stripes]] = 255
    return cv2.imencode(".png", bgr)[1].tobytes()


def _sweep_parts(progress: Progress) -> dict[str, str]:
    return {
        "hint": _part("hint", progress=progress),
        "meters": _part("meters", progress=progress),
        "map": data_url(map_png(progress.map), "png"),
    }


def _stick_part(status: Status) -> str:
    """A stick that lacks the last slide or correction is about to be written again."""
    store, stick = controls().store, status.stick
    not_copied = slides.count_not_copied(store)
    if not_copied and stick.state is StickState.SAFE_TO_REMOVE:
        stick = StickStatus(StickState.EXPORTING)
    waiting = 0 if status.slide else not_copied
    return _part("stick", stick=stick, visit=last_visit(store), not_copied=waiting)


def _part(name: str, **values: object) -> str:
    return show("live", part=name, **values).strip()
