"""The Checks page: what the device can tell by itself, the guided test, and the fault report."""

from io import BytesIO

from flask import Blueprint, abort, redirect, request, send_file
from flask.typing import ResponseReturnValue

from edge_app.console import fault_report
from edge_app.console.doctor import Check, examine
from edge_app.console.guided import INSTRUCTIONS, TITLES, Answer, GuidedTest, Part, findings
from edge_app.console.web.responses import controls, show

pages = Blueprint("checks", __name__, url_prefix="/setup/checks")


@pages.get("")
def summary() -> str:
    GuidedTest(controls()).end()
    return show("checks", checks=_checks(), findings=findings(controls().store), titles=TITLES)


@pages.post("")
def begin() -> ResponseReturnValue:
    GuidedTest(controls()).begin()
    return redirect("/setup/checks/test", 303)


@pages.get("/test")
def step() -> str:
    test = GuidedTest(controls())
    parts = test.parts
    part = request.args.get("part", parts[0], type=Part)
    if part not in parts:
        abort(404)
    test.show(part)
    before = parts[: parts.index(part)]
    return show(
        "guided_test",
        part=part,
        number=len(before) + 1,
        total=len(parts),
        titles=TITLES,
        instruction=INSTRUCTIONS[part],
        last=next((c for c in findings(controls().store) if c.topic in before[-1:]), None),
    )


@pages.post("/test")
def answer() -> ResponseReturnValue:
    test = GuidedTest(controls())
    part, given = request.form.get("part", type=Part), request.form.get("answer", type=Answer)
    if part is None or part not in test.parts or given is None:
        abort(400)
    test.answer(part, given)
    left = test.parts[test.parts.index(part) + 1 :]
    return redirect(f"/setup/checks/test?part={left[0]}" if left else "/setup/checks", 303)


@pages.get("/report")
def report() -> ResponseReturnValue:
    content = fault_report.fault_report(controls().store, controls().settings, _checks())
    response = send_file(BytesIO(content), as_attachment=True, download_name=fault_report.NAME)
    response.cache_control.no_store = True
    return response


def _checks() -> list[Check]:
    return examine(controls().store, controls().settings, controls().status)
