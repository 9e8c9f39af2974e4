"""The operator's page. Each module is one tab; all wording is in `edge_app/pages/templates`."""

import logging
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from threading import Thread

import waitress
from flask import Flask
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException

from edge_app.cases import worklist
from edge_app.console.controls import Controls
from edge_app.console.pin import Pin
from edge_app.console.web import (
    access,
    calibration,
    checks,
    close_ups,
    live,
    programme,
    review,
    screening,
    setup,
    slides,
)
from edge_app.console.web.responses import refused, show
from edge_app.errors import InputError
from edge_app.messages import _
from edge_app.pages.rendering import STATIC
from edge_app.settings import Settings
from edge_app.store.database import StoreError

MAX_REQUEST_BYTES = 500_000  # the largest request holds the reviews of one page of slides
_LOOPBACK = "127.0.0.1"
_IP_FREEBIND = 15  # from linux/in.h: binds the hotspot's address before the hotspot is up


def create_app(controls: Controls, pin: Pin) -> Flask:
    app = Flask(__name__, static_folder=STATIC)
    app.extensions.update(controls=controls, pin=pin)
    app.config.update(
        MAX_CONTENT_LENGTH=MAX_REQUEST_BYTES,
        # Under any other name, a foreign site is pointing its own at this device.
        TRUSTED_HOSTS=["localhost", *addresses(controls.settings)],
    )
    tabs = (access, screening, live, slides, programme, review, close_ups)
    for tab in (*tabs, setup, calibration, checks):
        app.register_blueprint(tab.pages)
    app.register_error_handler(HTTPException, _http_problem)
    app.register_error_handler(InputError, _input_problem)
    return app


@contextmanager
def serving(controls: Controls, pin: Pin, port: int) -> Iterator[int]:
    """Serves on loopback and the hotspot, from threads of its own. Yields the port."""
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a gallery loads all at once
    with ExitStack() as stack:
        listeners = []
        for address in addresses(controls.settings):
            listeners.append(stack.enter_context(_bind(address, port)))
            port = listeners[0].getsockname()[1]
        channels: dict[int, object] = {}
        server = waitress.create_server(
            create_app(controls, pin),
            map=channels,
            sockets=listeners,
            max_request_body_size=MAX_REQUEST_BYTES,
            max_request_header_size=16_384,
            channel_timeout=30,
            ident="papscreen",
        )

        def serve() -> None:
            # On a device that ran for years with no page open, the first visit would wait for this.
            with suppress(StoreError):
                worklist.refresh(controls.store)
            server.run()

        thread = Thread(target=serve, name="page", daemon=True)
        thread.start()
        try:
            yield port
        finally:
            # The server's loop ends when it has no channel left, and only it may close them.
            server.task_dispatcher.shutdown(timeout=1)
            waitress.trigger.trigger(channels).pull_trigger(
                lambda: waitress.wasyncore.close_all(channels)
            )
            thread.join(2)


def addresses(settings: Settings) -> list[str]:
    hotspot = settings.hotspot_address
    named = hotspot and not hotspot.is_unspecified  # 0.0.0.0 would be every network
    return list(dict.fromkeys([_LOOPBACK, str(hotspot) if named else _LOOPBACK]))


def _bind(address: str, port: int) -> socket.socket:
    listener = socket.socket()
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    if address != _LOOPBACK:
        listener.setsockopt(socket.IPPROTO_IP, _IP_FREEBIND, 1)
    try:
        listener.bind((address, port))
    except OSError as error:
        listener.close()
        raise InputError(
            _(
                "the page cannot listen on %(address)s:%(port)s (%(cause)s); choose another --port",
                address=address,
                port=port,
                cause=error.strerror,
            )
        ) from error
    return listener


def _http_problem(error: HTTPException) -> ResponseReturnValue:
    return show("problem", code=error.code), error.code or 500


def _input_problem(error: InputError) -> ResponseReturnValue:
    return show("problem", code=409, **refused(error)), 409
