"""Kills a working device at a random moment, and checks what it leaves behind."""

import multiprocessing
import time
from contextlib import suppress
from itertools import count
from threading import Event

from edge_app import Screener
from edge_app.scan.tiles import SCAN, has_scan
from edge_app.service.scan_keeper import ScanKeeper
from edge_app.stick import layout as stick
from edge_app.stick.updates import Models
from edge_app.store import files, scans, slides
from edge_app.store.database import Store
from tests.device import Device, sweep_frames
from tests.updates import TRUSTED, update

SITE = "Hill Clinic"
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload([__name__])


def work(folder, news, first):
    """Screens, stitches, exports and takes updates, and tells of each step, until it is killed."""
    device = Device(folder, site=SITE, trusted_keys=TRUSTED)
    if device.status.slide:
        device.loop.finish()
    root = device.plug_in()
    for number in count(first):
        news.send(("screening", None))
        device.loop.start(f"K-{number}")
        device.show(sweep_frames()[:10])
        news.send(("scan", device.loop.finish().uuid))
        ScanKeeper(device.controls, Event(), lambda: None).tend()
        news.send(("export", None))
        device.sticks.poll()
        stick.write_receipt(root, stick.read_stick(root)[:-1])
        files.write_whole(root / "updates/model.zip", update(number))
        news.send(("model update", None))
        Models(device.store).take(root, TRUSTED, SITE)


def kill_once(folder, attempt, random):
    """Returns the step that was cut short, and the slides that were reported as finished."""
    ours, theirs = _CONTEXT.Pipe(duplex=False)
    device = _CONTEXT.Process(target=work, args=(folder, theirs, 10 * attempt + 1))
    device.start()
    theirs.close()
    told = [ours.recv() for _ in range(random.randint(1, 4))]
    time.sleep(random.uniform(0, 0.15))
    assert device.is_alive()
    device.kill()
    device.join()
    with suppress(EOFError):
        while True:
            told.append(ours.recv())
    return told[-1][0], {uuid for _, uuid in told if uuid}


def assert_nothing_lost(folder, finished):
    store, root = Store(folder / "data"), folder / "media/sda1" / stick.ROOT
    store.check()
    stored = slides.select(store, "WHERE outcome IS NOT NULL")
    assert finished <= {slide.uuid for slide in stored}
    assert all(slide.outcome != "no_suspicious_cells" for slide in stored)
    for slide in stored[-5:]:
        assert slides.read_result(store.slide_folder(slide.uuid), slide).outcome == slide.outcome
    for slide in stored[-5:]:
        own = store.slide_folder(slide.uuid)
        if slide.uuid in finished and not slide.acknowledged:
            assert files.is_whole(own / SCAN) if has_scan(own) else scans.is_waiting(own)
    exported = stick.read_stick(root)
    assert all(files.is_whole(stick.slide_folder(root, slide.uuid)) for slide in exported[-5:])
    assert {s.uuid for s in stored if s.acknowledged} <= {s.uuid for s in exported}
    assert files.is_whole(root) or not files.listed(root)
    Screener.load(Models(store).current)
    store.close()
