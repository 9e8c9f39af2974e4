import errno

import pytest

from edge_app.cases import worklist
from edge_app.cases.importing import import_table
from edge_app.console.pin import Pin
from edge_app.errors import InputError
from edge_app.settings import Settings, load_settings
from edge_app.store import files, slides, sticks
from edge_app.store.backup import MARK, back_up, restore
from edge_app.store.database import DATABASE, Store
from edge_app.store.identity import identity
from tests.device import Device, stored_slide


@pytest.fixture
def old(tmp_path):
    device = Device(tmp_path / "old")
    (device.store.folder / "settings.toml").write_text("site = 'Kisumu'")
    stored_slide(device.store, "A-1")
    stored_slide(device.store, "A-2", "inadequate")
    device.plug_in()
    return device.store


@pytest.fixture
def new(tmp_path):
    return Store(tmp_path / "new")


def everything(store):
    return [
        (slide.as_file(), (store.slide_folder(slide.uuid) / slides.RESULT).read_bytes())
        for slide in slides.select(store, "ORDER BY seq")
    ]


def test_replacement_gets_slides_settings_and_sticks_but_keeps_its_own_secrets(old, new, tmp_path):
    own = identity(new), Pin(new).value
    assert back_up(old, tmp_path / "backup") == (2, [])
    assert restore(new, tmp_path / "backup") == (2, [])
    assert everything(new) == everything(old)
    assert [(stick.number, stick.in_use) for stick in sticks.all_sticks(new)] == [(1, False)]
    assert load_settings(new.folder).site == "Kisumu"
    assert (identity(new), Pin(new).value) == own
    assert not (new.folder / "calibration").exists()
    again = stored_slide(new, "A-1", "no_suspicious_cells")
    assert (again.seq, again.earlier_review) == (3, True)


def test_backup_holds_no_secret(old, tmp_path):
    password = identity(old).wifi_password.encode()
    back_up(old, tmp_path / "backup")
    stored = [path.read_bytes() for path in (tmp_path / "backup").rglob("*") if path.is_file()]
    assert not any(password in content or b"secret.identity" in content for content in stored)


def test_neither_backup_nor_restore_overwrites_anything(old, tmp_path):
    back_up(old, tmp_path / "backup")
    with pytest.raises(InputError, match="not empty"):
        back_up(old, tmp_path / "backup")
    with pytest.raises(InputError, match="already holds slides"):
        restore(old, tmp_path / "backup")


def test_damaged_backup_is_refused_and_then_gives_its_whole_slides(old, new, tmp_path):
    backup = tmp_path / "backup"
    back_up(old, backup)
    (backup / "slides" / slides.with_code(old, "A-2")[0].uuid / slides.RECORD).write_bytes(b"{")
    with pytest.raises(InputError, match="damaged"):
        restore(new, backup)
    assert everything(new) == []
    (backup / MARK).unlink()
    count, problems = restore(new, backup)
    assert count == 1
    assert "left out" in problems[0]


def test_backup_that_was_never_finished_is_refused(old, new, tmp_path):
    back_up(old, tmp_path / "backup")
    (tmp_path / "backup" / files.CHECKSUMS).unlink()
    with pytest.raises(InputError, match="incomplete"):
        restore(new, tmp_path / "backup")


def test_slides_outlive_their_database_with_their_corrected_codes(old, new):
    slides.change_code(old, slides.with_code(old, "A-2")[0], "A-7")
    before = everything(old)
    old.close()
    (old.folder / DATABASE).write_bytes(b"ruined")
    assert restore(new, old.folder)[0] == 2
    assert everything(new) == before
    assert slides.with_code(new, "A-7")
    assert (new.folder / "calibration/10x.profile").exists()


def test_damaged_slide_is_named_by_backup_and_by_restore(old, new, tmp_path):
    (old.slide_folder(slides.with_code(old, "A-2")[0].uuid) / slides.RESULT).write_bytes(b"rot")
    for _, (problem,) in (back_up(old, tmp_path / "backup"), restore(new, tmp_path / "backup")):
        assert "A-2 are damaged" in problem


def test_scans_are_backed_up_as_far_as_they_fit(old, new, tmp_path, monkeypatch):
    uuids = [slide.uuid for slide in slides.select(old, "ORDER BY seq")]
    for uuid in uuids:
        files.write_sealed(old.slide_folder(uuid) / "scan", {"0/1.jpg": b"tile"})

    def copy(source, target, real=files.copy):
        if source.suffix == ".jpg" and uuids[0] in source.parts:
            raise OSError(errno.ENOSPC, "full")
        return real(source, target)

    monkeypatch.setattr(files, "copy", copy)
    assert "the scans of 1 did not fit" in back_up(old, tmp_path / "backup")[1][0]
    assert restore(new, tmp_path / "backup") == (2, [])
    assert [files.is_whole(new.slide_folder(uuid) / "scan") for uuid in uuids] == [False, True]


def test_hpv_results_that_were_imported_before_the_restore_are_kept(old, new, tmp_path):
    back_up(old, tmp_path / "backup")
    import_table(new, Settings(), b"code,hpv\nA-2,16", tmp_path / "hpv.csv")
    restore(new, tmp_path / "backup")
    assert [entry.case.code for entry in worklist.page(new, "recall")] == ["A-2"]
