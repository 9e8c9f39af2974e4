import csv
import json

import numpy as np
import pytest
import tifffile
from click.testing import CliRunner
from PIL import Image

from edge_app.capture.images import find_images, read_image
from edge_app.capture.simulator import Hand, Microscope, Picture
from edge_app.capture.source import frames_of
from edge_app.cli import main
from edge_app.reports.findings import SUSPECT, spots
from edge_app.scan.tiles import Scan
from edge_app.vision.working import resample, white_level, whiten
from tests.clinic import Clinic
from tests.scans import swept_result, swept_slide
from tests.slides import write_video


def papscreen(*words):
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


@pytest.fixture
def folder(tmp_path):
    clinic = Clinic(tmp_path)
    return clinic.store.slide_folder(swept_slide(clinic, "K-1").uuid)


def test_the_tiff_is_the_scan_with_its_scale_and_every_finding_lies_on_a_nucleus(folder, tmp_path):
    assert papscreen("convert", folder, tmp_path / "é 1.OME.TIF").exit_code == 0
    scan, result = Scan(folder), swept_result()
    with tifffile.TiffFile(tmp_path / "é 1.OME.TIF") as tiff:
        (series,) = tiff.series
        assert (series.axes, len(series.levels)) == ("YXS", scan.manifest.levels)
        assert 'PhysicalSizeX="0.62"' in tiff.ome_metadata
        rgb = series.asarray()
    assert np.abs(rgb.astype(int) - scan.read(0, 0, *rgb.shape[1::-1])).max() <= 3

    features = json.loads((tmp_path / "é 1.geojson").read_text())["features"]
    cells = [feature for feature in features if feature["properties"]["measurements"]["id"] >= 0]
    assert len(cells) == result.flagged_cells > len(result.gallery)
    for feature in cells:
        (ring,) = feature["geometry"]["coordinates"]
        x, y = np.mean(ring[1:], axis=0).astype(int)
        assert ring[0] == ring[-1] and rgb[y - 2 : y + 3, x - 2 : x + 3, 1].mean() < 130


def test_a_slide_on_a_stick_gives_the_same_findings_as_in_the_data_folder(tmp_path):
    clinic = Clinic(tmp_path)
    uuid = swept_slide(clinic, "K-1").uuid
    clinic.visit(tmp_path / "stick")
    folders = clinic.store.slide_folder(uuid), tmp_path / "stick/papscreen/slides" / uuid
    for name, source in zip("ab", folders, strict=True):
        assert papscreen("convert", source, tmp_path / f"{name}.ome.tif").exit_code == 0
    assert (tmp_path / "a.geojson").read_bytes() == (tmp_path / "b.geojson").read_bytes()
    assert np.array_equal(*(tifffile.imread(tmp_path / f"{name}.ome.tif") for name in "ab"))


def test_rows_hold_every_flagged_cell_once_and_as_many_as_they_say():
    result = swept_result()
    rows, totals = spots(result), {row.kind: row.total for row in result.rows}
    ids = [spot.id for row in rows.values() for spot in row]
    assert len(ids) == len(set(ids))
    assert all(len(rows[kind]) == totals[kind] for kind in SUSPECT[::2])


def test_a_real_sweep_that_is_converted_and_screened_again_has_the_same_count(data, tmp_path):
    fields = (read_image(path)[:1000, :1360] for path in find_images(data / "cric/images")[::21])
    small = [resample(whiten(rgb, white_level(rgb)), 0.62 / 0.25)[0] for rgb in fields]
    ground = np.vstack([np.hstack(small[n : n + 4]) for n in (0, 4)])
    microscope = Microscope(Picture(ground, 0.62), (800, 600), Hand(views_per_s=5, turn_deg=4))
    video = write_video(tmp_path / "sweep.avi", [frame.rgb for frame in frames_of(microscope)])
    tiff = tmp_path / "slide.ome.tif"
    papscreen("screen", video, "--um-per-px", 0.62, "--out", tmp_path / "swept")
    papscreen("convert", tmp_path / "swept", tiff)
    assert papscreen("screen", tiff, "--out", tmp_path / "again").exit_code == 0
    swept, again = (
        json.loads((tmp_path / n / "result.json").read_text()) for n in ("swept", "again")
    )
    assert again["squamous_cells"] == pytest.approx(swept["squamous_cells"], rel=0.05)
    assert again["area_mm2"] == pytest.approx(swept["area_mm2"], rel=0.15)
    with (tmp_path / "swept/cells.csv").open(encoding="utf-8-sig") as table:
        assert all(0 < float(row["x_mm"]) < 2 for row in csv.DictReader(table))
    refusal = papscreen("screen", tiff, "--um-per-px", 0.25, "--out", tmp_path / "wrong")
    assert refusal.exit_code == 2 and "states 0.62 µm per pixel, but 0.25" in refusal.output


def test_what_cannot_be_converted_is_refused_with_its_cause(folder, tmp_path):
    def refusal(source=folder, name="slide.ome.tif"):
        done = papscreen("convert", source, tmp_path / name)
        assert done.exit_code == 2 and not list(tmp_path.glob("slide*"))
        return done.output

    assert "end it in .ome.tif" in refusal(name="slide.png")
    assert "give one slide's folder" in refusal(folder.parent)
    old = Clinic(tmp_path / "old")
    assert "0.1.0 kept none" in refusal(old.store.slide_folder(old.screen("K", layout=None).uuid))
    Image.new("RGB", (1024, 1024)).save(folder / "scan/0/0_0.jpg")
    assert "0_0.jpg is damaged" in refusal()
    (folder / "scan/SHA256SUMS").unlink()
    assert "is not in this folder" in refusal()
