import cv2
import numpy as np
import pytest

from edge_app.capture.images import find_images, read_image
from edge_app.errors import InputError
from edge_app.scan.focus_series import close_up
from edge_app.scan.guidance import Guide
from edge_app.scan.recording import read_landmarks
from edge_app.store import files, scans
from tests.scans import UM_PER_PX, Scanning, ground, view_at


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    scanning = Scanning(tmp_path_factory.mktemp("slide"))
    for left in (100, 450, 800, 1150):
        scanning.follow_on(*view_at(left, 100))
    layout = scanning.finish()
    return Guide(layout, read_landmarks(scanning.folder)), (1, *layout.place(3, (500, 400))[0])


def test_the_way_leads_from_recognised_ground_to_the_finding(swept):
    guide, finding = swept
    way = np.subtract((1650, 500), (230 + 320, 160 + 240)) * UM_PER_PX
    frame = view_at(230, 160)[0]
    assert guide.locate(frame).way_um(*finding) == pytest.approx(way, abs=3)
    put_back_turned = np.ascontiguousarray(frame[::-1, ::-1])
    assert guide.locate(put_back_turned).way_um(*finding) == pytest.approx(-way, abs=3)
    assert guide.locate(view_at(230, 160, (0.08, 0))[0]).way_um(*finding) == pytest.approx(
        way, abs=20
    )


def test_there_is_no_way_from_other_ground_another_slide_or_another_objective(swept):
    closer = cv2.resize(ground()[200:320, 300:460], None, fx=4, fy=4)
    for frame in (view_at(100, 1000)[0], view_at(100, 100, seed=1)[0], closer, 0 * closer + 230):
        assert swept[0].locate(frame) is None


def jpeg(rgb):
    return cv2.imencode(".jpg", rgb[..., ::-1])[1].tobytes()


def series(scene, blurs):
    return [cv2.GaussianBlur(scene, (0, 0), blur) for blur in blurs]


def middle(rgb, side):
    top, left = (np.array(rgb.shape[:2]) - side) // 2
    return rgb[top : top + side, left : left + side]


def test_a_real_focus_series_gives_planes_round_its_sharpest(data):
    planes = [read_image(path) for path in find_images(data / "focus_stack")]
    picture = middle(
        cv2.resize(planes[14], None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA), 80
    )
    found = close_up(planes, jpeg(picture), 0.8)
    best = cv2.imdecode(np.frombuffer(found.planes[found.sharpest], np.uint8), cv2.IMREAD_GRAYSCALE)
    likeness = [
        cv2.matchTemplate(p[..., 1], middle(best, 400), cv2.TM_CCOEFF_NORMED).max() for p in planes
    ]
    assert found.zoom == 4 and 4 <= len(found.planes) <= 7 and found.sharpest > 0
    assert 12 <= np.argmax(likeness) <= 15  # the cells of this field are sharpest in these


def test_a_close_up_is_centred_on_its_own_cell_and_refused_for_another(data, tmp_path):
    field, other = (read_image(path) for path in find_images(data / "cric/images")[3:40:36])
    picture = cv2.resize(field[200:520, 700:1020], (128, 128), interpolation=cv2.INTER_AREA)
    found = close_up(series(field, [6, 3, 0.3, 2, 5]), jpeg(picture), 0.625)
    best = cv2.imdecode(np.frombuffer(found.planes[found.sharpest], np.uint8), cv2.IMREAD_COLOR_RGB)
    assert (found.zoom, found.side_um) == (2.5, 100)
    assert np.corrcoef(middle(best, 320).ravel(), field[200:520, 700:1020].ravel())[0, 1] > 0.9
    refusals = {
        "not in view": [other],
        "stronger objective": [
            cv2.resize(field, None, fx=0.4, fy=0.4, interpolation=cv2.INTER_AREA)
        ],
        "too dark": [field // 10],
        "no picture": [],
    }
    for words, frames in refusals.items():
        with pytest.raises(InputError, match=words):
            close_up(frames, jpeg(picture), 0.625)

    scans.add_close_up(tmp_path, 7, found)
    scans.add_close_up(tmp_path, -1, found)
    scans.note_receipt(tmp_path)
    scans.add_close_up(tmp_path, 7, close_up([field], jpeg(picture), 0.625))
    assert scans.close_ups(tmp_path)["7"]["planes"] == ["7_0.jpg"]
    assert scans.close_ups(tmp_path).keys() == {"7", "-1"}
    assert files.is_whole(tmp_path / "close-ups") and not scans.has_receipt(tmp_path)
