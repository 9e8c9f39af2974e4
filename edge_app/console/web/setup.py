"""The third tab: sticks, the model, the clock and shutting down."""

from datetime import datetime

from flask import Blueprint, abort, redirect, request
from flask.typing import ResponseReturnValue

from edge_app.console import system
from edge_app.console.web.responses import controls, language, refused, show, to_tab
from edge_app.errors import InputError
from edge_app.reports.labels import label_sheet
from edge_app.stick.updates import Models
from edge_app.stick.visit import last_visit
from edge_app.store import clock, sticks
from edge_app.store.identity import identity

pages = Blueprint("setup", __name__, url_prefix="/setup")

_PLAUSIBLE_YEARS = range(2025, 2100)  # a phone with a flat battery may have lost its own date


@pages.get("")
def menu() -> str:
    return show(
        "setup",
        status=controls().status,
        clock_trusted=clock.is_trusted(controls().store),
        now=clock.now(),
        device=identity(controls().store).device,
        site=controls().settings.site,
    )


@pages.get("/sticks")
def list_sticks(**refusal: str) -> str:
    store = controls().store
    return show("sticks", sticks=sticks.all_sticks(store), visit=last_visit(store), **refusal)


@pages.post("/sticks")
def enrol_stick() -> ResponseReturnValue:
    try:
        controls().enrol_stick()
    except InputError as error:
        return list_sticks(**refused(error)), 409
    return redirect("/setup/sticks", 303)


@pages.post("/sticks/<int(max=1000000):number>/revoke")
def revoke_stick(number: int) -> ResponseReturnValue:
    sticks.revoke(controls().store, number)
    return redirect("/setup/sticks", 303)


@pages.get("/model")
def model() -> str:
    return show("model", models=Models(controls().store))


@pages.post("/model")
def roll_back() -> ResponseReturnValue:
    Models(controls().store).roll_back()
    return redirect("/setup/model", 303)


@pages.post("/clock")
def set_clock() -> ResponseReturnValue:
    moment = request.form.get("now", type=datetime.fromisoformat)
    if moment is None or moment.tzinfo is None or moment.year not in _PLAUSIBLE_YEARS:
        abort(400)
    system.set_clock(controls().store, moment)
    return to_tab()


@pages.post("/labels")
def labels() -> str:
    return label_sheet(controls().store, language())


@pages.post("/shut-down")
def shut_down() -> str:
    system.power_off()
    return show("off", signed_in=False)
