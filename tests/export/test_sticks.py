import csv
import errno
import shutil
import subprocess
from pathlib import Path

import pytest

from edge_app.cases import actions
from edge_app.console.controls import StickState
from edge_app.reports.review_file import dump_reviews
from edge_app.service import stick_watch
from edge_app.stick import exchange, slide_copy
from edge_app.stick import layout as stick
from edge_app.stick.visit import last_visit
from edge_app.store import clock, files, slides, sticks
from tests.clinic import Clinic, review_of
from tests.device import Device, begin_slide, stored_slide


@pytest.fixture
def device(tmp_path):
    device = Device(tmp_path)
    stored_slide(device.store, "A-1", "no_suspicious_cells")
    stored_slide(device.store, "A-2", "review")
    return device


def codes_on(root):
    return [record.code for record in stick.read_stick(root)]


def replug(device, root):
    root.parent.rename(device.store.folder.parent / "pocket")
    device.sticks.poll()
    assert device.sticks.status.state is StickState.ABSENT
    (device.store.folder.parent / "pocket").rename(root.parent)
    device.sticks.poll()


def register(root):
    with (root / "register.csv").open(encoding="utf-8-sig", newline="") as table:
        return list(csv.DictReader(table))


def test_enrolled_stick_gets_every_finished_slide_with_checksums_that_hold(device):
    begin_slide(device.store, "A-3")
    root = device.plug_in()
    assert device.sticks.status.state is StickState.SAFE_TO_REMOVE
    assert [row["code"] for row in register(root)] == codes_on(root) == ["A-1", "A-2"]
    assert (root / "index.html").exists()
    for folder in root.glob("slides/*"):
        assert {"report.html", "result.json", "cells.csv", "fhir.json"} <= set(files.listed(folder))
        assert any(folder.glob("cells/*.jpg"))
    for folder in (root, *root.glob("slides/*")):
        subprocess.run(["sha256sum", "--check", "--quiet", "SHA256SUMS"], cwd=folder, check=True)


def test_unknown_stick_is_not_written_to(device):
    root = device.plug_in(enrol=False)
    assert device.sticks.status.state is StickState.UNKNOWN
    assert list(root.parent.iterdir()) == []


def test_stick_of_another_device_is_unknown_until_enrolled_here_too(device, tmp_path):
    other = Device(tmp_path / "other", sticks=device.settings.sticks)
    stored_slide(other.store, "B-1")
    root = other.plug_in()
    device.plug_in(enrol=False)
    assert codes_on(root) == ["B-1"]
    device.plug_in()
    assert sorted(row["code"] for row in register(root)) == ["A-1", "A-2", "B-1"]


def test_revoked_stick_gets_nothing_and_its_receipts_count_for_nothing(device):
    root = device.plug_in()
    sticks.revoke(device.store, 1)
    stick.write_receipt(root, stick.read_stick(root))
    stored_slide(device.store, "A-3")
    replug(device, root)
    assert device.sticks.status.state is StickState.UNKNOWN
    assert (codes_on(root), len(slides.unacknowledged(device.store))) == (["A-1", "A-2"], 3)


def test_slides_go_to_every_stick_until_their_receipt_is_back(device):
    root = device.plug_in()
    stick.write_receipt(root, stick.read_stick(root)[:1])
    (root / "receipts/cut.json").write_text('{"format": 1, "sli')
    replug(device, root)
    assert "cut.json is damaged" in device.sticks.status.problems[0]
    shutil.rmtree(root.parent)
    assert codes_on(device.plug_in("sdb1")) == ["A-2"]


def test_receipt_for_a_code_since_corrected_does_not_hold_the_correction_back(device):
    root = device.plug_in()
    stick.write_receipt(root, stick.read_stick(root))
    slides.change_code(device.store, slides.with_code(device.store, "A-2")[0], "A-7")
    replug(device, root)
    assert codes_on(root) == ["A-1", "A-7"]


def test_slide_finished_while_the_stick_stays_in_is_exported(device):
    root = device.plug_in()
    device.screen("A-3")
    device.sticks.poll()
    assert codes_on(root) == ["A-1", "A-2", "A-3"]


@pytest.mark.parametrize(
    ("fault", "state"),
    [
        (errno.ENOSPC, StickState.FULL),
        (errno.EROFS, StickState.READ_ONLY),
        (errno.EIO, StickState.FAILED),
    ],
)
@pytest.mark.parametrize("share_written", [0, 0.7, 0.99])
def test_stick_that_fails_loses_nothing_and_the_next_try_completes(
    device, monkeypatch, fault, state, share_written
):
    root = device.plug_in()
    room = [share_written * sum(path.is_file() for path in root.rglob("*")) - 1]
    shutil.rmtree(root / "slides")

    def failing(path, data, write=Path.write_bytes):
        room[0] -= 1
        write(path, data if room[0] > 0 else data[:5])
        if room[0] <= 0:
            raise OSError(fault, "the stick failed")

    with monkeypatch.context() as medium:
        medium.setattr(Path, "write_bytes", failing)
        replug(device, root)
    assert device.sticks.status.state is state
    assert not files.is_whole(root)
    assert all(files.is_whole(stick.slide_folder(root, r.uuid)) for r in stick.read_stick(root))
    if share_written == 0.7:
        assert codes_on(root) == ["A-2"], "the urgent slide goes first"
    replug(device, root)
    assert device.sticks.status.state is StickState.SAFE_TO_REMOVE
    assert (codes_on(root), files.is_whole(root)) == (["A-1", "A-2"], True)


def test_stick_that_garbles_what_it_is_given_is_never_safe_to_remove(device, monkeypatch):
    root = device.plug_in()
    stored_slide(device.store, "A-3")
    write = Path.write_bytes
    monkeypatch.setattr(Path, "write_bytes", lambda path, data: write(path, data[::-1]))
    replug(device, root)
    assert device.sticks.status.state is StickState.FAILED


def test_file_that_rotted_on_the_stick_is_written_again(device):
    root = device.plug_in()
    picture = next(root.glob("slides/*/cells/*.jpg"))
    sound = picture.read_bytes()
    picture.write_bytes(b"rot")
    replug(device, root)
    assert picture.read_bytes() == sound


def test_unknown_stick_that_replaces_an_enrolled_one_midway_gets_nothing(device, monkeypatch):
    root = device.plug_in()

    def swapped_meanwhile(*_):
        shutil.rmtree(root)
        return {}

    monkeypatch.setattr(slide_copy, "drawn_files", swapped_meanwhile)
    stored_slide(device.store, "A-3")
    replug(device, root)
    assert not root.exists()


def test_slide_damaged_on_the_device_is_named_and_holds_no_other_back(device):
    damaged = slides.with_code(device.store, "A-2")[0]
    (device.store.slide_folder(damaged.uuid) / slides.RESULT).write_bytes(b"")
    root = device.plug_in()
    assert "A-2 is damaged" in device.sticks.status.problems[0]
    assert [row["outcome"] for row in register(root)] == ["no_suspicious_cells", "review"]


def test_stick_is_safe_to_remove_only_once_it_is_unmounted(device, tmp_path, monkeypatch):
    point = device.settings.sticks / "sda1"
    monkeypatch.setattr(stick_watch, "MOUNTS", tmp_path / "mounts")
    stick_watch.MOUNTS.write_text(f"systemd-1 {point} autofs rw\n/dev/sda1 {point} vfat rw\n")
    device.plug_in()
    assert device.sticks.status.state is StickState.EXPORTING
    stick_watch.MOUNTS.write_text(f"systemd-1 {point} autofs rw\n")
    device.sticks.poll()
    assert device.sticks.status.state is StickState.SAFE_TO_REMOVE


def test_codes_stay_text_in_the_register_and_out_of_file_names(device):
    typed = ["<b>", "=1+1", "../x", "A:1", "Ñandú 7", "007", 'a;"b",c']
    for code in typed:
        stored_slide(device.store, code, "inadequate")
    root = device.plug_in()
    assert codes_on(root)[2:] == typed
    shown = [row["code"] for row in register(root)][2:]
    assert shown == ["<b>", "'=1+1", "../x", "A:1", "Ñandú 7", "'007", 'a;"b",c']
    assert all(path.name.isascii() and ":" not in path.name for path in root.rglob("*"))


def test_corrected_code_is_not_copied_until_the_stick_that_stays_in_has_it(device):
    root = device.plug_in()
    actions.correct_code(device.store, slides.with_code(device.store, "A-2")[0], "A-7", "T1")
    assert slides.count_not_copied(device.store) == 1
    device.sticks.poll()
    assert (codes_on(root), slides.count_not_copied(device.store)) == (["A-1", "A-7"], 0)
    assert not any(b"A-2" in path.read_bytes() for path in root.glob("slides/*/*.json"))


def test_review_that_one_stick_brings_reaches_the_other_while_both_are_in(device):
    first, second = device.plug_in(), device.settings.sticks / "sdb1/papscreen"
    exchange.enrol(device.store, second)
    (second.parent / "review.csv").write_bytes(
        dump_reviews([review_of(stick.read_stick(first)[1], "HSIL")])
    )
    for _ in range(2):
        device.sticks.poll()
    assert [row["final_result"] for row in register(first)] == ["", "HSIL"]


def test_history_that_rotted_on_a_shared_stick_stops_no_other_device(device, tmp_path):
    other = Clinic(tmp_path / "other")
    other.type_in(other.screen("B-1"), "age", "41")
    other.visit(device.settings.sticks / "sda1")
    (file,) = device.settings.sticks.glob("sda1/papscreen/history/*")
    file.write_text(file.read_text().replace('"41"', '"4q"'))
    assert len(register(device.plug_in())) == 3


def test_whole_copy_on_the_stick_mends_a_damaged_one_on_the_device(device):
    root, (slide,) = device.plug_in(), slides.with_code(device.store, "A-2")
    (device.store.slide_folder(slide.uuid) / slides.RESULT).write_bytes(b"rot")
    actions.correct_code(device.store, slide, "A-7", "T1")
    replug(device, root)
    assert "mended from the stick" in device.sticks.status.problems[0]
    for folder in (device.store.slide_folder(slide.uuid), stick.slide_folder(root, slide.uuid)):
        assert files.is_whole(folder) and slides.has_result(folder, slide)


def test_visit_says_what_the_stick_took_and_brought(device):
    root = device.plug_in()
    first, second = stick.read_stick(root)
    stick.write_receipt(root, [first])
    (root / "reviews/r.csv").write_bytes(dump_reviews([review_of(second, "LSIL")]))
    stored_slide(device.store, "A-3")
    replug(device, root)
    device.sticks.poll()
    wanted = {"number": 1, "copied": 1, "reviews": 1, "receipts": 1, "recovered": 0}
    assert wanted.items() <= last_visit(device.store).items()


@pytest.mark.parametrize("has_receipt", [False, True])
def test_slide_whose_glass_is_asked_for_is_kept_and_goes_to_other_sticks(device, has_receipt):
    root, (slide,) = device.plug_in(), slides.with_code(device.store, "A-2")
    stick.write_receipt(root, [slide] * has_receipt)
    (root / "reviews/r.csv").write_bytes(dump_reviews([review_of(slide, "needs-glass")]))
    replug(device, root)
    slides.make_room(device.store, 10**9)
    shutil.rmtree(root.parent)
    assert "A-2" in codes_on(device.plug_in("sdb1"))


def test_result_and_follow_up_reach_a_stick_that_holds_the_only_pictures(tmp_path):
    clinic, root = Clinic(tmp_path), tmp_path / "stick/papscreen"
    slide = clinic.screen("K-1")
    clinic.visit(root.parent)
    (root / "reviews/r.csv").write_bytes(dump_reviews([review_of(slide, "HSIL")]))
    clinic.visit(root.parent)
    slides.make_room(clinic.store, 10**9)
    clinic.follow_up(slide, "colposcopy", "CIN3")
    clinic.follow_up(slide, "treated")
    assert clinic.visit(root.parent) == [] and clinic.record(slide).purged
    (row,), today = register(root), str(clock.now().date())
    assert (row["final_result"], row["histology"], row["treated_on"]) == ("HSIL", "CIN3", today)
    folder = stick.slide_folder(root, slide.uuid)
    assert files.is_whole(folder) and slides.has_result(folder, slide)
    for name in ("report.html", "fhir.json"):
        assert all(
            text in (folder / name).read_text() for text in ("HSIL, by R1", "CIN3", "Treated")
        )
