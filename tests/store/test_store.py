import sqlite3
import time
from contextlib import closing, suppress

import pytest
from filelock import FileLock, Timeout
from hypothesis import given
from hypothesis import strategies as st

from edge_app.errors import InputError
from edge_app.store import clock, codes, files, identity, slides
from edge_app.store.database import DATABASE, Store, StoreError
from tests.device import begin_slide, stored_slide
from tests.slides import slide_result


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setattr(clock, "SYNCHRONISED", tmp_path / "synchronized")
    monkeypatch.setattr(clock, "HARDWARE_CLOCK", tmp_path / "since_epoch")
    return Store(tmp_path / "data")


def test_commits_are_flushed_to_a_write_ahead_log(store):
    assert store.query("PRAGMA journal_mode")[0][0] == "wal"
    assert store.query("PRAGMA synchronous")[0][0] == 2  # FULL


def test_no_connection_writes_or_checkpoints_while_another_does(store):
    unguarded = []

    def note(statement):
        with suppress(Timeout), FileLock(store.folder / "write.lock", timeout=0):
            unguarded.append(statement.split()[0])

    store._connection.set_trace_callback(note)
    store.put("key", 1)
    stored_slide(store)
    assert set(unguarded) == {"SELECT"}


def test_result_comes_back_as_it_was_stored_and_is_never_replaced(store):
    slide = stored_slide(store)
    with pytest.raises(LookupError):
        slides.finish(store, slide.uuid, slide_result("no_suspicious_cells"))
    result = slides.read_result(store.slide_folder(slide.uuid), slides.find(store, slide.uuid))
    assert result.to_bytes() == slide_result("review").to_bytes()


def test_two_slides_are_never_open_at_once(store):
    begin_slide(store, "A-1")
    with pytest.raises(sqlite3.IntegrityError):
        begin_slide(store, "A-2")


def test_damaged_result_is_named_and_not_read(store):
    slide = stored_slide(store)
    (store.slide_folder(slide.uuid) / slides.RESULT).write_bytes(slide_result(seed=1).to_bytes())
    with pytest.raises(InputError, match="A-1 is missing or damaged"):
        slides.read_result(store.slide_folder(slide.uuid), slide)


@pytest.mark.parametrize("keep_bytes", [0, 50, 20_000])
def test_database_that_was_cut_short_is_not_taken_for_a_new_one(store, keep_bytes):
    stored_slide(store)
    store.close()
    path = store.folder / DATABASE
    path.write_bytes(path.read_bytes()[:keep_bytes])
    with pytest.raises(StoreError, match="papscreen restore"):
        Store(store.folder).check()


def test_database_of_a_newer_release_is_left_alone(store):
    store.query("PRAGMA user_version = 99")
    with pytest.raises(StoreError, match="newer"):
        Store(store.folder)


def test_card_cloned_into_another_board_gets_its_own_identity_and_labels(
    store, tmp_path, monkeypatch
):
    serial = tmp_path / "serial-number"
    monkeypatch.setattr(identity, "BOARD_SERIAL", serial)
    serial.write_text("1000aaaa\0")
    first, slide = identity.identity(store), stored_slide(store)
    codes.new_labels(store, 3)
    store.put("secret.pin", "123456")
    assert identity.identity(Store(store.folder)) == first

    serial.write_text("1000bbbb\0")
    clone = identity.identity(store)
    assert clone.device != first.device
    assert clone.wifi_password != first.wifi_password
    assert (store.get("secret.pin"), codes.next_label(store)) == (None, None)
    assert slides.find(store, slide.uuid).device == first.device


@pytest.mark.parametrize("jump_s", [-86_400, 3600])
def test_clock_is_trusted_from_being_set_until_it_jumps(store, monkeypatch, jump_s):
    unset = stored_slide(store, "A-1")
    clock.confirm(store)
    trusted = stored_slide(store, "A-2")
    monkeypatch.setattr(time, "time", lambda real=time.time: real() + jump_s)
    jumped = stored_slide(store, "A-3")
    assert [slide.clock_trusted for slide in (unset, trusted, jumped)] == [False, True, False]
    assert slides.unacknowledged(store) == [unset, trusted, jumped]


def test_after_a_restart_only_a_hardware_clock_vouches_for_the_time(store, monkeypatch):
    clock.confirm(store)
    monkeypatch.setattr(clock, "boot_id", lambda: "another boot")
    assert not clock.is_trusted(store)
    clock.HARDWARE_CLOCK.write_text(str(int(time.time())))
    assert clock.is_trusted(store)


def test_time_before_the_last_slide_is_not_trusted_whoever_vouches(store, monkeypatch):
    clock.SYNCHRONISED.touch()
    assert stored_slide(store).clock_trusted
    monkeypatch.setattr(time, "time", lambda real=time.time: real() - 600)
    assert not clock.is_trusted(store)


def test_label_with_any_one_slip_is_refused_even_where_all_codes_are_allowed(store):
    label = codes.new_labels(store, 40)[16]
    digits = label.replace("-", "")
    assert codes.checked(store, digits, "X") == label
    slips = {digits[:i] + d + digits[i + 1 :] for i in range(12) for d in ["", *"0123456789"]}
    slips |= {digits[:i] + d + digits[i:] for i in range(13) for d in "0123456789"}
    slips |= {digits[:i] + digits[i + 1] + digits[i] + digits[i + 2 :] for i in range(11)}
    accepted = set()
    for slip in slips - {digits}:
        try:
            accepted.add(codes.checked(store, slip, ".+"))
        except codes.CodeError:
            continue
    assert accepted == set()


def test_sheets_never_repeat_a_label_and_site_codes_do_not_disturb_their_order(store):
    first, second = codes.new_labels(store, 2), codes.new_labels(store, 2)
    assert len({*first, *second}) == 4
    stored_slide(store, first[1])
    stored_slide(store, f"{second[0][:-2]}x")
    assert codes.next_label(store) == second[0]


@given(st.data())
def test_sealed_folder_is_not_whole_after_any_file_is_cut_short(tmp_path_factory, data):
    folder = tmp_path_factory.mktemp("sealed")
    files.write_sealed(folder, {"a.txt": b"one", "cells/b.jpg": b"two"})
    assert files.is_whole(folder)
    path = folder / data.draw(st.sampled_from(["a.txt", "cells/b.jpg", files.CHECKSUMS]))
    kept = path.read_bytes()[: data.draw(st.integers(0, path.stat().st_size - 1))]
    path.write_bytes(kept)
    # The list itself is written under another name and renamed, so it cannot end at a line.
    assert not files.is_whole(folder) or kept.endswith(b"\n")


def test_checksums_cannot_name_a_file_outside_their_folder(tmp_path):
    (tmp_path / "secret").write_bytes(b"x")
    files.write_sealed(tmp_path / "slide", {}, kept={"../secret": files.sha256(b"x")})
    assert files.listed(tmp_path / "slide") == {}


def test_second_process_may_read_but_not_screen(store):
    stored_slide(store)
    with store.exclusive(), closing(Store(store.folder)) as second:
        assert len(slides.unacknowledged(second)) == 1
        with pytest.raises(StoreError, match="another papscreen"), second.exclusive():
            pass
