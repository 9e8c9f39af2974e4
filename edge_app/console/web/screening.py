"""The first tab: start a slide, watch the sweep, finish."""

from flask import Blueprint, redirect, request
from flask.typing import ResponseReturnValue

from edge_app.cases import worklist
from edge_app.cases.case import load
from edge_app.console.controls import RefusedError, Why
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
        news=next(iter(request.args), ""),
        sent=request.path,
        form=request.form,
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
    """A second tap, or one on a page that was left open, shows that slide's outcome."""
    uuid = request.form["slide"]
    controls().do(lambda device: device.finish(uuid))
    last = controls().status.finished
    return redirect("/" if last and last.uuid == uuid else f"/slides/{uuid}", 303)


@pages.post("/correct")
def correct_code() -> ResponseReturnValue:
    uuid, typed, again = request.form["slide"], request.form["code"], "again" in request.form
    if not (name := request.form["by"].strip()[:80]):
        return screen(refusal="NO_NAME"), 409
    try:
        controls().do(lambda device: device.correct_code(uuid, typed, name, again))
    except InputError as error:
        is_used = isinstance(error, RefusedError) and error.why is Why.REPEATED_CODE
        return screen(**{"refusal": "CODE_IN_USE"} if is_used else refused(error)), 409
    return redirect("/", 303)


@pages.post("/cancel")
def cancel() -> ResponseReturnValue:
    uuid = request.form["slide"]
    try:
        kept = controls().do(lambda device: device.cancel(uuid))
    except InputError as error:
        return screen(**refused(error)), 409
    return redirect("/?kept" if kept else "/?cancelled", 303)


def _question(typed: str, preparation: str | None) -> str:
    store = controls().store
    code = codes.checked(store, typed, controls().settings.code_pattern)
    earlier = [worklist.entry_for(load(store, code))]
    return show("repeated", code=code, preparation=preparation, earlier=filter(None, earlier))
