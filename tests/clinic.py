"""A clinic's device with made-up slides, for tests of the page, reviews and the lab's commands."""

from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from threading import Event, Thread

from edge_app.capture.opening import open_source
from edge_app.cases import actions, worklist
from edge_app.console.controls import Controls
from edge_app.console.pin import Pin
from edge_app.service.loop import Loop
from edge_app.service.optics import Optics
from edge_app.service.stick_watch import StickWatch
from edge_app.settings import Settings
from edge_app.slide.result import SlideResult
from edge_app.stick.exchange import enrol, exchange
from edge_app.stick.layout import ROOT
from edge_app.store import clock, slides
from edge_app.store.database import Store
from edge_app.store.files import sha256
from edge_app.store.history import Kind
from edge_app.store.identity import identity
from edge_app.store.reviews import Review
from tests.device import wait_until
from tests.slides import SpotScreener, slide_result

CLEAR = "no_suspicious_cells"
AWKWARD_CODES = ("<b>", "=1+1", "../x", "A:1", "Ñandú 7", "</script><img src=x>", "'\"%_")
AWKWARD_IN_EVERY_WAY = "=</script><img src=x><b>'\"%_ ../A:Ñ"
NOON = datetime(2026, 3, 4, 12, tzinfo=UTC)


def review_of(slide, finding="NILM", minutes=0, after=(), **more):
    """The same for the same arguments. It replaces the reviews that it comes `after`."""
    values = {"reviewer": "R1", "reviewed_at": NOON + timedelta(minutes=minutes)}
    values |= {"replaces": {review.name: review.finding for review in after}} | more
    values.setdefault("id", f"r{sha256(repr((slide.uuid, finding, values)).encode())[:15]}")
    return Review(slide=slide.uuid, result_sha256=slide.result_sha256, finding=finding, **values)


class Clinic:
    def __init__(self, folder, **settings):
        self.store = Store(folder / "device")
        self.device = identity(self.store).device
        usual = {"site": "Hill Clinic", "code_pattern": ".+", "sticks": folder / "media"}
        self.settings = Settings(**usual | {"reserve_mb": 0} | settings)
        self.controls, self.pin = Controls(self.store, self.settings), Pin(self.store)

    def screen(self, code, outcome="review", calibrated=False, **changes):
        """The pictures are drawn, but the slide passes for a real one unless `synthetic` is set."""
        result = SlideResult(**dict(slide_result(outcome)) | {"synthetic": False} | changes)
        slide = slides.begin(
            self.store,
            code,
            site=self.settings.site,
            preparation="liquid",
            bundle=result.bundle,
            calibration="10x",
            site_reviewed_slides=100 * calibrated,
        )
        return slides.finish(self.store, slide.uuid, result)

    def review(self, slide, finding="NILM", **more):
        actions.file_review(self.store, slide, review := review_of(slide, finding, **more))
        return review

    def record(self, slide):
        return slides.find(self.store, slide.uuid)

    def inform(self, slide):
        entry = self.entry(slide)
        actions.inform(self.store, entry.case.code, actions.fingerprint(entry.next))

    def follow_up(self, slide, kind, histology=None, day=None):
        entry = self.entry(slide)
        shown, day = actions.fingerprint(entry.next), day or clock.now().date()
        actions.add_visit(self.store, entry.case.code, shown, Kind(kind), day, histology)

    def type_in(self, slide, kind, value, months=12):
        case = self.entry(slide).case
        old = str(getattr(case, kind) or "")
        actions.replace_detail(self.store, case.code, Kind(kind), old, value, months)

    def correct(self, slide, code, whose="unknown"):
        actions.correct_code(self.store, self.record(slide), code, "T1", actions.Whose(whose))

    def entry(self, slide):
        return worklist.entry(self.store, slide.uuid)

    def visit(self, stick):
        """Plugs in an enrolled stick. Returns the problems."""
        enrol(self.store, stick / ROOT)
        return exchange(self.store, self.settings, stick / ROOT)

    @contextmanager
    def running(self, open_camera=open_source, load_screener=lambda _: SpotScreener()):
        """The real loop, on a thread of its own."""
        stop = Event()
        sticks = StickWatch(self.store, self.settings, stop)
        optics = Optics(self.store.folder, self.settings.source, open_camera)

        def turn():
            with closing(Loop(self.controls, optics, sticks, load_screener)) as loop:
                while not stop.is_set():
                    loop.step()

        threads = [Thread(target=turn), Thread(target=sticks.run)]
        for thread in threads:
            thread.start()
        try:
            wait_until(lambda: self.controls.status.state != "starting")
            yield
        finally:
            stop.set()
            for thread in threads:
                thread.join()
