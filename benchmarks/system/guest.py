"""Runs in the VM beside the service: lists the slides that are whole, and then stores more."""

import time
from pathlib import Path

from edge_app.slide.result import SlideResult
from edge_app.store import slides
from edge_app.store.database import Store

store = Store(Path("/var/lib/papscreen"))
store.check()
for slide in slides.select(store, ""):
    slides.read_result(store.slide_folder(slide.uuid), slide)
    print("whole", slide.uuid)
print("checked")
result = SlideResult.from_bytes(Path("/result.bin").read_bytes())
while "store_slides" in Path("/proc/cmdline").read_text():
    with store.transaction():  # so that the service never finds the slide open
        slide = slides.begin(store, "K-1", site="", preparation="liquid", bundle="", calibration="")
        slides.finish(store, slide.uuid, result)
    print("finished", slide.uuid)
    time.sleep(3)
