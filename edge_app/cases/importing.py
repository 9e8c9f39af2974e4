"""Ages and HPV results from a table, by code. No other column is read, or kept."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from edge_app.cases import actions
from edge_app.cases.case import HPV_GRAVITY, load
from edge_app.errors import InputError
from edge_app.messages import _
from edge_app.settings import Settings
from edge_app.store import codes
from edge_app.store.database import Store
from edge_app.store.history import Hpv, Kind
from edge_app.table import Row, parse_table, unaccented

MAX_BYTES = 450_000
MAX_ROWS = 2000
_CODES_NAMED = 20

_HEADINGS = {
    "code": ("slide", "slide_code", "sample_code", "patient_code", "lame", "code_lame"),
    "age": ("âge", "age_(years)", "age_years", "âge_(ans)"),
    "hpv": ("hpv_result", "hpv_test", "hpv_type", "vph", "résultat_hpv", "test_hpv"),
}
_LOOKS_LIKE = {"age": re.compile(r"(?<![a-z])age(?![a-z])"), "hpv": re.compile("hpv|vph")}
_NAMES_A_TYPE = re.compile(r"(?<![0-9])1[68](?![0-9])|genotyp")
_UNKNOWN = re.compile(
    r"|n/?a|\?|unknown|not (done|tested)|pending|invalide?|inconnu|non fait|en attente"
)
_NEGATIVE = re.compile(r"(hpv )?(neg\.?|negati(ve|f)|not detected|non detecte)")
_NOT_16_18 = re.compile(r"\b(non|not)[ -]?(hpv ?)?16 ?[/-] ?18")
_IDLE_WORDS = {"hpv", "hr", "high", "risk", "type", "types", "and", "or", "et", "ou", "pos"}
_IDLE_WORDS |= {"positive", "positif", "detected", "detecte"}
_OTHER_TYPES = {"other", "others", "autre", "autres"}
_OTHER_TYPES |= set(map(str, (31, 33, 35, 39, 45, 51, 52, 56, 58, 59, 66, 68)))


@dataclass
class Imported:
    codes: int = 0
    new: int = 0
    notes: list[str] = field(default_factory=list)


def import_table(store: Store, settings: Settings, data: bytes, file: Path) -> Imported:
    """All of the table or, with an `InputError`, none of it. Importing it again changes nothing."""
    wanted = _read(store, settings, data, file)
    done, differing, slideless = Imported(len(wanted)), [], []
    with store.transaction():
        for code, values in wanted.values():
            case = load(store, code)
            slideless += [] if case.scans else [code]
            for kind, value in values.items():
                held = str((case.age if kind is Kind.AGE else case.hpv) or "")
                was_undone = any(e.kind is kind and e.value == value for e in case.history)
                if held == value:
                    continue
                if was_undone or (held and not _is_graver(value, held)):
                    differing.append(code)
                else:
                    actions.add_detail(store, case.code, kind, value, settings.follow_up_months)
                    done.new += 1
    if differing:
        done.notes.append(
            _(
                "The device has another value for these, and kept it: %(codes)s",
                codes=_some(differing),
            )
        )
    if slideless:
        done.notes.append(
            _("These have no slide yet, so check their spelling: %(codes)s", codes=_some(slideless))
        )
    return done


def hpv_result(text: str) -> Hpv | None:
    """As laboratories write it. `None` for a test that was not done."""
    plain = " ".join(unaccented(text).split())
    if _UNKNOWN.fullmatch(plain):
        return None
    if _NEGATIVE.fullmatch(plain):
        return Hpv.NEGATIVE
    words = set(re.findall(r"[a-z]+|[0-9]+", _NOT_16_18.sub("other", plain))) - _IDLE_WORDS
    # "16-" is negative for 16, and a sign or a script that is not known here may say the same.
    may_deny = re.search(r"-\s*($|[,;/)])|[^a-z0-9 ,;:./()&+_-]", plain)
    if words and words <= {"16", "18", *_OTHER_TYPES} and not may_deny:
        return Hpv.TYPES_16_18 if words & {"16", "18"} else Hpv.OTHER
    raise InputError(_("Give the HPV result as 16/18, other or negative."))


def _is_graver(value: str, held: str) -> bool:
    return value in HPV_GRAVITY and held in HPV_GRAVITY[: HPV_GRAVITY.index(value)]


def _check_headings(rows: list[Row], file: Path) -> None:
    """A column of results must not be passed over because of its name."""
    headings = {heading for row in rows for heading in row.cells}
    patterns = [pair for pair in _LOOKS_LIKE.items() if pair[0] not in headings]
    for column, pattern in (*patterns, ("hpv", _NAMES_A_TYPE)):
        if alike := [heading for heading in headings if pattern.search(unaccented(heading))]:
            text = _(
                "%(file)s has a column %(found)s; put its values in one column named %(column)s",
                file=file,
                found=min(alike),
                column=column,
            )
            raise InputError(text)
    if headings.isdisjoint(_LOOKS_LIKE):
        raise InputError(_("%(file)s needs rows under a column age or hpv", file=file))


def _read(
    store: Store, settings: Settings, data: bytes, file: Path
) -> dict[str, tuple[str, dict[Kind, str]]]:
    """Each code once, with its values."""
    too_large = _("%(file)s has too many rows, or too much in them; split it", file=file)
    if len(data) > MAX_BYTES:
        raise InputError(too_large)
    other_names = {other: name for name, others in _HEADINGS.items() for other in others}
    rows = parse_table(data, file, ["code"], other_names)
    if len(rows) > MAX_ROWS:
        raise InputError(too_large)
    _check_headings(rows, file)
    wanted: dict[str, tuple[str, dict[Kind, str]]] = {}
    for row in rows:
        code, values = _values(store, settings, row)
        known = wanted.setdefault(code.lower(), (code, {}))[1]
        if any(known.setdefault(kind, value) != value for kind, value in values.items()):
            raise row.error(_("an earlier line gives this code another value"))
    return wanted


def _values(store: Store, settings: Settings, row: Row) -> tuple[str, dict[Kind, str]]:
    """A refusal never repeats the cell, which may hold a name."""
    typed, age, hpv = (row.cells.get(name, "").removeprefix("'") for name in _HEADINGS)
    try:
        code = codes.checked(store, typed, settings.code_pattern)
        years = None if _UNKNOWN.fullmatch(unaccented(age)) else actions.checked_age(age)
        values = {Kind.AGE: years, Kind.HPV: hpv_result(hpv)}
    except InputError as error:
        raise row.error(str(error)) from error
    return code, {kind: str(value) for kind, value in values.items() if value}


def _some(found: list[str]) -> str:
    names = list(dict.fromkeys(found))
    return ", ".join(names[:_CODES_NAMED]) + (f", … ({len(names)})" * (len(names) > _CODES_NAMED))
