"""Times each command as a whole process: python -m benchmarks.commands DATA"""

import os
import resource
import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import cv2
from PIL import Image

from benchmarks.speed import mosaic
from edge_app.capture.images import find_images, read_image
from tests.clinic import Clinic

MEMORY_CAP = 10**9


def run(name, *words, repeats=1, capped=False):
    """Prints the time, the peak memory and, for a refusal, its message."""
    command = [Path(sys.executable).with_name(words[0]), *map(str, words[1:])]

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))

    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, **pipes, preexec_fn=cap if capped else None) as process:
            said, peak_kb = "", 0
            while process.poll() is None:
                peak_kb = max(peak_kb, _peak_kb(process.pid))
                time.sleep(0.005)
            if process.returncode:
                said = f"exit {process.returncode}: {process.stderr.read().strip()[-100:]}"
        times.append(time.perf_counter() - start)
    print(f"{name:44}{median(times):7.2f} s{peak_kb / 1000:6.0f} MB  {said}", flush=True)


def _peak_kb(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next((int(line.split()[1]) for line in lines if line.startswith("VmHWM")), 0)


def screening(data):
    paths = find_images(data / "cric/images")
    screen = ["papscreen", "screen", "--out", "out", "--um-per-px"]
    run("screen, 1 field", *screen, 0.25, paths[0], repeats=5)
    run(f"screen, {len(paths)} fields", *screen, 0.25, *paths, repeats=3)
    run(f"screen, {5 * len(paths)} fields", *screen, 0.25, *paths * 5)
    large = mosaic([read_image(path) for path in paths[:49]], 8600, 6900, 0.25)
    cv2.imwrite("large.jpg", large[..., ::-1])
    run("screen, 59 megapixels, under 1 GB", *screen, 0.25, "large.jpg", capped=True)
    Image.new("1", (20_000, 20_000)).save("huge.png")
    run("screen, 400 megapixels, under 1 GB", *screen, 0.25, "huge.png", capped=True)
    bundle = shutil.copytree(Path(__file__).parents[1] / "edge_app/bundles/screening", "bundle")
    os.truncate(Path(bundle, "cnn.tflite"), 3 * 10**9)
    words = [*screen, 0.25, paths[0], "--bundle", bundle]
    run("screen, a bundle of 3 GB, under 1 GB", *words, capped=True)
    cells = find_images(data / "sipakmed")
    classify = ["papscreen", "classify", "--bundle", "screening", "--um-per-px", 0.17]
    run("classify, 1 cell", *classify, cells[0], repeats=3)
    run("classify, 1,000 cells", *classify, *cells[:1000])
    run("demo", "papscreen", "demo")


def device():
    for count in (2, 100):
        clinic = Clinic(Path(f"clinic{count}"))
        for number in range(count):
            clinic.screen(f"K-{number}")
        own, new = ("--data-dir", clinic.store.folder), ("--data-dir", f"new{count}")
        run(f"export, {count} slides", "papscreen", "export", f"stick{count}", *own)
        run(f"backup, {count} slides", "papscreen", "backup", f"backup{count}", *own)
        run(f"restore, {count} slides", "papscreen", "restore", f"backup{count}", *new)
    for words in (["calibrate", "--um-per-px", 0.62], ["doctor", "--source", "simulated"]):
        run(words[0], "papscreen", *words, *own)
    for command in ("card", "labels", "sticks"):
        run(command, "papscreen", command, *own)
    run("sign, a new key", "papscreen-lab", "sign", "--key", "key")
    run("sign", "papscreen-lab", "sign", "screening", "--key=key", "--site=A", "--out=update.zip")


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    with TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for program in ("papscreen", "papscreen-lab"):
            run(f"{program} --help", program, "--help", repeats=5)
        screening(folder)
        device()
