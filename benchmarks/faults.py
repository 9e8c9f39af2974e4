"""Kills the device many times, and fills its disk: python -m benchmarks.faults [KILLS]

The full disk is a small tmpfs, which needs root. A failed check ends the run.
"""

import subprocess
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import pytest

from edge_app.console.controls import State
from edge_app.errors import InputError
from edge_app.store import slides
from tests.device import Device, sweep_frames
from tests.kills import assert_nothing_lost, kill_once


def kills(folder, count=1000):
    random, finished, steps = Random(1), set(), Counter()
    for attempt in range(count):
        step, told = kill_once(folder, attempt, random)
        steps[step] += 1
        finished |= told
        assert_nothing_lost(folder, finished)
    print(f"{count} kills, during {dict(steps)}: none of {len(finished)} finished slides lost")


def full_disk(folder):
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=20m", "none", folder], check=True)
    try:
        device = Device(folder, reserve_mb=5)
        earlier = device.screen("K-1")
        device.loop.start("K-2")
        with suppress(OSError):
            (folder / "ballast").write_bytes(bytes(30_000_000))
        device.show(sweep_frames(1))
        with pytest.raises(InputError, match="finish again"):
            device.loop.finish()
        (folder / "ballast").write_bytes(bytes(14_000_000))
        for slide in (earlier, device.loop.finish()):
            assert slides.read_result(device.store.slide_folder(slide.uuid), slide).gallery
        device.wait(5)
        assert device.status.state is State.DISK_FULL
        print("a disk that filled during a slide: both slides are whole, and no new one starts")
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


if __name__ == "__main__":
    for trial in (full_disk, lambda folder: kills(folder, *map(int, sys.argv[1:]))):
        with TemporaryDirectory() as scratch:
            trial(Path(scratch))
