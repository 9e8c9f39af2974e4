"""The data folder and its SQLite database. The other modules here are functions on a `Store`."""

import json
import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from edge_app.errors import InputError
from edge_app.messages import _
from edge_app.store.migrations import VERSION, migrate

DATABASE = "papscreen.db"
LOCK = "papscreen.lock"
SLIDES = "slides"
_PATIENCE_S = 10


class StoreError(InputError):
    """A data folder that is damaged, too new or in use."""


class Store:
    """May be shared between threads: each gets a connection of its own."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._local = threading.local()
        self._turn = FileLock(folder / "write.lock", timeout=_PATIENCE_S)
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (folder / SLIDES).mkdir(exist_ok=True)
        with FileLock(folder / "schema.lock"), self._refusing():
            self._prepare()

    def query(
        self, sql: str, parameters: Sequence[object] | Mapping[str, object] = ()
    ) -> list[sqlite3.Row]:
        """Runs one statement. Outside `transaction`, a change is on disk when this returns."""
        reads = sql.lstrip().startswith(("SELECT", "PRAGMA"))
        with nullcontext() if reads else self._writing(), self._refusing():
            return self._connection.execute(sql, parameters).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Makes this thread's statements all or nothing. An inner one joins the outer one."""
        if self._connection.in_transaction:
            yield
            return
        with self._writing(), self._refusing(), self._connection:
            self.query("BEGIN IMMEDIATE")
            yield

    def get(self, key: str) -> Any:
        """The value that was `put` under this key, or `None`."""
        rows = self.query("SELECT value FROM state WHERE key = ?", [key])
        return json.loads(rows[0]["value"]) if rows else None

    def put(self, key: str, value: object) -> None:
        self.query("INSERT OR REPLACE INTO state VALUES (?, ?)", [key, json.dumps(value)])

    def slide_folder(self, uuid: str) -> Path:
        return self.folder / SLIDES / uuid

    def check(self) -> None:
        """Reads the whole database, so that damage shows now and not in the middle of a slide."""
        with self._refusing():
            (verdict,) = self.query("PRAGMA integrity_check(1)")[0]
            if verdict != "ok":
                raise sqlite3.DatabaseError(verdict.splitlines()[-1])

    def copy_to(self, other: "Store") -> None:
        """Replaces the other database, in one step, by this one as it is now."""
        with other._writing(), other._refusing():
            self._connection.backup(other._connection)

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Held by whoever screens or restores. Others may read and export meanwhile."""
        try:
            held = FileLock(self.folder / LOCK).acquire(timeout=0)
        except Timeout:
            raise StoreError(
                _("another papscreen is using %(folder)s; stop it first", folder=self.folder)
            ) from None
        with held:
            yield

    def close(self) -> None:
        """Closes this thread's connection."""
        self._connection.close()
        del self._local.connection

    @property
    def _connection(self) -> sqlite3.Connection:
        if not hasattr(self._local, "connection"):
            opened = sqlite3.connect(
                self.folder / DATABASE, timeout=_PATIENCE_S, isolation_level=None
            )
            opened.row_factory = sqlite3.Row
            # With NORMAL, a power cut undoes commits that were already reported.
            opened.executescript("PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON")
            self._local.connection = opened
        connection: sqlite3.Connection = self._local.connection
        return connection

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """SQLite before 3.51.3, as Pi OS has it, can lose commits if one connection writes while
        another checkpoints. A checkpoint is the tail of a commit, so writers take whole turns."""
        with ExitStack() as stack:
            try:
                stack.enter_context(self._turn.acquire(poll_interval=0.005))
            except OSError as error:  # includes the timeout
                raise self._unusable(error) from error
            yield

    def _unusable(self, cause: Exception) -> StoreError:
        return StoreError(
            _("%(file)s cannot be used: %(cause)s", file=self.folder / DATABASE, cause=cause)
        )

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
            raise  # faults of the program
        except sqlite3.OperationalError as error:
            raise self._unusable(error) from error
        except sqlite3.DatabaseError as error:
            raise StoreError(
                _(
                    "%(file)s is damaged (%(cause)s). Move %(folder)s aside, "
                    "and give that folder or a backup to `papscreen restore`",
                    file=self.folder / DATABASE,
                    cause=error,
                    folder=self.folder,
                )
            ) from error

    def _prepare(self) -> None:
        (version,) = self.query("PRAGMA user_version")[0]
        if version > VERSION:
            raise StoreError(
                _(
                    "%(folder)s was written by a newer papscreen; upgrade this one",
                    folder=self.folder,
                )
            )
        if version == VERSION:
            return
        if version == 0 and any((self.folder / SLIDES).iterdir()):
            raise sqlite3.DatabaseError("it is empty, though the folder holds slides")
        with self.exclusive():  # an older papscreen may still be screening here
            self.query("PRAGMA journal_mode = WAL")
            migrate(self._connection, self.folder, version)
