"""From the sweep to the stick: a scan is kept, waits its turn, and is deleted only when it may."""

import errno
import shutil
from dataclasses import replace
from threading import Event
from types import SimpleNamespace

import cv2
import pytest

from edge_app.errors import InputError
from edge_app.scan import recording
from edge_app.scan.tiles import Scan, has_scan
from edge_app.service.scan_keeper import ScanKeeper
from edge_app.stick import layout as stick
from edge_app.stick import scans as on_sticks
from edge_app.store import files, scans, slides
from tests.clinic import Clinic
from tests.device import Device, sweep_frames
from tests.scans import swept_slide


def tend(owner):
    ScanKeeper(owner.controls, Event(), lambda: None).tend()


@pytest.fixture
def clinic(tmp_path):
    return Clinic(tmp_path)


@pytest.fixture
def small(tmp_path, monkeypatch):
    """A stick whose `room` a test sets. Its files take whole clusters, as on FAT."""
    medium, usage = SimpleNamespace(folder=tmp_path / "stick", room=10**9), shutil.disk_usage
    medium.root = medium.folder / stick.ROOT
    medium.used = lambda: sum(-(-p.stat().st_size // 2**15) * 2**15 for p in medium.root.rglob("*"))
    medium.has = lambda slide: has_scan(stick.slide_folder(medium.root, slide.uuid))

    def disk_usage(path):
        is_stick = path.is_relative_to(medium.folder)
        return SimpleNamespace(free=medium.room - medium.used()) if is_stick else usage(path)

    monkeypatch.setattr(shutil, "disk_usage", disk_usage)
    return medium


def test_a_sweep_that_a_restart_cut_in_two_ends_as_one_whole_scan(tmp_path):
    device, frames = Device(tmp_path), sweep_frames()
    slide = device.loop.start("K-1")
    device.show(frames[:18])
    device.loop.close()
    device = Device(tmp_path)
    device.loop.start("K-1")
    device.show(frames[14:])
    device.loop.finish()
    tend(device)
    manifest = Scan(device.store.slide_folder(slide.uuid)).manifest
    assert (len(manifest.pieces), manifest.lost_views) == (1, 0)
    assert manifest.width > 640 + 0.9 * 29 * 640 * 2.5 / 30


def test_what_the_camera_shows_after_the_finish_reaches_the_page_and_no_count(tmp_path):
    device, frames = Device(tmp_path), sweep_frames()
    device.loop.start("K-1")
    device.show(frames[:6])
    slide = device.loop.finish()
    closer = cv2.resize(frames[5].rgb[180:300, 240:400], None, fx=4, fy=4)
    device.show([*frames[6:12], replace(frames[12], rgb=closer)])
    assert device.status.frame is closer and device.status.slide is None
    assert slides.find(device.store, slide.uuid) == slide


def test_a_disk_that_fills_in_a_sweep_costs_the_scan_and_not_the_result(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    device, frames = Device(tmp_path), sweep_frames()
    device.loop.start("K-1")
    device.show(frames[:12])
    early = device.cells
    monkeypatch.setattr(recording, "write_whole", refuse)
    device.show(frames[12:])
    slide = device.loop.finish()
    tend(device)
    assert slide.outcome and slide.squamous_cells > 1.3 * early
    assert Scan(device.store.slide_folder(slide.uuid)).manifest.lost_views


def test_a_scan_that_was_sealed_is_not_built_again_from_the_views_that_are_left(clinic):
    folder = clinic.store.slide_folder(swept_slide(clinic, "K-1").uuid)
    whole = scans.identity(folder)
    (folder / "views").mkdir()
    (folder / "views/3.view").write_bytes(b"left by a power cut")
    tend(clinic)
    assert scans.identity(folder) == whole and not scans.is_waiting(folder)


def test_a_small_stick_takes_every_result_and_the_scan_of_highest_risk(clinic, small):
    mild = swept_slide(clinic, "K-1", risk=0.4)
    assert clinic.visit(small.folder) == [] and small.has(mild)
    grave = swept_slide(clinic, "K-2", risk=0.9)
    scan_bytes = on_sticks._size(clinic.store.slide_folder(mild.uuid) / "scan")
    result_bytes = on_sticks._size(stick.slide_folder(small.root, mild.uuid)) - scan_bytes
    small.room = small.used() + result_bytes + 2_000_000 + scan_bytes // 2

    (problem,) = clinic.visit(small.folder)
    assert "K-1" in problem and "did not fit" in problem
    assert [record.code for record in stick.read_stick(small.root)] == ["K-1", "K-2"]
    assert small.has(grave) and not small.has(mild)
    note = stick.slide_folder(small.root, mild.uuid) / "NO-SCAN.txt"
    assert "did not fit" in note.read_text()

    small.room *= 2
    assert clinic.visit(small.folder) == [] and small.has(mild) and not note.exists()
    assert files.is_whole(stick.slide_folder(small.root, mild.uuid) / "scan")


def test_a_scan_that_is_not_ready_or_is_damaged_is_named(clinic, small):
    slide = swept_slide(clinic, "K-1", built=False)
    assert "still being stitched" in clinic.visit(small.folder)[0]
    tend(clinic)
    (clinic.store.slide_folder(slide.uuid) / "scan/0/0_0.jpg").write_bytes(b"rot")
    assert "is damaged" in clinic.visit(small.folder)[0]
    assert small.has(slide) and clinic.visit(small.folder) == []
    with pytest.raises(InputError, match="is missing"):
        Scan(clinic.store.slide_folder(slide.uuid)).jpeg(0, 0, 0)


def test_a_result_displaces_any_scan_on_a_stick_but_the_only_copy(clinic, small, tmp_path):
    lost, collected, told = (swept_slide(clinic, name) for name in ("lost", "collected", "told"))
    neighbour = Clinic(tmp_path / "neighbour")
    theirs = swept_slide(neighbour, "theirs")
    for device in (clinic, neighbour):
        device.visit(small.folder)
    clinic.review(told, "NILM", on_glass=True)
    clinic.inform(told)
    scans.note_receipt(clinic.store.slide_folder(collected.uuid))  # from a second stick
    for slide in (lost, collected, told):
        scans.discard(clinic.store.slide_folder(slide.uuid))

    def left_after(deletions):
        for _ in range(deletions):
            on_sticks.make_way(clinic.store, small.root)
        return [slide.code for slide in (lost, collected, told, theirs) if small.has(slide)]

    assert left_after(2) == ["lost", "theirs"]
    assert left_after(2) == ["lost"]


def test_for_room_only_scans_with_their_own_receipt_or_a_normal_end_go(clinic, small, tmp_path):
    names = ("waiting", "recalled", "untold", "told", "collected")
    made = {name: swept_slide(clinic, name) for name in names}
    for name, slide in made.items():
        if name != "waiting":
            clinic.review(slide, "NILM" if "told" in name else "HSIL", on_glass=True)
            slides.acknowledge(clinic.store, slide.uuid)
    clinic.inform(made["told"])
    clinic.inform(made["recalled"])
    clinic.visit(small.folder)
    on_sticks.collect(small.root, made["collected"].uuid, tmp_path / "collection")
    clinic.visit(small.folder)

    def kept():
        return [name for name in names if has_scan(clinic.store.slide_folder(made[name].uuid))]

    tend(clinic)
    assert kept() == list(names)
    clinic.controls.settings = clinic.settings.model_copy(update={"reserve_mb": 10**9})
    tend(clinic)
    slides.make_room(clinic.store, 10**9)
    assert kept() == ["waiting", "recalled", "untold"]
