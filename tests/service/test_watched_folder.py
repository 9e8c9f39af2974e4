"""No photo is dropped, whenever it comes."""

import cv2
import pytest

from edge_app.capture.watch import WatchedFolder
from edge_app.console.controls import State
from edge_app.sweep.progress import Hint
from tests.device import Device
from tests.glass import STOPS, seen, strip
from tests.spots import SHIPPED, SpotScreener

pytestmark = pytest.mark.usefixtures("small_slides", "journal_keeps_up")
LESION = seen(strip(1, "high grade"), 10)


@pytest.fixture
def photos(tmp_path):
    (tmp_path / "photos").mkdir()
    return tmp_path / "photos"


def switched_on(photos):
    folder = WatchedFolder(photos, quiet_s=0)
    screener = SpotScreener(SHIPPED)
    return Device(photos.parent, lambda _: screener, lambda *_: folder, source=str(photos))


def take(photos, name, rgb):
    cv2.imwrite(str(photos / name), rgb[..., ::-1])


def steps(device, count=3):
    for _ in range(count):
        device.wait(0.1)


@pytest.fixture
def device(photos):
    """With a plain slide that is fully examined, and still open."""
    device = switched_on(photos)
    device.loop.start("A-1")
    for stop in STOPS[::2]:
        take(photos, f"{stop}.bmp", seen(strip(0), stop))
    steps(device, 12)
    return device


def test_slide_is_clear_if_no_photo_follows(device):
    assert device.loop.finish().outcome == "no_suspicious_cells"


def test_photo_that_arrives_just_before_finish_is_examined(device, photos):
    take(photos, "last.png", LESION)
    assert device.loop.finish().priority == "high"


@pytest.mark.parametrize("pause", ["idle", "restart"])
@pytest.mark.parametrize("is_resumed", [True, False])
def test_photo_that_waits_in_a_pause_is_examined_after_it_or_named(
    device, photos, pause, is_resumed
):
    device.wait(121 if pause == "idle" else 3)
    take(photos, "late.png", LESION)
    device = switched_on(photos) if pause == "restart" else device
    steps(device)
    assert device.status.state is State.PAUSED and device.status.progress.hint is not Hint.GOOD
    if is_resumed:
        device.loop.scan("A-1")
    result = device.result(device.loop.finish())
    assert [field.source for field in result.fields][len(STOPS[::2]) :] == ["late.png"]
    assert result.priority == "high" if is_resumed else "photos_waiting" in result.reasons


def test_photo_that_the_next_is_saved_over_in_a_pause_is_named(device, photos):
    device.wait(121)
    for rgb in (seen(strip(0), 1), LESION, seen(strip(0), 3)):
        take(photos, "capture.png", rgb)
        steps(device)
    device.loop.scan("A-1")
    assert device.loop.finish().reasons == ("unreadable",)


@pytest.mark.parametrize("name", ["raw.dng", "cut.jpg"])
def test_page_says_that_a_photo_was_refused_and_the_slide_is_not_clear(device, photos, name):
    (photos / name).write_bytes(b"\xff\xd8\xff")
    steps(device)
    assert device.status.progress.hint is Hint.UNREADABLE
    assert device.loop.finish().reasons == ("unreadable",)
