"""Starts the loop and the threads around it, and stops them cleanly."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from threading import Event, Thread

from edge_app.console import scanner
from edge_app.console.controls import Controls
from edge_app.console.panel import Panel
from edge_app.console.pin import Pin
from edge_app.console.web import serving
from edge_app.service.loop import Loop
from edge_app.service.notify import notify
from edge_app.service.optics import Optics
from edge_app.service.scan_keeper import ScanKeeper
from edge_app.service.stick_watch import StickWatch
from edge_app.settings import Settings
from edge_app.store.database import Store, StoreError
from edge_app.sweep.speed import ANALYSIS_THREADS


def run(
    store: Store, settings: Settings, stop: Event, announce: Callable[[Controls, int, str], None]
) -> None:
    """Until `stop`. An open slide stays open. `announce` also gets the page's port and PIN."""
    with store.exclusive(), ExitStack() as stack:
        store.check()
        controls, pin = Controls(store, settings), Pin(store)
        port = stack.enter_context(serving(controls, pin, settings.port))
        sticks = StickWatch(store, settings, stop)
        optics = Optics(store.folder, settings.source)
        loop = Loop(controls, optics, sticks, analysis_threads=ANALYSIS_THREADS)
        stack.enter_context(closing(loop))
        panel = Panel(controls, pin.allow_reset)
        jobs: list[Callable[[], None]] = [sticks.run, partial(panel.run, stop)]
        jobs.append(ScanKeeper(controls, stop, sticks.visit_again).run)
        if settings.scanners:
            jobs.append(partial(scanner.listen, settings.scanners, panel.scanned, stop))
        threads = stack.enter_context(_started(jobs, stop))
        loop.step()  # refuses a source that does not exist
        announce(controls, port, pin.value)
        notify("READY=1")
        _turn(loop, controls, threads, stop)
        notify("STOPPING=1")


def _turn(loop: Loop, controls: Controls, threads: list[Thread], stop: Event) -> None:
    told, fed_at = None, 0.0
    while not stop.is_set():
        loop.step()
        state = (controls.status.state, controls.status.detail)
        if state != told or time.monotonic() - fed_at >= 1:
            if not (all(thread.is_alive() for thread in threads) or stop.is_set()):
                raise RuntimeError("a thread of the service has died")
            notify(f"WATCHDOG=1\nSTATUS={': '.join(filter(None, state))}")
            fed_at = time.monotonic()
        if state != told:
            told = state
            with suppress(StoreError):  # a full disk is no reason to stop
                controls.store.put("service", state)  # for `papscreen doctor`


@contextmanager
def _started(jobs: list[Callable[[], None]], stop: Event) -> Iterator[list[Thread]]:
    threads = [Thread(target=job, daemon=True) for job in jobs]
    for thread in threads:
        thread.start()
    try:
        yield threads
    finally:
        stop.set()
        for thread in threads:
            thread.join(timeout=5)
