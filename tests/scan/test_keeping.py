import errno
import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from edge_app.errors import InputError
from edge_app.scan import recording
from edge_app.scan.building import build_scan
from edge_app.scan.recording import Recorder
from edge_app.scan.tiles import GROUND_PX, Scan, has_scan
from edge_app.store import files
from tests.scans import Scanning, view_at


def strip(folder, lefts=(100, 500, 900, 1300), **options):
    scanning = Scanning(folder, **options)
    for left in lefts:
        scanning.follow_on(*view_at(left, 100))
    return scanning


def marked(folder, mask, x, y):
    """The colour of a mask at a pixel of the scan, or `None`."""
    *colour, opacity = (
        Image.open(folder / "scan" / mask)
        .convert("RGBA")
        .getpixel((x // GROUND_PX, y // GROUND_PX))
    )
    return tuple(colour) if opacity else None


def test_a_built_scan_is_sealed_and_its_views_are_gone(tmp_path):
    build_scan(tmp_path, strip(tmp_path).finish())
    scan = Scan(tmp_path)
    assert files.is_whole(scan.folder) and not (tmp_path / "views").exists()
    assert (scan.manifest.levels, scan.manifest.lost_views) == (2, 0)
    whole, half = scan.read(0, 0, 1800, 470), scan.read(0, 0, 900, 235, level=1)
    assert np.abs(whole.reshape(235, 2, 900, 2, 3).mean(axis=(1, 3)) - half).mean() < 6
    ((corner, field),) = scan.fields()
    assert (field[-corner[1] :, -corner[0] :][:470, :1800] == whole).all()


def test_ground_that_was_not_examined_or_not_seen_is_marked(tmp_path):
    scanning = Scanning(tmp_path)
    scanning.follow_on(*view_at(100, 100), examined=np.array([[False, True, True, True]]))
    scanning.follow_on(*view_at(400, 300), examined=np.array([[False, False, True, True]]))
    build_scan(tmp_path, scanning.finish())
    places = [(50, 200), (400, 300), (400, 600), (800, 400), (850, 50)]
    assert [bool(marked(tmp_path, "unexamined.png", *at)) for at in places] == [1, 0, 1, 0, 0]
    assert [bool(marked(tmp_path, "unseen.png", *at)) for at in places] == [0, 0, 0, 0, 1]


@pytest.mark.parametrize(
    "damage", [lambda b: b[: len(b) // 2], lambda b: b"", lambda b: b[:5000] + bytes(99) + b[5099:]]
)
def test_a_view_that_a_power_cut_damaged_costs_only_its_own_ground(tmp_path, damage):
    layout = strip(tmp_path).finish()
    view = tmp_path / "views" / "3.view"
    view.write_bytes(damage(view.read_bytes()))
    build_scan(tmp_path, layout)
    assert Scan(tmp_path).manifest.lost_views == 1
    assert marked(tmp_path, "unseen.png", 1700, 200) and not marked(
        tmp_path, "unseen.png", 1350, 200
    )
    assert Scan(tmp_path).read(1300, 50, 100, 400).std() > 10


def test_a_build_that_is_cut_short_is_no_scan_and_can_be_done_again(tmp_path):
    layout = strip(tmp_path).finish()

    def cut(done, total):
        if done == total:
            raise OSError(errno.ENOSPC, "full")

    with pytest.raises(OSError, match="full"):
        build_scan(tmp_path, layout, cut)
    assert not has_scan(tmp_path)
    build_scan(tmp_path, layout)
    assert Scan(tmp_path).manifest.lost_views == 0


def test_a_filling_disk_keeps_its_reserve_and_leaves_the_scan_incomplete(tmp_path, monkeypatch):
    def usage(_):
        used = sum(file.stat().st_size for file in tmp_path.rglob("*.view"))
        return SimpleNamespace(free=1_250_000 - used)

    monkeypatch.setattr(shutil, "disk_usage", usage)
    scanning = strip(tmp_path, keep_free_mb=1)
    layout = scanning.finish()
    assert 0 < scanning.recorder.lost < 4 and usage(None).free > 10**6
    build_scan(tmp_path, layout)
    assert Scan(tmp_path).manifest.lost_views == scanning.recorder.lost
    assert not np.isnan(layout.place(3, (0, 0))).any()


def test_a_view_from_before_a_power_cut_never_stands_in_for_a_later_one(tmp_path, monkeypatch):
    strip(tmp_path).finish()

    def refuse(*_):
        raise OSError(errno.ENOSPC, "full")

    monkeypatch.setattr(recording, "write_whole", refuse)
    recorder = Recorder(tmp_path)
    recorder.add(3, view_at(0, 900)[0], np.ones((1, 1), bool), None, [])
    recorder.close()
    assert recording.read_view(tmp_path, 2) and not recording.read_view(tmp_path, 3)


def test_a_new_scan_replaces_an_old_one_and_nothing_else(tmp_path):
    own = [tmp_path / "scan" / "notes.txt", tmp_path / "views" / "1.jpg"]
    for file in own:
        file.parent.mkdir()
        file.write_text("the user's")
    build_scan(tmp_path, strip(tmp_path).finish())
    build_scan(tmp_path, strip(tmp_path, lefts=[100], fresh=True).finish())
    assert [path.name for path in tmp_path.glob("scan/*/*")] == ["0_0.jpg"]
    assert all(file.exists() for file in own)


def test_a_damaged_or_newer_scan_is_refused_by_name(tmp_path):
    with pytest.raises(InputError, match="no finished scan"):
        Scan(tmp_path)
    build_scan(tmp_path, strip(tmp_path, lefts=[100]).finish())
    (tmp_path / "scan/0/0_0.jpg").write_bytes(b"")
    with pytest.raises(InputError, match=r"0_0\.jpg is damaged"):
        Scan(tmp_path).read(0, 0, 9, 9)
    (tmp_path / "scan/scan.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(InputError, match="format 2"):
        Scan(tmp_path)
