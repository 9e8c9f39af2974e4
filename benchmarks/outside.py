"""Scores laboratories that were not trained on: python -m benchmarks.outside DATA [BUNDLE]

Each share is given at the bundle's thresholds, and with both thresholds moved alike until a set
share of benign material is flagged.
"""

import sys
from pathlib import Path

import cv2
import numpy as np

from calibration.scores import logit
from edge_app import Screener
from edge_app.capture.images import find_images, read_image
from edge_app.screener.classifier import Classifier
from edge_app.screener.scoring import abnormality, high_grade
from model_export.datasets import load
from model_export.datasets.patches import read_patches
from model_export.screening.conditions import view_of
from model_export.screening.figures import flagged_shares, plain
from model_export.screening.measures import Comparison
from model_export.screening.scenes import by_image
from model_export.screening.slide_rule import graded_slides, simulate

BOXES = {
    "high-grade": ["ASC-H", "HSIL", "SCC"],
    "low-grade": ["ASC-US", "LSIL"],
    "glandular": ["AGC"],
    "benign": ["flora", "candida", "actinomyces", "trichomonas"],
}
BOX_UM_PER_PX, RIM_PX, GLASS = 0.5, 64, (245, 245, 245)


def margins(screening, scores, high_scores):
    """By how many log-odds each cell passes the nearer threshold."""
    bars = np.array([[screening.flag_threshold], [screening.high_grade_threshold]])
    return (logit(np.array([scores, high_scores])) - logit(bars)).max(axis=0)


def box_margin(screener, path):
    rgb = cv2.copyMakeBorder(read_image(path), *[RIM_PX] * 4, cv2.BORDER_CONSTANT, value=GLASS)
    cells = screener.analyse(rgb, BOX_UM_PER_PX, thorough=True).cells
    scores = [cell.score for cell in cells], [cell.high_score for cell in cells]
    return margins(screener.screening, *scores).max(initial=-99)


def table(found, benign, share):
    level = np.quantile(found[benign], 1 - share)
    for kind, values in found.items():
        print(
            f"  {len(values)} {kind}: {(values >= 0).mean():.1%} flagged; "
            f"{(values > level).mean():.1%} with {share:.0%} of the {benign}"
        )


def fields_and_slides(screener, data):
    fields = []
    for name in ("lbc", "cric_partial"):
        for samples in by_image(load(Path(data, name)).samples).values():
            view = view_of(samples)
            fields.append(Comparison.of(view, screener.analyse(view.rgb, view.um_per_px, True)))
    rule = screener.screening.slide_rule
    found = flagged_shares(fields) | simulate(rule, fields) | graded_slides(rule, fields)
    for name, value in plain(found).items():
        print(f"  {name}: {value}")


def main(data, bundle=None):
    screener = Screener.load(bundle)
    print("ComparisonDetector's boxes, each laid on glass")
    paths = {
        kind: [path for name in names for path in find_images(Path(data, "cdetector", name))]
        for kind, names in BOXES.items()
    }
    found = {kind: np.array([box_margin(screener, path) for path in paths[kind]]) for kind in paths}
    table(found, "benign", 0.1)

    print("SIPaKMeD's cells")
    classifier, samples = Classifier(screener.bundle), load(Path(data, "sipakmed")).samples
    found = {}
    for label in sorted({sample.label for sample in samples}):
        patches = read_patches(screener.bundle.manifest, [s for s in samples if s.label == label])
        chances = classifier.run(patches)["scores"]
        found[label.lower()] = margins(
            screener.screening, abnormality(chances), high_grade(chances)
        )
    table(found, "metaplastic", 0.02)

    print("LBC and CRIC's partial fields, which count only if the bundle was not trained on them")
    fields_and_slides(screener, data)


if __name__ == "__main__":
    main(*sys.argv[1:])
