"""The live view's lag, and what it costs the loop: python -m benchmarks.live_view

The real loop and model sweep a synthetic slide at the reference camera's size. Frames are cut from
a picture in memory, so that no simulator hides the cost. The camera's own delay and the Wi-Fi's are
not in the lag.
"""

import multiprocessing
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from json import load
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from playwright.sync_api import sync_playwright

from calibration.profile import Profile
from edge_app import Screener
from edge_app.capture.profiles import save_profile
from edge_app.capture.simulator import FRAMES_PER_S, REFERENCE_VIEW_PX
from edge_app.capture.source import Frame, Origin
from edge_app.capture.synthetic import SyntheticSlide
from edge_app.console.web import serving
from tests.clinic import Clinic
from tests.device import wait_until

WIDTH, HEIGHT = REFERENCE_VIEW_PX
PERIOD_S = 0.125  # as in live.js
BITS, BLOCK_PX = 16, 96
ROUNDS = 5
# Notes how old each picture is when it appears, from the time that is drawn into it.
WATCH = f"""() => {{
  const pen = new OffscreenCanvas(1000, 100).getContext("2d", {{ willReadFrequently: true }});
  window.seen = [];
  frame.onload = () => {{
    const [now, side] = [Date.now(), ({BLOCK_PX} * frame.naturalWidth) / {WIDTH}];
    pen.drawImage(frame, 0, 0);
    let stamp = 0;
    for (let bit = 0; bit < {BITS}; bit++) {{
      const block = pen.getImageData(bit * side, 0, side, side).data;
      stamp |= (block.reduce((sum, value) => sum + value) / block.length > 160) << bit;
    }}
    seen.push([now, (now - stamp) % 2 ** {BITS}]);
  }};
}}"""


class Stage:
    """Sweeps four rows, 150 pixels a frame: in real time, or as fast as the loop takes them."""

    def __init__(self) -> None:
        self._picture = SyntheticSlide(diameter_mm=8.0).crop(1500, 3500, 10_000, 5200)
        row = [(x, 0) for x in range(0, 10_000 - WIDTH, 150)]
        self._path: list[tuple[int, int]] = []
        for top in range(0, 3601, 1200):
            self._path += [(x, top) for x, _ in row]
            self._path += [(row[-1][0], min(top + y, 3600)) for y in range(150, 1200, 150)]
            row.reverse()
        self.ahead: list[tuple[int, int]] = []
        self.live = False
        self._due = 0.0

    def begin(self, live: bool) -> None:
        self.live, self.ahead = live, (self._path + self._path[::-1] if live else self._path[:])

    def read(self, timeout_s: float) -> Frame | None:
        if not self.ahead:
            time.sleep(timeout_s)
            return None
        if self.live:
            time.sleep(max(self._due - time.time(), 0))
            self._due = time.time() + 1 / FRAMES_PER_S
        left, top = self.ahead.pop()
        rgb = self._picture[top : top + HEIGHT, left : left + WIDTH].copy()
        if not self.live:
            return Frame(rgb, Origin.VIDEO, synthetic=True)
        bits = int(time.time() * 1000) >> np.arange(BITS) & 1
        rgb[:BLOCK_PX, : BITS * BLOCK_PX] = np.repeat(255 * bits, BLOCK_PX)[:, None]
        return Frame(rgb, Origin.CAMERA, synthetic=True)

    def close(self) -> None:
        """Nothing is held open."""


def poll(port: int, token: str) -> None:
    """Asks as a phone does, without a browser's own work on these cores."""
    connection, gallery = HTTPConnection("127.0.0.1", port), ""
    while True:
        due = time.monotonic() + PERIOD_S
        path = f"/live?wanted=frame+stick+sweep&gallery={gallery}"
        connection.request("GET", path, headers={"Cookie": f"papscreen={token}"})
        gallery = load(connection.getresponse())["gallery"]
        time.sleep(max(due - time.monotonic(), 0))


@contextmanager
def slide_on(clinic: Clinic) -> Iterator[None]:
    clinic.controls.do(lambda device: device.start("K-1", again=True))
    yield
    clinic.controls.do(lambda device: device.finish())


def sweep_s(clinic: Clinic, stage: Stage) -> tuple[float, float]:
    """Wall and processor time."""
    with slide_on(clinic):
        wall, processor = time.perf_counter(), time.process_time()
        stage.begin(live=False)
        wait_until(lambda: not stage.ahead)
        return time.perf_counter() - wall, time.process_time() - processor


def measure_cost(clinic: Clinic, stage: Stage, port: int) -> None:
    alone, watched = [], []
    for _ in range(ROUNDS):
        alone.append(sweep_s(clinic, stage))
        phone = multiprocessing.get_context("fork").Process(
            target=poll, args=(port, clinic.pin.sign_in(clinic.pin.value)), daemon=True
        )
        phone.start()
        watched.append(sweep_s(clinic, stage))
        phone.kill()
    medians = np.median(alone, axis=0), np.median(watched, axis=0)
    for name, before, after in zip(("wall", "processor"), *medians, strict=True):
        print(f"{name} time: {before:.2f} s, watched {after:.2f} s ({after / before - 1:+.1%})")


def measure_lag(clinic: Clinic, stage: Stage, port: int) -> None:
    with sync_playwright() as playwright, slide_on(clinic):
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 360, "height": 700})
        page.goto(f"http://127.0.0.1:{port}")
        page.keyboard.type(f"{clinic.pin.value}\n")
        page.locator("#hint .banner").wait_for()
        stage.begin(live=True)
        page.wait_for_timeout(1000)
        page.evaluate(WATCH)
        page.wait_for_timeout(10_000)
        shown_at, age = np.array(page.evaluate("seen")).T
        stage.ahead = stage.ahead[:1]
    print(f"pictures a second: {1000 / np.diff(shown_at).mean():.1f}")
    for name, ages in (("appears", age), ("is replaced", age[:-1] + np.diff(shown_at))):
        usual, high = np.percentile(ages, [50, 95])
        print(f"a picture's age when it {name}: median {usual:.0f} ms, 95% under {high:.0f} ms")


def main() -> None:
    with TemporaryDirectory() as scratch:
        clinic, stage = Clinic(Path(scratch)), Stage()
        save_profile(clinic.store.folder, Profile(um_per_px=0.62))
        stage.live, stage.ahead = True, [(0, 0)]  # a first picture wakes the device
        with (
            serving(clinic.controls, clinic.pin, 0) as port,
            clinic.running(lambda *_: stage, Screener.load),
        ):
            measure_cost(clinic, stage, port)
            measure_lag(clinic, stage, port)


if __name__ == "__main__":
    main()
