import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_app.capture.images import find_images, read_image
from edge_app.scan.building import build_scan
from edge_app.scan.painting import STEP_PX, Painter
from edge_app.scan.stitching import Stitcher
from edge_app.scan.tiles import Scan
from edge_app.slide.slide import Slide
from edge_app.slide.view import Skip, View
from edge_app.tracking.alignment import align, transform, translation
from edge_app.tracking.landmarks import find_landmarks
from edge_app.vision.working import white_level, whiten
from tests.scans import UM_PER_PX, VIEW_PX, Scanning, ground, seam_errors_um, view_at
from tests.spots import FIXED


def rows(scanning, shear, drift_um, tops=(20, 350, 680)):
    """To and fro, so that a rolling shutter shears every second row the other way."""
    for row, top in enumerate(tops):
        way = -1 if row % 2 else 1
        for left in range(100, 1200, 300)[::way]:
            scanning.follow_on(*view_at(left, top, (way * shear, 0)), error_um=drift_um)


def painted(folder, layout, field=0):
    """The scan's pixels at the place of one view."""
    build_scan(folder, layout)
    left, top = np.rint(layout.matrices[field][:, 2]).astype(int).tolist()
    return Scan(folder).read(left, top, *VIEW_PX)


def difference(first, second):
    return np.abs(first.astype(int) - whiten(second, white_level(second))).mean()


@settings(max_examples=4)
@given(st.floats(-0.08, 0.08), st.tuples(st.floats(-12, 12), st.floats(-12, 12)))
def test_rows_meet_whatever_the_drift_and_the_shear(tmp_path_factory, shear, drift_um):
    scanning = Scanning(tmp_path_factory.mktemp("scan"))
    rows(scanning, shear, drift_um)
    layout = scanning.finish()
    assert len(layout.pieces) == 1
    assert seam_errors_um(scanning.folder, layout, scanning.truths).max() < 1
    ends = [layout.place(field, (320, 240))[0] * 1000 for field in (0, 3)]
    assert np.hypot(*np.subtract(*ends)) == pytest.approx(900 * UM_PER_PX, rel=0.005)


def test_two_pieces_that_join_late_meet_along_their_whole_border(tmp_path):
    scanning = Scanning(tmp_path)
    rows(scanning, 0.05, (6, 6), tops=[20])
    scanning.add(*view_at(100, 360, (-0.05, 0)))
    for left in (400, 700):
        scanning.follow_on(*view_at(left, 360, (-0.05, 0)), error_um=(-6, 6))
    assert len(scanning.stitcher.layout().pieces) == 2
    scanning.add(*view_at(1000, 250), after=(3, 6))
    layout = scanning.finish()
    assert len(layout.pieces) == 1
    assert seam_errors_um(tmp_path, layout, scanning.truths).max() < 1


@pytest.mark.parametrize(
    ("is_swept", "seed", "pieces"), [(True, 0, 1), (True, 1, 2), (False, 0, 2)]
)
def test_a_scrap_of_the_deposits_edge_is_joined_to_the_view_after_it(is_swept, seed, pieces):
    edge, inner = (
        find_landmarks(rgb, UM_PER_PX)
        for rgb, _ in (view_at(100, 100), view_at(400, 100, seed=seed))
    )
    scrap = edge.only(np.flatnonzero((edge.points[:, 0] > 220) & (edge.points[:, 0] < 360))[:4])
    stitcher = Stitcher(UM_PER_PX)
    for field, landmarks in enumerate((scrap, inner)):
        stitcher.add(field, VIEW_PX, landmarks, {}, is_swept=is_swept)
    layout = stitcher.layout()
    assert len(layout.pieces) == pieces
    if pieces == 1:
        assert layout.place(0, (400, 200)) == pytest.approx(layout.place(1, (100, 200)), abs=0.002)


@pytest.mark.parametrize("sharp_first", [True, False])
def test_each_place_comes_from_its_sharpest_view(tmp_path, sharp_first):
    sharp, truth = view_at(300, 300)
    soft = cv2.GaussianBlur(sharp, (0, 0), 1.5)
    left, right = (
        np.hstack([sharp[:, :320], soft[:, 320:]]),
        np.hstack([soft[:, :320], sharp[:, 320:]]),
    )
    scanning = Scanning(tmp_path)
    for rgb in (left, right) if sharp_first else (right, left):
        scanning.follow_on(rgb, truth)
    picture = painted(tmp_path, scanning.finish())
    for half in np.s_[:, :280], np.s_[:, 360:]:
        detail = [
            cv2.Laplacian(rgb[half][20:-20, 20:-20], cv2.CV_32F).std() for rgb in (picture, soft)
        ]
        assert detail[0] > 1.5 * detail[1]


def test_a_view_that_was_not_recognised_joins_its_neighbours_and_is_not_shown():
    slide = Slide(0.62, "liquid", FIXED)
    for left, skipped in ((0, None), (350, Skip.UNRECOGNISED), (700, None)):
        landmarks = find_landmarks(view_at(left, 0)[0], 0.62)
        size = {"width_px": 640, "height_px": 480, "squares": np.ones((15, 20), np.uint8)}
        slide.add(View(source="", landmarks=landmarks, skipped=skipped or Skip.TOO_FAST, **size))
    layout = slide.stitcher.layout()
    assert layout.numbers.tolist() == [1, 0, 1] and list(slide.stitcher.landmarks) == [0, 2]
    assert layout.matrices[2, 0, 2] - layout.matrices[0, 0, 2] == pytest.approx(700, abs=3)


def test_no_seam_crosses_a_nucleus(tmp_path):
    nuclei = np.array(
        [(x, y) for y, x in zip(range(60, 440, 60), range(400, 540, 20), strict=True)]
    )
    scanning = Scanning(tmp_path)
    scanning.follow_on(*view_at(100, 100), nuclei=nuclei)
    scanning.follow_on(*view_at(400, 100))
    layout = scanning.finish()
    owners = Painter(tmp_path, layout).owners(0, 0)[0]
    for x, y in (transform(nuclei, layout.matrices[0]) // STEP_PX).astype(int):
        assert len(np.unique(owners[y - 2 : y + 3, x - 2 : x + 3])) == 1


def test_a_retaken_photo_that_is_turned_and_closer_lies_on_the_first():
    first = ground()[200:680, 200:840]
    turn = cv2.getRotationMatrix2D((320, 240), 5, 1.06)
    second = cv2.warpAffine(first, turn, VIEW_PX, borderValue=(244, 243, 246))
    back = cv2.invertAffineTransform(turn) * (1, 1, UM_PER_PX)
    stitcher = Stitcher(UM_PER_PX)
    stitcher.add(0, VIEW_PX, find_landmarks(first, UM_PER_PX), {})
    stitcher.add(1, VIEW_PX, find_landmarks(second, UM_PER_PX), {0: np.add(back, (0, 0, 2))})
    layout, points = stitcher.layout(), np.array([(100, 100), (500, 400)])
    assert layout.place(1, transform(points, turn)) == pytest.approx(
        layout.place(0, points), abs=1e-3
    )


@given(st.lists(st.tuples(st.integers(1, 3000), st.integers(1, 3000)), min_size=1, max_size=30))
def test_separate_pieces_never_overlap_and_unplaced_fields_have_no_coordinates(sizes):
    stitcher = Stitcher(0.5)
    for number, size in enumerate(sizes):
        stitcher.add(2 * number + 1, size, None, {})
    layout = stitcher.layout()
    boxes = np.array([(p.left, p.top, p.left + p.width, p.top + p.height) for p in layout.pieces])
    meet = ((boxes[:, None, :2] < boxes[:, 2:]) & (boxes[:, None, 2:] > boxes[:, :2])).all(axis=2)
    assert (meet == np.eye(len(sizes))).all()
    assert [(piece.width, piece.height) for piece in layout.pieces] == sizes
    assert layout.place(1, (9.5, 19.5))[0] == pytest.approx((0.005, 0.01))
    assert np.isnan(layout.place(0, (1, 1))).all() and not layout.piece_of(1000)


def test_tiles_with_known_positions_make_the_picture_that_they_were_cut_from(tmp_path):
    scanning = Scanning(tmp_path)
    for field, (left, top) in enumerate([(0, 0), (600, 0), (0, 450), (600, 450)]):
        position = np.array([left + 5000, top + 70]) * UM_PER_PX
        scanning.stitcher.add(field, VIEW_PX, None, {}, position_um=position)
        tile = ground()[top:, left:][:480, :640]
        scanning.recorder.add(field, tile, np.ones((1, 1), bool), None, [])
    layout = scanning.finish()
    build_scan(tmp_path, layout)
    assert layout.size_px == (1240, 930)
    assert difference(Scan(tmp_path).read(0, 0, 1240, 930), ground()[:930, :1240]) < 2.5


def test_vignetting_and_flicker_leave_no_step_at_a_seam(tmp_path):
    y, x = np.ogrid[-1:1:480j, -1:1:640j]
    scanning = Scanning(tmp_path)
    for number in range(12):
        row, column = divmod(number, 4)
        rgb, truth = view_at(100 + 300 * (3 - column if row % 2 else column), 20 + 330 * row)
        light = (0.9 + 0.03 * (-1) ** number) * (1 - 0.12 * (x**2 + y**2))
        scanning.follow_on((rgb * light[..., None]).astype(np.uint8), truth)
    picture = painted(tmp_path, scanning.finish(), field=5)
    glass = view_at(700, 350)[0].min(axis=2) > 240
    assert np.ptp(np.percentile(picture[..., 1][glass], [10, 90])) < 8


def test_real_hand_moved_frames_make_one_piece_that_repeats_each_of_them(tmp_path, data):
    frames = [read_image(path) for path in find_images(data / "hand_sweep")[::3]]
    marks = [find_landmarks(rgb, UM_PER_PX) for rgb in frames]
    scanning, position = Scanning(tmp_path), np.zeros(2)
    for rgb, before, after in zip(frames, [marks[0], *marks], marks, strict=False):
        position = position + align(after, before).shift / UM_PER_PX
        scanning.follow_on(rgb, translation(position))
    layout = scanning.finish()
    build_scan(tmp_path, layout)
    whole = Scan(tmp_path).read(0, 0, *layout.size_px)
    assert len(layout.pieces) == 1
    for field, rgb in enumerate(frames):
        seen = cv2.warpAffine(
            whole, layout.matrices[field], (960, 720), flags=cv2.WARP_INVERSE_MAP + 1
        )
        edges = [
            cv2.Laplacian(cv2.GaussianBlur(np.float32(a[..., 1]), (0, 0), 2), cv2.CV_32F)
            for a in (seen, rgb)
        ]
        assert np.corrcoef(edges[0][9:-9, 9:-9].ravel(), edges[1][9:-9, 9:-9].ravel())[0, 1] > 0.9
