import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner
from filelock import FileLock

from edge_app.atomic import replacing
from edge_app.cases import worklist
from edge_app.cli import main
from edge_app.settings import load_settings
from edge_app.slide.rule import HIGH_RISK, LOW_RISK
from edge_app.store import files, reviews, slides
from edge_app.store.backup import MARK, restore
from edge_app.store.database import DATABASE, LOCK, Store, StoreError
from edge_app.store.migrations import SCHEMA, VERSION

RELEASED = Path(__file__).parents[1] / "released"
NOT_TOML = 'Our settings, March 2027\nsite = "Hill Clinic";;\ncode_pattern = "K-\\d+"\n'
POWER_CUT = """
import itertools, os, pathlib, shutil, sqlite3, sys
from edge_app.store.database import Store

def connect(*given, real=sqlite3.connect, **named):
    opened, count = real(*given, **named), itertools.count()
    opened.set_trace_callback(lambda statement: next(count) == last and os._exit(9))
    return opened

sqlite3.connect = connect
for last in itertools.count():
    folder = shutil.copytree(sys.argv[2], pathlib.Path(sys.argv[1], str(last)))
    if not os.fork():
        Store(folder)
        os._exit(0)
    if not os.wait()[1]:
        break
"""


@pytest.fixture
def old(tmp_path):
    """A data folder of release 0.1.0, whose settings only that release could read."""
    shutil.unpack_archive(RELEASED / "format-1.zip", tmp_path)
    (tmp_path / "device/settings.toml").write_text(NOT_TOML)
    return tmp_path / "device"


def version(folder):
    with closing(sqlite3.connect(folder / DATABASE)) as database:
        return database.execute("PRAGMA user_version").fetchone()[0]


def contents(store):
    return list(store._connection.iterdump()), (store.folder / "settings.toml").read_text()


def check_whole(store):
    (slide,) = slides.with_code(store, "K-1")
    assert slide.risk > (HIGH_RISK if slide.priority == "high" else LOW_RISK)
    assert slides.read_record(store.slide_folder(slide.uuid)).as_file() == slide.as_file()
    settings = load_settings(store.folder)
    assert (settings.site, settings.code_pattern) == ("Hill Clinic", r"K-\d+")
    assert (store.folder / "settings.toml").read_text().startswith("# Our settings")


def test_old_folder_gets_the_tables_of_a_new_one_and_keeps_its_content(old, tmp_path):
    store, tables = Store(old), "SELECT type, name, tbl_name FROM sqlite_schema ORDER BY name"
    assert [*map(tuple, store.query(tables))] == [
        *map(tuple, Store(tmp_path / "new").query(tables))
    ]
    assert version(old) == VERSION
    check_whole(store)


def test_power_cut_before_any_statement_changes_nothing_about_the_end(old, tmp_path):
    subprocess.run([sys.executable, "-c", POWER_CUT, tmp_path / "cut", old], check=True)
    cut = list((tmp_path / "cut").iterdir())
    assert {version(folder) for folder in cut} == {1, VERSION}
    wanted = contents(Store(old))
    for folder in cut:
        with closing(Store(folder)) as store:
            assert contents(store) == wanted


def test_each_woman_of_an_old_worklist_keeps_her_history_and_gets_one_safe_step(tmp_path):
    with closing(sqlite3.connect(tmp_path / DATABASE)) as database:
        for script in (SCHEMA / "1.sql", RELEASED / "cases-0.1.0.sql"):
            database.executescript(f"BEGIN; {script.read_text()} PRAGMA user_version = 1; COMMIT")
    store = Store(tmp_path)
    entries = {entry.case.code: entry for entry in worklist.page(store, "all")}
    assert {
        code: (e.step, bool(e.next.informed), e.next.is_open) for code, e in entries.items()
    } == {
        "told-1": ("tell", True, False),
        "repeat-1": ("repeat", True, False),
        "twice-1": ("tell", True, False),
        "unsat-1": ("tell", True, False),  # a new sample was read
        "recall-1": ("recall", True, True),  # she was told, and nothing says that she was treated
        "both-1": ("recall", False, True),  # she was last told that her sample was no good
        "fixed-1": ("recall", False, True),  # SCC became NILM, and nobody was asked to confirm
        "late-1": ("recall", False, True),
        "typo-2": ("review", False, True),
        "glass-1": ("glass", False, True),
        "new-1": ("glass", False, True),
    }
    assert [code for code, e in entries.items() if e.case.scans[0].is_unconfirmed] == ["fixed-1"]
    assert [entry.case.history[0].by for entry in worklist.page(store, "all", "typo-1")] == ["T1"]
    assert "glass-1" in [slide.code for slide in slides.to_send(store)]


def test_settings_are_mended_only_once(old):
    Store(old)
    (old / "settings.toml").write_text(NOT_TOML)
    Store(old)
    assert (old / "settings.toml").read_text() == NOT_TOML


def test_database_waits_while_the_old_release_is_running_but_the_installer_works(old):
    with FileLock(old / LOCK):
        with pytest.raises(StoreError, match="stop it first"):
            Store(old)
        arguments = ["configure", "--data-dir", str(old), "--language", "fr"]
        assert CliRunner().invoke(main, arguments).exit_code == 0
    assert (version(old), load_settings(old).language) == (1, "fr")


@pytest.mark.parametrize("is_backup", [True, False])
def test_old_backup_or_damaged_folder_is_migrated_as_it_is_restored(old, tmp_path, is_backup):
    if is_backup:
        with closing(sqlite3.connect(old / DATABASE)) as database, database:
            database.execute("DELETE FROM state WHERE key LIKE 'secret.%'")
        (old / MARK).write_text("A papscreen backup.")
        found = {str(path.relative_to(old)): path for path in old.rglob("*") if path.is_file()}
        files.seal(old, {name: files.sha256(path.read_bytes()) for name, path in found.items()})
    new = Store(tmp_path / "new")
    assert restore(new, old)[0] == 1
    check_whole(new)
    assert len(reviews.everything(new)) == is_backup
    assert version(old) == 1


def test_failed_write_leaves_the_old_file_and_no_draft(tmp_path):
    (tmp_path / "file").write_text("old")
    with pytest.raises(OSError, match="full"), replacing(tmp_path / "file") as draft:
        draft.write_text("half")
        raise OSError("full")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"file": "old"}
