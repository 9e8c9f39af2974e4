import csv

import numpy as np

from edge_app.capture.images import read_image
from edge_app.reports.findings import spots
from edge_app.scan.tiles import has_scan
from edge_app.stick import layout
from edge_app.store import scans
from edge_app.store.reviews import Mark
from tests.clinic import Clinic
from tests.scans import swept_result, swept_slide


def test_marks_and_cells_without_a_picture_are_cut_from_the_collected_scan(lab, tmp_path):
    clinic, stick, out = Clinic(tmp_path), tmp_path / "stick", tmp_path / "collection"
    slide = swept_slide(clinic, "K-1")
    rows = spots(swept_result())
    unpictured, (missed, disputed, *_) = rows["high_grade"][-1], rows["normal"]
    assert unpictured.finding is None

    def mark(spot, label, off_um=0):
        x_um, y_um = 1000 * spot.place.x_mm + off_um, 1000 * spot.place.y_mm
        return Mark(piece=1, x_um=x_um, y_um=y_um, label=label)

    nowhere = Mark(piece=1, x_um=-900, y_um=90_000, label="SCC")
    marks = (mark(missed, "ASC-H"), mark(disputed, "LSIL"), nowhere)
    clinic.review(slide, "HSIL", marks=marks, cells={unpictured.id: "HSIL"})
    clinic.review(slide, "HSIL", reviewer="R2", marks=(mark(disputed, "NILM", off_um=3),))
    clinic.visit(stick)
    tile = layout.slide_folder(stick / "papscreen", slide.uuid) / "scan/0/0_0.jpg"
    tile.write_bytes(b"rot")
    assert "0_0.jpg is damaged" in lab("collect", stick, "--out", out).output
    clinic.visit(stick)
    assert not scans.has_receipt(clinic.store.slide_folder(slide.uuid))

    lab("collect", stick, "--out", out)
    with (out / "labels.csv").open(encoding="utf-8-sig") as table:
        lines = list(csv.DictReader(table))
    assert [line["label"] for line in lines] == ["HSIL", "ASC-H"]
    for line in lines:
        x, y = round(float(line["x"])), round(float(line["y"]))
        assert np.mean(read_image(out / line["path"])[y - 2 : y + 2, x - 2 : x + 2, 1]) < 130
    clinic.visit(stick)
    assert has_scan(layout.slide_folder(out, slide.uuid))
    assert scans.has_receipt(clinic.store.slide_folder(slide.uuid))
