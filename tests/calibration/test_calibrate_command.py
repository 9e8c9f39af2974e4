import zlib

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from calibration import stored
from calibration.profile import Exposure, Profile
from edge_app.capture import calibrating, opening
from edge_app.capture.profiles import load_profile
from edge_app.capture.source import CameraError, Frame
from edge_app.cli import main
from edge_app.errors import InputError
from tests.slides import lit, micrometer

GLASS = lit(np.full((600, 800, 3), 244, np.uint8))


@pytest.fixture
def calibrate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(GLASS).save("glass.bmp")
    Image.fromarray(GLASS[:300, :400]).save("small.bmp")
    Image.fromarray(micrometer(0.5, 25)).save("ruler.bmp")
    return lambda line: CliRunner().invoke(main, f"calibrate --data-dir . {line}")


class Camera:
    def __init__(self, exposure_s):
        self.exposure, self.count = Exposure(time_s=exposure_s), 0

    def read(self, timeout_s):
        self.count += 1
        return Frame(GLASS, time_s=self.count / 30, exposure=self.exposure)

    def close(self):
        pass


def test_pictures_give_a_whole_profile(calibrate, tmp_path):
    assert calibrate("--empty glass.bmp --micrometer ruler.bmp").exit_code == 0
    profile = load_profile(tmp_path)
    assert profile.um_per_px == pytest.approx(0.5, rel=0.02)
    assert profile.flat is not None


def test_each_objective_keeps_its_own_profile(calibrate, tmp_path):
    calibrate("--objective 10X --um-per-px 0,62")
    calibrate("--empty glass.bmp")
    calibrate("--objective 40× --um-per-px 0.155")
    assert load_profile(tmp_path).um_per_px == 0.155
    assert calibrate("--objective 10x").output.splitlines() == [
        "10x: 0.62 µm per pixel, flat field and white balance (in use)",
        "40x: 0.155 µm per pixel, no empty view yet",
    ]


def test_another_picture_size_needs_a_new_scale(calibrate, tmp_path):
    calibrate("--um-per-px 0.62 --empty glass.bmp")
    before = load_profile(tmp_path).identity
    assert "no scale with this camera" in calibrate("--empty small.bmp").output
    assert load_profile(tmp_path).identity == before


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "nothing is calibrated"),
        ("--empty glass.bmp", "no scale"),
        ("--objective 20x", "no scale"),
        ("--micrometer glass.bmp", "no evenly spaced lines"),
        ("--micrometer missing.png", "no such file"),
        ("--um-per-px 5", "outside"),
        ("--um-per-px 0.5 --objective ../x", "cannot name"),
        ("--um-per-px 0.5 --micrometer ruler.bmp", "not both"),
        ("--empty --micrometer", "one thing at a time"),
    ],
)
def test_unusable_input_gets_one_line_and_stores_nothing(calibrate, tmp_path, line, cause):
    result = calibrate(line)
    assert (result.exit_code, len(result.output.splitlines())) == (2, 1)
    assert cause in result.output
    assert load_profile(tmp_path) is None


@pytest.mark.parametrize(("exposure_s", "warns"), [(0.0004, False), (0.01, True)])
def test_long_exposure_is_warned_of(calibrate, tmp_path, monkeypatch, exposure_s, warns):
    monkeypatch.setattr(opening, "open_source", lambda spec: Camera(exposure_s))
    assert ("Turn the lamp up" in calibrate("--um-per-px 0.62 --empty").output) == warns
    assert load_profile(tmp_path).exposure.time_s == exposure_s


def test_missing_camera_is_named_after_the_wait():
    class Missing:
        def read(self, timeout_s):
            raise CameraError("no camera")

    with pytest.raises(CameraError, match="no camera"):
        calibrating.take_frames(Missing(), wait_s=0.01)


@pytest.mark.parametrize("name", ["10x.profile", "objective.txt"])
def test_damaged_calibration_is_refused_by_name_and_mended_by_a_new_one(calibrate, tmp_path, name):
    calibrate("--um-per-px 0.62")
    (tmp_path / "calibration" / name).write_bytes(b"\xff\0\0\0")
    with pytest.raises(InputError, match=name):
        load_profile(tmp_path)
    calibrate("--objective 10x --um-per-px 0.5")
    assert load_profile(tmp_path).um_per_px == 0.5


@given(place=st.integers(0), bit=st.integers(0, 7), cut=st.booleans())
def test_damage_never_passes_for_another_profile(place, bit, cut):
    profile = Profile(um_per_px=0.62, flat=GLASS[::30, ::30])
    data = bytearray(profile.to_bytes())
    data[place % len(data)] ^= 1 << bit
    try:
        read = Profile.from_bytes(bytes(data[: place % len(data)] if cut else data))
    except ValueError:
        return
    assert read.identity == profile.identity


def test_newer_or_huge_profile_is_refused(monkeypatch):
    with pytest.raises(ValueError, match="newer"):
        Profile.from_bytes(zlib.compress(b'{"format": 2, "um_per_px": 0.5}'))
    monkeypatch.setattr(stored, "MAX_BYTES", 1000)
    with pytest.raises(ValueError, match="damaged"):
        Profile.from_bytes(zlib.compress(b'{"um_per_px": 0.5}' + b" " * 2000))


def test_profile_of_the_first_format_still_opens():
    text = (
        b'{"format":1,"objective":"10x","um_per_px":0.62,"flat":null,"exposure":{"time_s":0.001}}'
    )
    assert Profile.from_bytes(zlib.compress(text)).exposure.max_speed_mm_s == 2
