"""Scanners' files, through `papscreen screen`."""

import itertools
import shutil

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from edge_app.capture import scanners, tiled
from edge_app.capture.images import pages
from edge_app.capture.synthetic import synthetic_field
from edge_app.scan.tiles import Scan
from edge_app.sweep.files import gather
from tests.commands.running import refusal, screened
from tests.real import cric_fields, mosaic

RGB = synthetic_field()[:600, :700]
TILED = {"tile": (128, 128), "photometric": "rgb"}
LABEL = np.full((256, 256, 3), (255, 0, 255), np.uint8)


def write_pyramid(path, rgb, um_per_px=0.5, axes="YXS", label=None):
    scale = {"axes": axes, "PhysicalSizeX": um_per_px, "PhysicalSizeY": um_per_px}
    planes = rgb.reshape(-1, *rgb.shape[-3:])
    quarter = [cv2.resize(plane, None, None, 0.25, 0.25, cv2.INTER_AREA) for plane in planes]
    with tifffile.TiffWriter(path, ome=True) as tiff:
        tiff.write(rgb, subifds=1, metadata=scale, **TILED)
        tiff.write(np.squeeze(quarter), subfiletype=1, **TILED)
        if label is not None:
            tiff.write(LABEL, metadata=label, **TILED)
    return path


@pytest.fixture
def small_fields(monkeypatch):
    monkeypatch.setattr(tiled, "FIELD_PX", 512)


@pytest.mark.parametrize("name", ["CMU-1-Small-Region.svs", "dicom"])
def test_real_file_gives_its_scale_and_ends_as_the_wrong_stain(data, tmp_path, name):
    result = screened(tmp_path, data / "scanners" / name)
    assert (result["outcome"], result["um_per_px"]) == ("inadequate", 0.499)
    assert "wrong_stain" in result["reason_codes"]
    manifest = Scan(tmp_path / "out").manifest
    assert (manifest.width, manifest.height) == pytest.approx((2220, 2967), abs=16)


def test_dicom_that_misnames_its_colours_is_read_like_the_file_it_was_made_from(data):
    files = ("CMU-1-Small-Region.svs", "dicom/level-0-frames-0-30.dcm")
    levels = (scanners.regions(data / "scanners" / file)[0].levels[0] for file in files)
    assert cv2.absdiff(*(level.read((900, 900, 300, 300)) for level in levels)).mean() < 12


@pytest.mark.parametrize(
    "layout",
    [
        TILED | {"compression": "lzw"},
        {"photometric": "rgb", "rowsperstrip": 7, "compression": "zlib"},
        {"photometric": "rgb"},
        TILED | {"planarconfig": "separate"},
        {"tile": (128, 128), "photometric": "minisblack", "metadata": {"axes": "CYX"}, "ome": True},
    ],
    ids=["tiles", "strips", "one piece", "planes", "channels"],
)
def test_any_part_of_a_tiff_is_read_exactly(tmp_path, layout):
    is_planar = "planarconfig" in layout or "metadata" in layout
    tifffile.imwrite(tmp_path / "a.tif", RGB.transpose(2, 0, 1) if is_planar else RGB, **layout)
    (region,) = scanners.regions(tmp_path / "a.tif")
    assert np.array_equal(region.levels[0].read((100, 250, 600, 301)), RGB[250:551, 100:])


def test_cells_on_the_borders_of_fields_count_once(data, tmp_path, small_fields):
    rgb = mosaic(cric_fields(data)[::7], 4, 4)
    Image.fromarray(rgb).save(tmp_path / "one.png", compress_level=1)
    one = screened(tmp_path, tmp_path / "one.png", "--um-per-px", 0.62)
    cut = screened(tmp_path, write_pyramid(tmp_path / "a.ome.tif", rgb, 0.62))
    assert len(cut["fields"]) >= 12
    assert cut["squamous_cells"] == pytest.approx(one["squamous_cells"], rel=0.02)


@pytest.mark.parametrize("colour", [(90, 70, 140), (225, 221, 232)], ids=["dark", "faded"])
def test_bare_glass_is_skipped_but_not_a_lone_nucleus(tmp_path, small_fields, colour):
    rgb = np.full((2048, 2048, 3), 240, np.uint8)
    rgb[:500, :500] = RGB[:500, :500]
    cv2.circle(rgb, (1800, 1800), 7, colour, cv2.FILLED)
    result = screened(tmp_path, write_pyramid(tmp_path / "a.ome.tif", rgb))
    sources = [field["source"] for field in result["fields"]]
    assert sources == ["a.ome.tif#x=0&y=0", "a.ome.tif#x=1536&y=1536"]


@pytest.mark.parametrize(("margin", "deposit_mm2"), [(150, 104.7), (0, 314)])
def test_deposit_ends_where_the_glass_is_bare_and_not_at_a_cut(
    tmp_path, small_fields, margin, deposit_mm2
):
    rgb = np.pad(np.tile(RGB, (2, 2, 1)), [(2 * margin,), (2 * margin,), (0,)], constant_values=240)
    result = screened(tmp_path, write_pyramid(tmp_path / "a.ome.tif", rgb), "--prep", "liquid")
    assert result["deposit_mm2"] == pytest.approx(deposit_mm2, abs=0.1)  # a third is the least


def test_each_part_is_taken_from_its_sharpest_plane(tmp_path):
    soft = cv2.GaussianBlur(RGB, (0, 0), 4)
    left, right = np.hstack([RGB[:, :350], soft[:, 350:]]), np.hstack([soft[:, :350], RGB[:, 350:]])
    path = write_pyramid(tmp_path / "a.ome.tif", np.array([soft, left, right]), axes="ZYXS")
    (region,) = scanners.regions(path)
    error = cv2.absdiff(region.levels[0].read((0, 0, 700, 600)), RGB).mean()
    assert error < cv2.absdiff(left, RGB).mean() / 3


@pytest.mark.parametrize("label", [{"Name": "label image"}, {}], ids=["named", "unnamed"])
def test_label_is_neither_screened_nor_copied(tmp_path, label):
    result = screened(tmp_path, write_pyramid(tmp_path / "a.ome.tif", RGB, label=label))
    assert len(result["fields"]) == 1
    assert Scan(tmp_path / "out").manifest.width < 720


def test_label_and_parts_beside_a_scanners_file_are_no_photos_of_the_slide(tmp_path):
    for name in ("a_label.JPG", "a(1,0).jpg", "a.opt", "a.ndpa", "unlabel.jpg"):
        (tmp_path / name).touch()
    assert len(gather([tmp_path])) == 4
    (tmp_path / "a.vms").write_text("[VMS]\nImageFile(1,0)=a(1,0).jpg\nOptimisationFile=a.opt\n")
    assert [file.name for file in gather([tmp_path])] == ["a.vms", "unlabel.jpg"]


def test_label_beside_a_tiff_is_left_out_also_when_the_shell_lists_it(tmp_path):
    write_pyramid(tmp_path / "a.ome.tif", RGB)
    for name in ("a.jpg", "a Label Image.png", "SlidePreview.tif"):
        Image.fromarray(LABEL).save(tmp_path / name)
    for paths in ([tmp_path], sorted(tmp_path.iterdir())):
        assert [file.name for file in gather(paths)] == ["a.ome.tif"]


@pytest.mark.parametrize("name", ["a.svs - label image", "a.scn [macro]", "LabelImage"])
def test_label_is_known_by_the_names_that_converters_give_it(tmp_path, name):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as tiff:
        tiff.write(RGB, metadata={"Name": "macrophages"})
        tiff.write(LABEL, metadata={"Name": name})
    assert [page.pixels for page in pages(tmp_path / "a.ome.tif")] == [600 * 700]


def with_second_picture(path, small, is_pyramid=False, **tags):
    with tifffile.TiffWriter(path) as tiff:
        for rgb, has_levels in ((RGB, True), (small, is_pyramid)):
            tiff.write(rgb, subifds=int(has_levels), metadata=None, **tags, **TILED)
            if has_levels:
                tiff.write(rgb[::2, ::2], subfiletype=1, metadata=None, **TILED)
    return path


def test_smaller_region_of_a_file_is_screened_or_named_but_never_passed_over(tmp_path):
    other, scale = synthetic_field(1)[:400, :400], {"resolution": (2e4, 2e4), "resolutionunit": 3}
    fields = screened(tmp_path, with_second_picture(tmp_path / "a.tif", other, True, **scale))
    assert [field["accepted"] for field in fields["fields"]] == [True, True]
    result = screened(tmp_path, with_second_picture(tmp_path / "b.tif", other), "--um-per-px", 0.5)
    assert "unreadable" in result["reason_codes"] and "b.tif#region=2" in result["said"]
    assert Scan(tmp_path / "out").manifest.width < 720
    thumbnail = cv2.resize(RGB, (260, 223), interpolation=cv2.INTER_AREA)
    assert len(scanners.regions(with_second_picture(tmp_path / "c.tif", thumbnail))) == 1


def test_large_file_is_read_at_the_scale_that_the_networks_need(tmp_path, monkeypatch):
    fine = cv2.resize(RGB, None, None, 2, 2, cv2.INTER_CUBIC)
    path = write_pyramid(tmp_path / "a.ome.tif", fine, 0.25)
    whole = screened(tmp_path, path)
    monkeypatch.setattr(tiled, "_DETAILED_PIXELS", 1000)
    reduced = screened(tmp_path, path)
    assert (whole["um_per_px"], reduced["um_per_px"]) == (0.25, 0.5)
    assert reduced["squamous_cells"] == whole["squamous_cells"] > 5


def test_damaged_tile_is_named_and_the_slide_cannot_be_clear(tmp_path, small_fields):
    path = tmp_path / "a.tif"
    with tifffile.TiffWriter(path) as tiff:
        for rgb in (large := np.tile(RGB, (2, 2, 1)), large[::2, ::2]):
            tiff.write(rgb, compression="zlib", metadata=None, **TILED)
    with tifffile.TiffFile(path) as tiff, path.open("r+b") as stream:
        stream.seek(tiff.pages.first.dataoffsets[0])
        stream.write(bytes(99))
    result = screened(tmp_path, path, "--um-per-px", 0.5)
    assert "unreadable" in result["reason_codes"] and result["fields"][1]["accepted"]


def write_sparse(path, rgb, is_kept):
    """`is_kept` is asked of each tile, with its level's step and its corner at the finest."""
    with tifffile.TiffWriter(path) as tiff:
        for step in (1, 4):
            level = rgb[::step, ::step]
            corners = itertools.product(*(range(0, side, 128) for side in level.shape[:2]))
            tiles = (
                level[y:, x:][:128, :128] if is_kept(step, x * step, y * step) else None
                for y, x in corners
            )
            form = {"shape": level.shape, "dtype": "u1", "compression": "zlib", "metadata": None}
            tiff.write(tiles, subfiletype=int(step > 1), **form, **TILED)
    return path, "--um-per-px", 0.5, "--prep", "liquid"


def test_tiles_that_one_level_lacks_are_not_taken_for_glass(tmp_path, small_fields):
    rgb = np.tile(RGB, (2, 2, 1))[:1024, :1024]
    coarse = write_sparse(tmp_path / "a.tif", rgb, lambda step, x, y: step == 1 or x + y < 1024)
    assert [field["accepted"] for field in screened(tmp_path, *coarse)["fields"]] == [True] * 4
    fine = write_sparse(tmp_path / "b.tif", rgb, lambda step, x, y: step > 1 or min(x, y) < 768)
    result = screened(tmp_path, *fine)
    assert "unreadable" in result["reason_codes"] and "b.tif#x=512&y=512" in result["said"]


def test_deposit_does_not_end_where_the_scanner_stopped(tmp_path, small_fields):
    rgb = np.pad(np.tile(RGB, (3, 2, 1))[:1536, :1024], [(512,), (512,), (0,)], constant_values=240)
    cut = write_sparse(tmp_path / "a.tif", rgb, lambda step, x, y: y < 1024)
    assert screened(tmp_path, *cut)["deposit_mm2"] == pytest.approx(314, abs=1)


@pytest.mark.parametrize("share", [0.3, 0.6])
@pytest.mark.parametrize("is_filled_up", [False, True])
def test_real_file_whose_copying_stopped_is_refused(data, tmp_path, share, is_filled_up):
    whole = (data / "scanners/CMU-1-Small-Region.svs").read_bytes()
    part = whole[: int(share * len(whole))]
    (tmp_path / "a.svs").write_bytes(part.ljust(len(whole) * is_filled_up, b"\0"))
    assert "copy it again" in refusal(tmp_path, tmp_path / "a.svs")


def test_dicom_without_its_finest_level_is_not_screened_on_a_coarser_one(data, tmp_path):
    (tmp_path / "in").mkdir()
    shutil.copy(data / "scanners/dicom/level-1-frames-0-9.dcm", tmp_path / "in")
    assert "finest level is missing" in refusal(tmp_path, tmp_path / "in")
    (tmp_path / "in/level-9.dcm").write_bytes(b"")
    assert "finest level is missing" in refusal(tmp_path, tmp_path / "in")


@pytest.mark.parametrize("name", ["a.svs", "a.ndpi", "a.mrxs", "a.dcm"])
def test_file_that_is_not_what_its_name_says_is_refused_by_name(tmp_path, name):
    (tmp_path / name).write_bytes(b"II*\0" + bytes(range(200)))
    assert f"{name}: it cannot be read whole" in refusal(tmp_path, tmp_path / name)


def test_folder_of_several_slides_is_refused_unless_they_are_listed(tmp_path):
    for kind in ("files", "folders/a", "folders/b"):
        (tmp_path / kind).mkdir(parents=True)
    slides = [write_pyramid(tmp_path / f"files/{n}.ome.tif", RGB) for n in range(2)]
    for name in "ab":
        Image.fromarray(RGB).save(tmp_path / f"folders/{name}/1.jpg")
    for folder in ("files", "folders"):
        assert "papscreen-lab validate" in refusal(tmp_path, tmp_path / folder, "--um-per-px", 0.5)
    assert len(screened(tmp_path, *slides)["fields"]) == 2
    listed = sorted((tmp_path / "folders").iterdir())
    assert len(screened(tmp_path, *listed, "--um-per-px", 0.5)["fields"]) == 2
