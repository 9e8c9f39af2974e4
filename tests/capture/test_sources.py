from contextlib import closing
from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image

from edge_app.capture.opening import open_source
from edge_app.capture.simulator import Flaws, Hand, Microscope, Picture
from edge_app.capture.source import Origin, PhotoError, frames_of
from edge_app.capture.synthetic import SyntheticSlide, synthetic_field
from edge_app.capture.watch import WatchedFolder
from edge_app.errors import ImageError
from tests.slides import write_video

FIELD = synthetic_field()
VIEW = (320, 240)
FLAWLESS = Flaws(exposure_s=1e-6, readout_s=0, flicker=0, defocus_um=0, vignetting=0, noise=0)


def taken(folder, reads=6):
    return [frame.name for _ in range(reads) if (frame := folder.read(0.01))]


def test_watched_folder_gives_each_new_image_once_and_leaves_older_ones(tmp_path):
    picture = Image.fromarray(FIELD[:50, :50])
    picture.save(tmp_path / "last slide.png")
    folder = WatchedFolder(tmp_path, quiet_s=0)
    for name in ("img10.png", "img2.png"):
        picture.save(tmp_path / name)
    assert taken(folder) == ["img2.png", "img10.png"]
    assert taken(folder) == []


def test_watched_folder_waits_while_a_file_grows_and_names_a_broken_one(tmp_path):
    folder = WatchedFolder(tmp_path, quiet_s=0)
    for size in range(1, 4):
        (tmp_path / "a.png").write_bytes(b"x" * size)
        assert folder.read(0.01) is None
    with pytest.raises(PhotoError, match="not a readable") as refused:
        taken(folder)
    assert refused.value.name == "a.png"
    assert taken(folder) == []


def test_video_gives_every_frame_with_red_first(tmp_path):
    path = write_video(tmp_path / "lame é 100%d.AVI", [FIELD] * 3)
    with closing(open_source(str(path))) as source:
        frames = list(frames_of(source))
    assert [frame.origin for frame in frames] == [Origin.VIDEO] * 3
    assert cv2.absdiff(frames[2].rgb, FIELD).mean() < 5


@pytest.mark.parametrize("share", [0, 0.5])
def test_truncated_video_is_never_taken_for_whole(tmp_path, share):
    path = write_video(tmp_path / "cut.avi", [FIELD] * 8)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ImageError, match=r"cut\.avi"), closing(open_source(str(path))) as source:
        list(frames_of(source))


def test_synthetic_slide_is_the_same_however_it_is_cropped():
    slide = SyntheticSlide(seed=3)
    assert np.array_equal(
        slide.crop(2500, 2500, 700, 700)[300:, 200:], slide.crop(2700, 2800, 500, 400)
    )


def moving_frame(flaws):
    microscope = Microscope(Picture(FIELD, 0.5), VIEW, Hand(views_per_s=4), flaws)
    return [microscope.read() for _ in range(10)][-1].rgb, microscope.placement(9)


def test_simulated_frame_lies_where_the_microscope_says():
    rgb, placement = moving_frame(replace(FLAWLESS, readout_s=0.02))
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    truth = cv2.warpAffine(FIELD, placement, VIEW, flags=flags)
    assert np.corrcoef(rgb[80:, :, 1].ravel(), truth[80:, :, 1].ravel())[0, 1] > 0.999


@pytest.mark.parametrize(
    "flaw",
    [
        {"exposure_s": 0.005},
        {"readout_s": 0.02},
        {"flicker": 0.2},
        {"defocus_um": 20},
        {"vignetting": 0.3},
        {"noise": 3},
        {"dust_specks": 30},
    ],
    ids=lambda flaw: next(iter(flaw)),
)
def test_each_simulated_flaw_shows(flaw):
    flawed, clean = (moving_frame(replace(FLAWLESS, **each))[0] for each in (flaw, {}))
    assert cv2.absdiff(flawed, clean).mean() > 0.5
