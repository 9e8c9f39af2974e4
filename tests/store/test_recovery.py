"""A device dies some time after its last backup. Its sticks know what happened in between."""

import shutil

import pytest
from click.testing import CliRunner

from edge_app.cases import worklist
from edge_app.cli import main
from edge_app.reports.review_file import dump_reviews
from edge_app.stick import layout
from edge_app.store import files, slides, sticks
from edge_app.store.backup import back_up, restore
from edge_app.store.database import DATABASE
from tests.clinic import Clinic, review_of
from tests.device import begin_slide
from tests.slides import slide_result


@pytest.fixture
def old(tmp_path):
    return Clinic(tmp_path / "old")


@pytest.fixture
def stick(tmp_path):
    return tmp_path / "stick"


@pytest.fixture
def replace(old, tmp_path):
    """Backs up now. What it returns restores that backup to a new device."""

    def backed_up():
        back_up(old.store, tmp_path / "backup")
        return lambda name="new": restored(tmp_path / name, tmp_path / "backup")

    return backed_up


def restored(folder, source):
    new = Clinic(folder)
    restore(new.store, source)
    return new


def steps(clinic):
    entries = worklist.page(clinic.store, "all")
    return {entry.case.code: (entry.next, entry.case.age, entry.case.hpv) for entry in entries}


def test_stick_brings_back_slides_reviews_codes_and_follow_up(old, stick, replace, tmp_path):
    early, other = old.screen("K-1"), Clinic(tmp_path / "other")
    new = replace()
    late = old.screen("K-2")
    old.review(early)
    old.correct(early, "K-7")
    old.inform(early)
    old.review(late, "HSIL")
    old.type_in(late, "age", "41")
    old.follow_up(late, "colposcopy", "CIN3")
    other.screen("B-1")
    other.visit(stick)
    old.visit(stick)
    new = new()
    assert new.visit(stick) == []
    assert steps(new) == steps(old) and steps(new)["K-2"][0].step == "treat"
    assert files.is_whole(new.store.slide_folder(late.uuid))


def test_review_that_never_reached_the_old_device_recalls_on_the_new(old, stick, replace):
    new = replace()  # of a device with no slide yet
    slide = old.screen("K-1")
    old.visit(stick)
    (stick / "review.csv").write_bytes(dump_reviews([review_of(slide, "HSIL")]))
    new = new()
    new.screen("K-2")  # takes the number of K-1
    new.visit(stick)
    assert (new.entry(slide).step, len(steps(new))) == ("recall", 2)


def test_what_is_entered_after_a_restore_is_newer_than_the_stick(old, stick, replace):
    slide = old.screen("K-1")
    new = replace()
    for code, age in (("K-2", "30"), ("K-3", "31")):
        old.type_in(slide, "age", age)
        old.correct(slide, code)
    old.visit(stick)
    new = new()
    new.correct(slide, "K-7")
    new.type_in(slide, "age", "41")
    new.visit(stick)
    (copy,) = layout.read_stick(stick / layout.ROOT)
    assert (copy.code, copy.code_revision, new.entry(slide).case.age) == ("K-7", 3, 41)


def test_slide_that_was_open_in_the_backup_does_not_displace_its_result(old, stick, replace):
    begun = begin_slide(old.store, "K-1")
    new = replace()
    old.review(slides.finish(old.store, begun.uuid, slide_result()), "HSIL")
    old.visit(stick)
    new = new()
    slides.finish(new.store, slides.unfinished(new.store).uuid, slide_result("inadequate"))
    assert new.visit(stick) == []
    assert new.entry(begun).step == "recall"


def test_one_backup_restored_twice_loses_neither_devices_work(old, stick, replace):
    new = replace()
    second = new("second")
    second.review(slide := second.screen("K-1"), "HSIL")
    second.visit(stick)
    third = new("third")
    third.visit(stick)
    assert third.entry(slide).step == "recall"


def test_women_whose_slides_left_on_another_stick_keep_their_steps(old, stick, replace, tmp_path):
    early = old.screen("K-1")
    new = replace()
    old.correct(early, "K-7")
    old.review(late := old.screen("K-2"), "HSIL")
    old.visit(lost := tmp_path / "lost")
    layout.write_receipt(lost / layout.ROOT, [old.record(early), late])
    old.visit(lost)
    old.review(again := old.screen("K-2"))
    old.visit(stick)
    assert [record.uuid for record in layout.read_stick(stick / layout.ROOT)] == [again.uuid]
    new = new()
    assert new.visit(stick) == []
    assert steps(new) == steps(old) and new.entry(again).step == "recall"


def test_pictures_that_a_reviewer_needs_come_with_a_later_stick(old, stick, replace, tmp_path):
    new = replace()
    slide = old.screen("K-1")
    old.visit(stick)
    old.visit(emptied := tmp_path / "emptied")
    shutil.rmtree(emptied / "papscreen/slides")
    new = new()
    for each in (emptied, stick, emptied):
        assert new.visit(each) == []
    assert slides.has_result(layout.slide_folder(emptied / layout.ROOT, slide.uuid), slide)


def test_abnormal_slide_that_only_a_review_tells_of_is_reported(old, stick, replace):
    new = replace()
    old.review(old.screen("K-1"), "HSIL")
    old.visit(stick)
    for folder in ("slides", "history"):  # release 0.1.0 wrote no history
        shutil.rmtree(stick / "papscreen" / folder)
    assert "neither on this stick nor in the backup: 1" in new().visit(stick)[0]


def test_stick_gives_a_ruined_database_its_reviews_and_history_back(old, stick, tmp_path):
    old.review(slide := old.screen("K-1"), "LSIL")
    old.inform(slide)
    old.visit(stick)
    before = steps(old)
    old.store.close()
    (old.store.folder / DATABASE).write_bytes(b"ruined")
    new = restored(tmp_path / "new", old.store.folder)
    new.visit(stick)
    assert steps(new) == before


def test_stick_revoked_after_the_backup_gets_nothing_until_it_is_enrolled(old, stick, replace):
    old.visit(stick)
    new = replace()
    sticks.revoke(old.store, 1)
    new = new()
    new.screen("K-1")
    export = ["export", str(stick), "--data-dir", str(new.store.folder)]
    assert "may have been revoked" in CliRunner().invoke(main, export).stderr
    assert layout.read_stick(stick / layout.ROOT) == []
    assert "read back: 1" in CliRunner().invoke(main, [*export, "--enrol"]).stdout
