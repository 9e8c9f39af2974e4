"""Brings a data folder of any earlier release up to date. A new folder takes the same steps.

Each step is `schema/N.sql` and any Python beside it, committed as one with the new version number.
Files are changed before that commit, in ways that may be repeated. So after a power cut the step
has either happened or will run again.
"""

import re
import sqlite3
from collections.abc import Callable
from pathlib import Path

from edge_app.atomic import write_whole
from edge_app.settings import MAX_BYTES, Settings, settings_file
from edge_app.slide.assumed_risk import assumed_risk

VERSION = 2
SCHEMA = Path(__file__).parent / "schema"
_QUOTED = re.compile(r"""#.*|'[^'\n]*'|"(?:[^"\\\n]|\\.)*\"""")
_BACKSLASH = re.compile(r"""(\\[\\"]|\\u[0-9A-Fa-f]{4})|\\""")


def migrate(connection: sqlite3.Connection, folder: Path, version: int) -> None:
    """From `version`, which is 0 for an empty database."""
    connection.create_function("assumed_risk", 2, assumed_risk)
    for step in range(version + 1, VERSION + 1):
        with connection:
            connection.executescript(f"BEGIN; {(SCHEMA / f'{step}.sql').read_text('utf-8')}")
            for change in _BESIDE_THE_SQL.get(step, ()):
                change(folder)
            connection.execute(f"PRAGMA user_version = {step}")


def mend_settings(folder: Path) -> None:
    """Release 0.1.0 read some files that are not TOML. Writes such a file as it was understood."""
    path = settings_file(folder)
    if not path.exists() or path.stat().st_size > MAX_BYTES:
        return
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:  # it was refused then, and is refused now
        return
    if (mended := _as_toml(text)) != text:
        write_whole(path, mended.encode())


def _as_toml(text: str) -> str:
    """Makes TOML of a title line, of Excel's trailing semicolons, and of "C:\\new" or "\\d+"."""
    text = re.sub(r"(?m)(?<![; \t])[; \t]+$", "", text)
    title = re.match(r"\s*([^\W\d]\w*+)[^=\n]*(\n|$)", text)
    if title and title[1].lower() not in Settings.model_fields:  # or a setting lacks its =
        text = f"{text[: title.start(1)]}# {text[title.start(1) :]}"

    def literal(quoted: re.Match[str]) -> str:
        if not quoted[0].startswith('"'):
            return quoted[0]
        return _BACKSLASH.sub(lambda escape: escape[1] or "\\\\", quoted[0])

    return _QUOTED.sub(literal, text)


_BESIDE_THE_SQL: dict[int, tuple[Callable[[Path], None], ...]] = {2: (mend_settings,)}
