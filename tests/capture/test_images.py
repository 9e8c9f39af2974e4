import io
import struct
import zlib

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from edge_app.capture.images import find_images, pages, read_image
from edge_app.capture.synthetic import synthetic_field
from edge_app.errors import ImageError

RGB = synthetic_field()[:120, :160]
BGR16 = RGB[..., ::-1].astype(np.uint16)


def saved(kind, image=None, **options):
    buffer = io.BytesIO()
    (image or Image.fromarray(RGB)).save(buffer, kind, **options)
    return buffer.getvalue()


def encoded(extension, array):
    return cv2.imencode(extension, array)[1].tobytes()


def on_its_side(kind, **options):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    return saved(kind, Image.fromarray(np.rot90(RGB)), exif=exif, **options)


def with_chunk(png, kind, body):
    chunk = struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
    return png[:33] + chunk + png[33:]


def deep_on_its_side():
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    return with_chunk(encoded(".png", np.rot90(BGR16) * 257), b"eXIf", exif.tobytes()[6:])


EXACT = {
    "png": saved("PNG"),
    "bmp": saved("BMP"),
    "tiff": saved("TIFF"),
    "lzw tiff": saved("TIFF", compression="tiff_lzw"),
    "lossless webp": saved("WEBP", lossless=True),
    "png with alpha": saved("PNG", Image.fromarray(RGB).convert("RGBA")),
    "tiff with alpha": saved("TIFF", Image.fromarray(RGB).convert("RGBA")),
    "16-bit png": encoded(".png", BGR16 * 257),
    "16-bit tiff": encoded(".tif", BGR16 * 257),
    "16-bit png with alpha": encoded(".png", cv2.cvtColor(BGR16 * 257, cv2.COLOR_BGR2BGRA)),
    "12 bits in a png": encoded(".png", BGR16 << 4),
    "12 bits in a tiff": encoded(".tif", BGR16 << 4),
    "12 bits with alpha": encoded(".png", cv2.cvtColor(BGR16 << 4, cv2.COLOR_BGR2BGRA)),
    "png on its side": on_its_side("PNG"),
    "tiff on its side": on_its_side("TIFF"),
    "lzw tiff on its side": on_its_side("TIFF", compression="tiff_lzw"),
    "webp on its side": on_its_side("WEBP", lossless=True),
    "16-bit png on its side": deep_on_its_side(),
}
LOSSY = {
    "jpeg": saved("JPEG", quality=95),
    "progressive jpeg": saved("JPEG", quality=95, progressive=True),
    "cmyk jpeg": saved("JPEG", Image.fromarray(RGB).convert("CMYK"), quality=95),
    "jpeg on its side": on_its_side("JPEG", quality=95),
    "padded jpeg": saved("JPEG", quality=95) + bytes(4096),
    "webp": saved("WEBP", quality=95),
    "palette png": saved("PNG", Image.fromarray(RGB).quantize()),
}


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    path = tmp_path_factory.mktemp("Hôpital Général") / "lame n° 1.JPG"
    return lambda data: path.write_bytes(data) * 0 or path


@pytest.mark.parametrize("kind", EXACT)
def test_lossless_file_gives_the_same_pixels(file, kind):
    assert np.array_equal(read_image(file(EXACT[kind])), RGB)


@pytest.mark.parametrize("kind", LOSSY)
def test_lossy_file_gives_nearly_the_same_pixels(file, kind):
    assert cv2.absdiff(read_image(file(LOSSY[kind])), RGB).mean() < 3


def test_hot_pixel_does_not_darken_12_bits_stored_in_16(file):
    deep = BGR16 << 4
    deep[5, 5] = 65535
    assert np.array_equal(read_image(file(encoded(".tif", deep)))[6:], RGB[6:])


@pytest.mark.parametrize("grey", [RGB[..., 1], BGR16[..., 1] << 4], ids=["8 bits", "12 bits"])
def test_grey_file_gives_three_equal_channels(file, grey):
    assert np.array_equal(read_image(file(encoded(".png", grey))), RGB[..., [1, 1, 1]])


def test_what_is_transparent_becomes_glass(file):
    assert read_image(file(saved("PNG", Image.new("RGBA", (9, 9))))).min() == 255


@pytest.mark.parametrize("kind", sorted([*EXACT, *LOSSY.keys() - {"padded jpeg"}]))
@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.9])
def test_truncated_file_is_refused_by_name(file, kind, share):
    data = (EXACT | LOSSY)[kind]
    with pytest.raises(ImageError, match="lame n° 1"):
        read_image(file(data[: int(share * len(data))]))


@pytest.mark.parametrize("filling", [bytes(9000), b"\xff\xd9"], ids=["zeros", "closed"])
def test_half_a_jpeg_that_was_filled_up_is_refused(file, filling):
    with pytest.raises(ImageError, match="whole"):
        read_image(file(LOSSY["jpeg"][: len(LOSSY["jpeg"]) // 2] + filling))


def test_plain_grey_jpeg_is_whole(file):
    assert read_image(file(saved("JPEG", Image.new("RGB", (64, 64), "gray")))).min() == 128


@given(kind=st.sampled_from(sorted(EXACT | LOSSY)), seed=st.integers(0, 10**6))
def test_damaged_file_gives_an_image_or_one_line(file, kind, seed):
    data, random = (
        np.frombuffer((EXACT | LOSSY)[kind], np.uint8).copy(),
        np.random.default_rng(seed),
    )
    data[random.integers(-200, 200, 4)] = random.integers(256, size=4)
    path = file(data.tobytes())
    for page in pages(path):
        try:
            rgb = read_image(path, page.number)
        except ImageError as error:
            assert "\n" not in str(error)
        else:
            assert (rgb.dtype, rgb.shape[2:]) == (np.uint8, (3,))


@pytest.mark.parametrize("side", [8000, 60_000])
def test_too_many_pixels_are_refused_from_the_header_alone(file, side):
    header = bytearray(EXACT["bmp"])
    header[18:26] = struct.pack("<ii", side, side)
    with pytest.raises(ImageError, match="60 megapixels"):
        read_image(file(header))


def three_pages():
    first, *rest = (Image.fromarray(np.roll(RGB, n, axis=1)) for n in range(3))
    return saved("TIFF", first, save_all=True, append_images=rest)


def test_tiff_is_all_its_pages(file):
    path = file(three_pages())
    read = [read_image(path, page.number) for page in pages(path)]
    assert np.array_equal(read, [np.roll(RGB, n, axis=1) for n in range(3)])


def test_deep_tiff_is_all_its_pages(tmp_path):
    path = tmp_path / "stack.tif"
    cv2.imwritemulti(str(path), [BGR16 << 4, BGR16[::-1] << 4])
    assert np.array_equal([read_image(path, page.number) for page in pages(path)], [RGB, RGB[::-1]])


@pytest.mark.parametrize("share", [0.34, 0.5, 0.665, 0.667, 0.9])
def test_tiff_that_lost_its_last_pages_keeps_the_first_and_names_the_loss(file, share):
    data = three_pages()
    path = file(data[: int(share * len(data))])
    first, *_, last = pages(path)
    assert np.array_equal(read_image(path, first.number), RGB)
    with pytest.raises(ImageError):
        read_image(path, last.number)


def test_folder_is_found_in_natural_order_without_its_clutter(tmp_path):
    wanted = ["a/IMG2.JPG", "a/img10.tiff", "b 2/é.png", "b 10/x/photo.heic", "img1.webp"]
    clutter = ["Thumbs.db", ".DS_Store", "a/._IMG2.JPG", "notes.txt", "__MACOSX/a.jpg", ".t/a.png"]
    for name in wanted + clutter:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    assert find_images(tmp_path) == [tmp_path / name for name in wanted]
