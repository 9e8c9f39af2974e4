"""The first tab: start a slide, watch the sweep, finish."""

from flask import Blueprint, redirect, request
from flask.typing import ResponseReturnValue

from edge_app.cases import worklist
from edge_app.cases.case import load
from edge_app.console.controls import Operations, RefusedError, Why
from edge_app.console.web.live import state_of
from edge_app.console.web.responses import controls, refused, show
from edge_app.errors import InputError
from edge_app.slide.coverage import COLOURS
from edge_app.slide.result import Preparation
from edge_app.store import clock, codes

pages = Blueprint("screening", __name__)


@pages.get("/")
def screen(**refusal: str) -> str:
    status = controls().status
    last = worklist.entry(controls().store, status.finished.uuid) if status.finished else None
    usual = status.finished.preparation if status.finished else controls().settings.preparation
    return show(
        "screening",
        status=status,
        state=state_of(status),
        last=last,
        clock_trusted=clock.is_trusted(controls().store),
        code=request.form.get("code", ""),
        preparation=request.form.get("preparation", usual),
        colours={square.name: rgb for square, rgb in COLOURS.items()},
        **refusal,
    )


@pages.post("/start")
def start() -> ResponseReturnValue:
    typed, again = request.form["code"], "again" in request.form
    preparation = request.form.get("preparation", type=Preparation)
    try:
        controls().do(lambda device: device.start(typed, preparation, again))
    except InputError as error:
        if isinstance(error, RefusedError) and error.why is Why.REPEATED_CODE:
            return _question(typed, preparation), 409
        return screen(**refused(error)), 409
    return redirect("/", 303)


@pages.post("/finish")
def finish() -> ResponseReturnValue:
    shown, loop = request.form["slide"], controls()

    def finish_if_still_open(device: Operations) -> None:
        """A page that was left open must not finish the next woman's slide."""
        slide = loop.status.slide
        if slide is None or slide.uuid != shown:
            raise RefusedError(Why.NO_SLIDE)
        device.finish()

    loop.do(finish_if_still_open)
    return redirect("/", 303)


def _question(typed: str, preparation: str | None) -> str:
    store = controls().store
    code = codes.checked(store, typed, controls().settings.code_pattern)
    earlier = [worklist.entry_for(load(store, code))]
    return show("repeated", code=code, preparation=preparation, earlier=filter(None, earlier))
