"""Draws an archive of synthetic scanner files with its table, to rehearse a validation on.

python -m benchmarks.simulated_archive OUT [ABNORMAL] [NORMAL]

The slides are marked as synthetic, and show nothing of accuracy.
"""

import sys
from pathlib import Path

import tifffile
from tqdm import tqdm

from edge_app.capture.scanners import SYNTHETIC
from edge_app.capture.synthetic import SyntheticSlide


def write_slide(path, slide):
    rgb = slide.crop(0, 0, *slide.size_px)
    described = {"PhysicalSizeX": slide.um_per_px, "Description": SYNTHETIC}
    tifffile.imwrite(path, rgb, tile=(256, 256), compression="jpeg", ome=True, metadata=described)


def main(out, abnormal="20", normal="30"):
    findings = ["HSIL"] * int(abnormal) + ["NILM"] * int(normal)
    (archive := Path(out, "Rehearsal")).mkdir(parents=True, exist_ok=True)
    for seed, finding in enumerate(tqdm(findings, unit="slide", disable=None)):
        share = 0 if finding == "NILM" else 0.002 * (1 + seed % 5)
        write_slide(archive / f"S{seed:02}.ome.tif", SyntheticSlide(seed, 3.35, 600, share))
    rows = (f"S{seed:02},{finding}\n" for seed, finding in enumerate(findings))
    Path(out, "diagnoses.csv").write_text("".join(["slide,finding\n", *rows]), "utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
