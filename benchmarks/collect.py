"""Times `papscreen-lab collect` on 10 and 100 sticks: python -m benchmarks.collect

Each stick holds five small made-up slides of a device of its own, with 30 labelled cells each, and
every ten devices are a site. The time to import the program is given apart.
"""

import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.clinic import CLEAR, Clinic
from tests.slides import slide_result

SLIDES = 5


def make_stick(folder: Path, number: int) -> Path:
    clinic = Clinic(folder / f"device-{number}", site=f"Site {number // 10}")
    for index, outcome in enumerate(["review"] + [CLEAR] * (SLIDES - 1)):
        cells = {cell.id: cell.label for cell in slide_result(outcome).gallery}
        clinic.review(clinic.screen(f"K-{number}-{index}", outcome), on_glass=True, cells=cells)
    clinic.visit(stick := folder / f"stick-{number}")
    return stick


def collect_s(sticks: list[Path], out: Path) -> tuple[float, float]:
    """Wall and processor time."""
    command = [Path(sys.executable).with_name("papscreen-lab"), "collect", *sticks, "--out", out]
    start, used = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used


def main() -> None:
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        Clinic(folder).visit(folder / "empty")
        sticks = [make_stick(folder, number) for number in range(100)]
        wall_0, processor_0 = collect_s([folder / "empty"], folder / "none")
        print(f"an empty stick: {wall_0:.1f} s")
        for count in (10, 100):
            out = folder / f"collection-{count}"
            wall, processor = collect_s(sticks[:count], out)
            each = [1000 * s / count for s in (wall - wall_0, processor - processor_0)]
            print(f"{count} sticks: {wall:.1f} s; {each[0]:.0f} ms a stick, {each[1]:.0f} of work")
            print(f"  then one of them again: {collect_s(sticks[:1], out)[0]:.1f} s")
        peak_mb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000
        print(f"peak memory: {peak_mb:.0f} MB")


if __name__ == "__main__":
    main()
