"""What goes to a person, and what that costs: python -m benchmarks.floors DATA

Thick groups are made by laying the densest part of a high-grade field three deep. Blurred fields
are real ones under a Gaussian blur. Neither kind was photographed as such.
"""

import csv
import sys
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from edge_app import Screener
from edge_app.capture.images import find_images, read_image
from edge_app.field import HIGH_GRADE
from edge_app.slide.result import Reason
from edge_app.vision.clusters import dense_clusters
from edge_app.vision.working import UM_PER_PX, prepare
from tests.real import blurred, cric_fields, raised_group, thick_group
from tests.slides import photo, screened


def partial_fields(folder):
    """Where no crop shows the field, it is bare glass."""
    points = defaultdict(list)
    for row in csv.DictReader((folder / "classifications.csv").open()):
        if row["bethesda_system"] in HIGH_GRADE:
            points[row["image_filename"]].append((int(row["nucleus_x"]), int(row["nucleus_y"])))
    for name, marked in points.items():
        if len(marked) >= 3:
            rgba = np.asarray(Image.open(folder / "images" / name).convert("RGBA"))
            shown = rgba[..., 3] > 0
            white = np.maximum(np.percentile(rgba[shown][:, :3], 99, axis=0), 200)
            rgb = np.where(shown[..., None], 240 * (rgba[..., :3] / white).clip(0, 1), 240)
            yield prepare(rgb.astype(np.uint8), 0.25).image, np.array(marked) * 0.25 / UM_PER_PX


def share(name, found):
    found = list(found)
    print(f"  {name}: {sum(map(bool, found))} of {len(found)}", flush=True)


def main(data):
    screener, cric = Screener.load(), cric_fields(data)
    lbc = {
        kind: [prepare(read_image(p), 0.47).image for p in find_images(data / "lbc" / kind)]
        for kind in ("NL", "LSIL", "HSIL", "SCC")
    }
    normal = {"CRIC, all negative": [f.rgb for f in cric if f.is_normal], "LBC, normal": lbc["NL"]}
    abnormal = [f.rgb for f in cric if not f.is_normal] + lbc["LSIL"] + lbc["HSIL"] + lbc["SCC"]
    abnormal, lesions = abnormal[::4], [f for f in cric if len(f.high_grade) >= 3]

    def clusters(rgb):
        return dense_clusters(prepare(rgb, UM_PER_PX))

    print("Pictures with a thick group")
    whole = [(f.rgb, f.high_grade) for f in lesions]
    share("CRIC's high-grade groups, three deep", (clusters(thick_group(*f)) for f in whole))
    partial = partial_fields(data / "cric_partial")
    share("the same from partial fields", (clusters(thick_group(*f)) for f in partial))
    for name, fields in normal.items():
        share(name, map(clusters, fields))
    by_slide = defaultdict(list)
    for path, rgb in zip(find_images(data / "lbc/NL"), lbc["NL"], strict=True):
        by_slide[path.name.split("_")[0]] += clusters(rgb)
    share("LBC, normal, all the fields of a slide", by_slide.values())

    def is_open(*pictures):
        result = screened([photo(rgb) for rgb in pictures], UM_PER_PX, screener=screener)
        return any(finding.label == "unexamined" for finding in result.findings)

    print(f"Pictures with material that is {Reason.NOT_RETAKEN}")
    for name, fields in normal.items():
        share(f"{name}, as they are", map(is_open, fields))
    for sigma_um in (2, 4, 8):
        soft = (blurred(rgb, sigma_um) for rgb in abnormal)
        share(f"abnormal fields blurred by {sigma_um} µm", map(is_open, soft))
    plain = next(f for f in cric if f.is_normal)
    for sigma_um in (2, 4, 8):
        raised = (raised_group(field, plain, sigma_um) for field in lesions)
        share(f"a high-grade group {sigma_um} µm out of a sharp field", map(is_open, raised))
    for sigma_um in (2, 4, 8):
        fields = [rgb for rgb in normal["CRIC, all negative"] if not is_open(rgb)]
        pairs = ((blurred(rgb, sigma_um), cv2.flip(rgb, -1)) for rgb in fields)
        share(f"blurred by {sigma_um} µm, retaken upside down", (is_open(*pair) for pair in pairs))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
