"""One field, as other programs and cameras save it."""

import struct

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms

from edge_app.capture.framing import framed
from edge_app.capture.images import pages, read_image
from edge_app.capture.synthetic import synthetic_field
from edge_app.errors import ImageError
from edge_app.sweep import from_files
from tests.commands.running import refusal, screened
from tests.real import cric_fields
from tests.slides import lit, photo

RGB = synthetic_field(abnormal_share=0.1)
PLANES = RGB.transpose(2, 0, 1)


def channels(path, order="RGB"):
    described = {"axes": "CYX", "Channel": {"Name": list(order)}}
    planes = PLANES[["RGB".index(colour) for colour in order]]
    tifffile.imwrite(path, planes, ome=True, photometric="minisblack", metadata=described)


def planar(path):
    tifffile.imwrite(path, PLANES.astype("u2") * 16, photometric="rgb", planarconfig="separate")


def pyramid(path):
    with tifffile.TiffWriter(path) as tiff:
        for step in (1, 2, 4):
            tiff.write(RGB[::step, ::step], photometric="rgb", tile=(256, 256), metadata=None)


def thumbnail_first(path):
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(RGB[::4, ::4], photometric="rgb", subfiletype=1, subifds=1, metadata=None)
        tiff.write(RGB, photometric="rgb", metadata=None)


def focus_stack(path):
    planes = [cv2.GaussianBlur(RGB, (0, 0), 3), RGB, cv2.GaussianBlur(RGB, (0, 0), 5)]
    tifffile.imwrite(path, np.array(planes), imagej=True, metadata={"axes": "ZYXS"})


@pytest.mark.parametrize(
    "write",
    [channels, lambda path: channels(path, "BGR"), planar, pyramid, thumbnail_first, focus_stack],
)
def test_tiff_of_one_field_is_one_page_with_its_pixels(tmp_path, write):
    write(tmp_path / "a.tif")
    (page,) = pages(tmp_path / "a.tif")
    assert np.array_equal(page.read(), RGB)


def test_stack_of_different_fields_is_not_blended_into_one(tmp_path):
    fields = np.array([RGB, synthetic_field(1), synthetic_field(2)])
    tifffile.imwrite(tmp_path / "a.tif", fields, imagej=True, metadata={"axes": "ZYXS"})
    assert np.array_equal([page.read() for page in pages(tmp_path / "a.tif")], fields)


@pytest.mark.parametrize("name", ["a.png", "a.webp"])
def test_further_pictures_of_an_animation_are_named(tmp_path, name):
    first, second = Image.fromarray(RGB[:64, :64]), Image.fromarray(RGB[-64:, -64:])
    first.save(tmp_path / name, save_all=True, append_images=[second])
    with pytest.raises(ImageError, match="further pictures"):
        read_image(tmp_path / name, 1)


def test_transparent_part_of_a_deep_png_is_bare_glass(tmp_path):
    deep = cv2.cvtColor(RGB[:64, :64], cv2.COLOR_RGB2BGRA).astype("u2") * 257
    deep[:8] = 0
    cv2.imwrite(str(tmp_path / "a.png"), deep)
    rgb = read_image(tmp_path / "a.png")
    assert rgb[:8].min() == 255 and np.array_equal(rgb[8:], RGB[8:64, :64])


def test_placeholder_of_one_micrometre_is_no_scale(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", RGB[:64, :64], ome=True, metadata={"PhysicalSizeX": 1.0})
    assert pages(tmp_path / "a.tif")[0].um_per_px is None


def test_photos_of_one_field_at_several_depths_are_one_field(tmp_path):
    (tmp_path / "in").mkdir()
    for number, sigma in enumerate((6, 3, 0.1, 3)):
        Image.fromarray(cv2.GaussianBlur(RGB, (0, 0), sigma)).save(tmp_path / f"in/{number}.bmp")
    (field,) = screened(tmp_path, tmp_path / "in", "--um-per-px", 0.5)["fields"]
    assert field["accepted"] and "4 focal planes" in field["source"]


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_colour_profile_is_honoured(tmp_path, name):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    tags = {b"rXYZ": b"bXYZ", b"bXYZ": b"rXYZ"}
    end = 132 + 12 * struct.unpack(">I", profile[128:132])[0]
    table = b"".join(tags.get(tag := profile[at : at + 4], tag) for at in range(0, end, 4))
    Image.fromarray(RGB[..., ::-1]).save(tmp_path / name, icc_profile=table + profile[end:])
    assert cv2.absdiff(read_image(tmp_path / name), RGB).max() <= 2


def test_scale_comes_from_the_file_and_a_typed_one_must_agree(tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, RGB, imagej=True, resolution=(2, 2), metadata={"unit": "um"})
    assert screened(tmp_path, path)["um_per_px"] == 0.5
    assert "states 0.5 µm per pixel, but 0.7" in refusal(tmp_path, path, "--um-per-px", 0.7)


@pytest.mark.parametrize("dpi", [72, 300, 9600])
def test_resolution_for_paper_is_no_scale(tmp_path, dpi):
    Image.fromarray(RGB).save(tmp_path / "a.jpg", dpi=(dpi, dpi))
    assert pages(tmp_path / "a.jpg")[0].um_per_px is None


@pytest.fixture(scope="module")
def normal(data):
    return [field.path for field in cric_fields(data) if field.is_normal][:6]


def test_without_a_scale_the_nuclei_suggest_one(tmp_path, normal):
    said = refusal(tmp_path, *normal[:3])
    assert "--micrometer" in said
    assert float(said.split("suggest about ")[1].split(",")[0]) == pytest.approx(0.25, rel=0.35)


def test_scale_that_is_two_fifths_too_large_is_remarked(tmp_path, normal):
    assert "suggest" not in screened(tmp_path, *normal, "--um-per-px", 0.25)["said"]
    wrong = screened(tmp_path, *normal, "--um-per-px", 0.35)
    assert "The nuclei suggest about 0.2" in wrong["said"]
    assert any(reason.startswith("Wrong scale") for reason in wrong["reasons"])


def test_scale_that_a_camera_wrote_into_its_photos_is_doubted_too(tmp_path, monkeypatch):
    monkeypatch.setattr(from_files, "doubted_scale", lambda given, *_: given / 1.4)
    Image.fromarray(RGB).save(tmp_path / "a.png", dpi=(25_400 / 0.7,) * 2)
    result = screened(tmp_path, tmp_path / "a.png")
    assert "about 0.5 µm per pixel, and not 0.7" in result["said"]
    assert "wrong_scale" in result["reason_codes"]


def test_dark_around_an_eyepieces_field_is_neither_obscured_nor_a_thick_group(tmp_path):
    Image.fromarray(lit(synthetic_field(), eyepiece=True)).save(tmp_path / "a.jpg", quality=95)
    result = screened(tmp_path, tmp_path / "a.jpg", "--um-per-px", 0.5)
    assert result["squamous_cells"] > 15 and result["obscured_share"] < 0.02
    assert not any("Thick" in reason for reason in result["reasons"])
    assert result["area_mm2"] < 0.08  # the circle has 0.068, and the picture 0.12


def test_white_caption_is_not_taken_for_the_glass():
    dim = (0.6 * RGB).astype(np.uint8)
    frame = framed(photo(np.vstack([dim, np.full((60, RGB.shape[1], 3), 255, np.uint8)])))
    assert frame.rgb[-50:].max() <= dim.max() and not frame.visible[-1].any()
    assert np.array_equal(frame.rgb[:-80], dim[:-20])
    assert framed(photo(RGB)).visible is None
