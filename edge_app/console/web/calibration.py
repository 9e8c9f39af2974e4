"""Guided calibration: name the objective, show an empty view, show the micrometer."""

from pathlib import Path

from flask import Blueprint, redirect, request
from flask.typing import ResponseReturnValue

from edge_app.capture.opening import SIMULATED
from edge_app.capture.profiles import objective_name, objectives, profile_for
from edge_app.console.web.responses import controls, refused, show
from edge_app.errors import InputError

pages = Blueprint("calibration", __name__, url_prefix="/setup/calibration")


@pages.get("")
def begin() -> str:
    return _step("objective", controls().status.objective or "10x")


@pages.post("/use")
def use_objective() -> ResponseReturnValue:
    objective = _objective()
    controls().do(lambda device: device.use_objective(objective))
    return redirect("/setup/calibration", 303)


@pages.post("/objective")
def name_objective() -> str:
    return _step("light", _objective())


@pages.post("/light")
def take_light() -> ResponseReturnValue:
    objective = _objective()
    try:
        warnings = controls().do(lambda device: device.calibrate_light(objective))
    except InputError as error:
        return _step("light", objective, **refused(error, "NO_EMPTY_VIEW")), 409
    return _step("scale", objective, warnings=warnings)


@pages.post("/scale")
def take_scale() -> ResponseReturnValue:
    objective, typed = _objective(), request.form.get("um_per_px")
    try:
        given = None if typed is None else float(typed.replace(",", "."))
    except ValueError:
        return _step("scale", objective, refusal="NOT_A_NUMBER"), 409
    try:
        controls().do(lambda device: device.calibrate_scale(objective, given))
    except InputError as error:
        return _step("scale", objective, **refused(error, "NO_SCALE")), 409
    return _step("done", objective)


def _objective() -> str:
    return objective_name(request.form["objective"])


def _step(step: str, objective: str, **values: object) -> str:
    folder, source = controls().store.folder, controls().settings.source
    try:
        profile = profile_for(folder, source)
    except InputError:  # a damaged calibration is mended by making it anew
        profile = None
    known = {
        "profile": profile,
        "objectives": objectives(folder),
        "warnings": (),
        "is_simulated": source == SIMULATED,
        "takes_photos": Path(source).is_dir(),
    }
    return show("calibration", step=step, objective=objective, **known | values)
