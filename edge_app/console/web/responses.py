"""What every tab needs in order to answer a request."""

from typing import cast

from flask import current_app, g, redirect, request
from werkzeug import Response

from edge_app.console.controls import Controls, RefusedError, Why
from edge_app.console.pin import Pin
from edge_app.errors import InputError
from edge_app.pages.rendering import LANGUAGES, render
from edge_app.store.codes import CodeError

TABS = ("slides", "setup")


def controls() -> Controls:
    return cast(Controls, current_app.extensions["controls"])


def pin() -> Pin:
    return cast(Pin, current_app.extensions["pin"])


def language() -> str:
    """This browser's choice, or else the device's."""
    chosen = request.cookies.get("language", "")
    return chosen if chosen in LANGUAGES else controls().settings.language


def show(name: str, **values: object) -> str:
    first = request.path.split("/")[1]
    frame = {
        "tab": first if first in TABS else "",
        "languages": LANGUAGES,
        "signed_in": g.get("signed_in", False),
        "refusal": None,
        "detail": "",
    }
    return render(f"console/{name}.html", language(), **frame | values)


def to_tab() -> Response:
    """Back to the tab that the form names."""
    tab = request.form.get("tab")
    return redirect(f"/{tab if tab in TABS else ''}", 303)


def refused(error: InputError, otherwise: str = "OTHER") -> dict[str, str]:
    """The values with which a page says why the device refused: a key of `words.refusals`."""
    if isinstance(error, RefusedError):
        return {"refusal": error.why.name}
    if isinstance(error, CodeError):
        return {"refusal": Why.BAD_CODE.name}
    return {"refusal": otherwise, "detail": str(error)}
