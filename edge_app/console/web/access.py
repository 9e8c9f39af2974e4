"""Nothing but the sign-in page and its styles is served before the PIN is given."""

from flask import Blueprint, Response, abort, g, redirect, request
from flask.typing import ResponseReturnValue

from edge_app.console.web.responses import pin, show, to_tab

pages = Blueprint("access", __name__)

_SESSION = "papscreen"
_OPEN_TO_ALL = {"static", "access.sign_in", "access.new_pin", "access.choose_language"}
_HEADERS = {
    # Reports carry their own styles. No script runs unless it is one of our files.
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline';"
        " base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@pages.before_app_request
def guard() -> ResponseReturnValue | None:
    own_origin = f"http://{request.host}"  # refuses a host that is not in TRUSTED_HOSTS
    # A browser names the site that sent a form, and a script cannot change that.
    if request.method == "POST" and request.origin != own_origin:
        abort(403)
    g.signed_in = pin().admits(request.cookies.get(_SESSION, ""))
    if g.signed_in or request.endpoint in _OPEN_TO_ALL:
        return None
    return _sign_in_page(), 200 if request.path == "/" else 401


@pages.after_app_request
def harden(response: Response) -> Response:
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")  # a lost phone keeps no result
    return response


@pages.post("/sign-in")
def sign_in() -> ResponseReturnValue:
    token = pin().sign_in(request.form["pin"])
    if token is None:
        return _sign_in_page(wrong=True), 429 if pin().wait_s else 401
    response = redirect("/", 303)
    response.set_cookie(_SESSION, token, httponly=True, samesite="Strict")
    return response


@pages.post("/sign-out")
def sign_out() -> ResponseReturnValue:
    pin().sign_out(request.cookies[_SESSION])
    return redirect("/", 303)


@pages.post("/new-pin")
def new_pin() -> ResponseReturnValue:
    made = pin().reset()
    return _sign_in_page(made), 200 if made else 403


@pages.post("/language")
def choose_language() -> ResponseReturnValue:
    response = to_tab()
    response.set_cookie("language", request.form["language"][:2], max_age=365 * 86400)
    return response


def _sign_in_page(new_pin: str | None = None, wrong: bool = False) -> str:
    return show(
        "sign_in",
        signed_in=False,
        new_pin=new_pin,
        wrong=wrong,
        wait_s=pin().wait_s,
        may_reset=pin().may_reset,
    )
