"""The second tab: the worklist, and each slide's own page."""

from flask import Blueprint, abort, redirect, request
from flask.typing import ResponseReturnValue

from edge_app.cases import worklist
from edge_app.cases.follow_up import TO_TELL_HER, Step
from edge_app.console.web.responses import controls, refused, show
from edge_app.store import codes, reviews, slides

pages = Blueprint("slides", __name__, url_prefix="/slides")

_LAST_PAGE = 100_000


@pages.get("")
def listing() -> str:
    view, search = request.args.get("view", "open"), request.args.get("code", "").strip()
    page = request.args.get("page", 0, type=int)
    if view not in worklist.VIEWS or not 0 <= page < _LAST_PAGE:
        abort(404)
    entries = worklist.page(controls().store, view, search, page)
    return show(
        "slides",
        view=view,
        search=search,
        page=page,
        entries=entries,
        more=len(entries) == worklist.PAGE,
        counts=worklist.counts(controls().store),
    )


@pages.get("/<uuid>")
def detail(uuid: str, **refusal: str) -> str:
    store, entry = controls().store, entry_of(uuid)
    scans = (worklist.entry(store, scan.uuid) for scan in slides.with_code(store, entry.slide.code))
    return show(
        "slide",
        entry=entry,
        can_tell=entry.step in TO_TELL_HER,
        reviews=reviews.of_slide(store, uuid),
        others=[scan for scan in scans if scan and scan.slide.uuid != uuid],
        corrections=worklist.corrections(store, uuid),
        form=request.form,
        **refusal,
    )


@pages.get("/<uuid>/slip")
def slip(uuid: str) -> str:
    return show("slip", entry=entry_of(uuid))


@pages.post("/<uuid>/informed")
def mark_informed(uuid: str) -> ResponseReturnValue:
    told = request.form.get("step", type=Step) or abort(400)
    informed = "undo" not in request.form
    if not worklist.set_informed(controls().store, entry_of(uuid).slide, told, informed):
        return detail(uuid, refusal="STEP_CHANGED"), 409
    return redirect(f"/slides/{uuid}", 303)


@pages.post("/<uuid>/code")
def correct_code(uuid: str) -> ResponseReturnValue:
    store, slide, name = controls().store, entry_of(uuid).slide, request.form["by"].strip()[:80]
    try:
        code = codes.checked(store, request.form["code"], controls().settings.code_pattern)
    except codes.CodeError as error:
        return detail(uuid, **refused(error)), 409
    if not name:
        return detail(uuid, refusal="NO_NAME"), 409
    if "again" not in request.form and any(s.uuid != uuid for s in slides.with_code(store, code)):
        return detail(uuid, refusal="CODE_IN_USE"), 409
    if code != slide.code:
        worklist.correct_code(store, slide, code, name)
    return redirect(f"/slides/{uuid}", 303)


def entry_of(uuid: str) -> worklist.Entry:
    return worklist.entry(controls().store, uuid) or abort(404)
