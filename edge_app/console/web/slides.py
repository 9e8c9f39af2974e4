"""The second tab: the worklist, and each woman's case."""

from collections.abc import Callable
from datetime import date

from flask import Blueprint, abort, redirect, request
from flask.typing import ResponseReturnValue

from edge_app.cases import actions, worklist
from edge_app.cases.case import VISITS
from edge_app.cases.next_step import untreated_lesion
from edge_app.cases.scan import Scan
from edge_app.cases.steps import TO_TELL_HER
from edge_app.console.web.responses import controls, refused, show
from edge_app.errors import InputError
from edge_app.messages import _
from edge_app.store import codes, slides, sticks
from edge_app.store.history import Histology, Hpv, Kind

pages = Blueprint("slides", __name__, url_prefix="/slides")

_LAST_PAGE = 100_000
_CAN_BE_UNDONE = (Kind.INFORMED, *VISITS)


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
        awaits_sticks=sticks.any_in_doubt(controls().store),
    )


@pages.get("/<key>")
def detail(key: str, **refusal: str) -> str:
    entry = entry_of(key)
    return show(
        "case",
        key=key,
        entry=entry,
        shown=actions.fingerprint(entry.next),
        lesion=untreated_lesion(entry.case),
        can_tell=entry.step in TO_TELL_HER,
        visits=actions.possible_visits(entry.case, entry.step),
        ask_whose=bool(actions.entries_in_doubt(entry.case)),
        can_be_undone=_CAN_BE_UNDONE,
        just_corrected="corrected" in request.args,
        awaits_sticks=sticks.any_in_doubt(controls().store),
        form=request.form,
        sent=request.path.rpartition("/")[2],
        **refusal,
    )


@pages.get("/<key>/slip")
def slip(key: str) -> str:
    entry, site = entry_of(key), controls().settings.site
    return show("slip", entry=entry, lesion=untreated_lesion(entry.case), site=site)


@pages.post("/<key>/informed")
def mark_informed(key: str) -> ResponseReturnValue:
    return _change(key, lambda code: actions.inform(controls().store, code, request.form["step"]))


@pages.post("/<key>/visit")
def add_visit(key: str) -> ResponseReturnValue:
    def add(code: str) -> None:
        form = request.form
        kind, day = form.get("kind", type=Kind), form.get("day", type=date.fromisoformat)
        if not (kind and day):
            raise InputError(_("Choose what happened, and on which day."))
        histology = form.get("histology", type=Histology)
        actions.add_visit(controls().store, code, form["step"], kind, day, histology)

    return _change(key, add)


@pages.post("/<key>/details")
def set_details(key: str) -> ResponseReturnValue:
    def change(code: str) -> None:
        form, store = request.form, controls().store
        age, hpv = actions.checked_age(form["age"]), form.get("hpv", type=Hpv)
        months = controls().settings.follow_up_months
        for kind, value in ((Kind.AGE, str(age or "")), (Kind.HPV, hpv or "")):
            if value != (shown := form.get(f"shown_{kind}", "")):
                actions.replace_detail(store, code, kind, shown, value, months)

    return _change(key, change)


@pages.post("/<key>/undo")
def undo(key: str) -> ResponseReturnValue:
    events = entry_of(key).case.events(*_CAN_BE_UNDONE)
    for event in (event for event in events if event.id == request.form["event"]):
        actions.undo(controls().store, event)
    return redirect(f"/slides/{key}", 303)


@pages.post("/<key>/code")
def correct_code(key: str) -> ResponseReturnValue:
    store, slide, name = controls().store, scan_of(key)[0].slide, request.form["by"].strip()[:80]
    try:
        code = codes.checked(store, request.form["code"], controls().settings.code_pattern)
    except codes.CodeError as error:
        return detail(key, **refused(error)), 409
    if not name:
        return detail(key, refusal="NO_NAME"), 409
    if "again" not in request.form and any(s.uuid != key for s in slides.with_code(store, code)):
        return detail(key, refusal="CODE_IN_USE"), 409
    if code != slide.code:
        whose = request.form.get("whose", actions.Whose.UNKNOWN, type=actions.Whose)
        actions.correct_code(store, slide, code, name, whose)
    return redirect(f"/slides/{key}?corrected", 303)


def entry_of(key: str) -> worklist.Entry:
    return worklist.entry(controls().store, key) or abort(404)


def scan_of(uuid: str) -> tuple[Scan, worklist.Entry]:
    try:
        return worklist.scan_and_entry(controls().store, uuid)
    except LookupError:
        abort(404)


def _change(key: str, action: Callable[[str], None]) -> ResponseReturnValue:
    """Runs an action on the case's code."""
    store = controls().store
    try:
        with store.transaction():
            action(entry_of(key).case.code)
    except InputError as error:
        return detail(key, **refused(error)), 409
    return redirect(f"/slides/{key}" if worklist.entry(store, key) else "/slides", 303)
