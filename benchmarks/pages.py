"""Times every page, on a device with few slides and on one with many: python -m benchmarks.pages

The slides are made up, and none is closed: the worklist is at its longest.
"""

import shutil
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from uuid import uuid4

from playwright.sync_api import Browser, Page, sync_playwright

from edge_app.cases import worklist
from edge_app.console.controls import State, Status
from edge_app.console.web import serving
from edge_app.stick.review_page import index_files
from edge_app.store import reviews, slides
from edge_app.store.slides import SlideRecord
from tests.clinic import CLEAR, Clinic, review_of
from tests.slides import slide_result

SIZES = {100: 100, 10_000: 5000}  # slides on the device: views of the slide that is opened
FETCH = """async (path) => {
  const start = performance.now(), response = await fetch(path);
  await response.arrayBuffer();
  if (!response.ok) throw Error(path);
  return performance.now() - start;
}"""
LOADED = "performance.getEntriesByType('navigation')[0].loadEventStart"
KEY_PRESS = """() => {
  const start = performance.now();
  const press = { key: "1", code: "Digit1", bubbles: true };
  document.body.dispatchEvent(new KeyboardEvent("keydown", press));
  document.body.offsetHeight;
  return performance.now() - start;
}"""


def fill(clinic: Clinic, count: int) -> SlideRecord:
    """Returns the one slide that has its pictures."""
    whole = clinic.screen("K-0", fields=slide_result().fields * (SIZES[count] // 2))
    clinic.visit(clinic.settings.sticks)
    with clinic.store.transaction():
        for seq in range(2, count + 1):
            outcome = "review" if seq % 5 == 0 else CLEAR
            changes = {"seq": seq, "uuid": str(uuid4()), "code": f"K-{seq}", "outcome": outcome}
            slide = SlideRecord(**dict(whole) | changes)
            slides.adopt(clinic.store, slide)
            if seq % 3 == 0:
                reviews.add(clinic.store, slide, review_of(slide, "LSIL"))
    clinic.controls.status = Status(State.READY, finished=whole)
    return whole


def usual(measure: Callable[[], float], times: int = 5) -> float:
    return median(measure() for _ in range(times))


def opened(page: Page, url: str) -> float:
    page.goto(url)
    return float(page.evaluate(LOADED))


def time_pages(browser: Browser, clinic: Clinic, count: int) -> dict[str, float]:
    slide = fill(clinic, count)
    start = time.perf_counter()
    worklist.refresh(clinic.store)
    found = {"list built, if no page was ever opened": 1000 * (time.perf_counter() - start)}
    own = f"/slides/{slide.uuid}"
    paths = ["/", "/slides", "/slides?view=all&page=1", "/slides?view=all&code=K-77", own]
    paths += [f"{own}/slip", "/review/", f"/review{own}/report.html", f"/review{own}/gallery.js"]
    paths += [f"/setup{name}" for name in ("", "/calibration", "/sticks", "/model", "/checks")]
    with serving(clinic.controls, clinic.pin, 0) as port:
        page = browser.new_page(base_url=f"http://127.0.0.1:{port}")
        page.goto("/")
        page.keyboard.type(f"{clinic.pin.value}\n")
        page.get_by_role("link", name="Set-up").click()
        page.wait_for_url("/setup")
        for path in paths:
            found[path.replace(slide.uuid, "UUID")] = usual(partial(page.evaluate, FETCH, path))
        found["/slides, loaded in Chromium"] = usual(lambda: opened(page, "/slides"))

    index = clinic.settings.sticks / "papscreen/index.html"
    entries = (worklist.entry(clinic.store, s.uuid) for s in slides.select(clinic.store, ""))
    page_files = index_files([(entry.case.scans[0], entry) for entry in entries], "en", [], [])
    index.write_bytes(page_files[index.name])
    found["a stick's index, loaded"] = usual(lambda: opened(page, index.as_uri()), times=3)
    page.keyboard.type("R2\n")
    found["a key press there"] = usual(lambda: page.evaluate(KEY_PRESS))
    page.close()
    return found


def main() -> None:
    with TemporaryDirectory() as scratch, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        columns = [time_pages(browser, Clinic(Path(scratch, str(n))), n) for n in SIZES]
    print(f"{'median ms, by slides on the device':42}" + "".join(f"{n:8,}" for n in SIZES))
    for name in columns[0]:
        print(f"{name:42}" + "".join(f"{column[name]:8.0f}" for column in columns))


if __name__ == "__main__":
    main()
