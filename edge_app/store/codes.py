"""Slide codes: the site's own, and those of the label sheets that this device makes."""

import re
import unicodedata

from stdnum import damm

from edge_app.errors import InputError
from edge_app.messages import _
from edge_app.store.database import Store
from edge_app.store.identity import identity

MAX_LENGTH = 40
_SERIAL_DIGITS = 5
_PREFIX_DIGITS = 6


class CodeError(InputError):
    """A code that is mistyped, or is not of the site's pattern."""


def checked(store: Store, typed: str, pattern: str) -> str:
    """The code as it is stored. The message of a refusal never repeats it: it may be a name."""
    code = unicodedata.normalize("NFC", typed).strip()
    if not (0 < len(code) <= MAX_LENGTH and code.isprintable()):
        raise CodeError(_("a slide code has 1 to %(most)s printable characters", most=MAX_LENGTH))
    digits = code.replace("-", "").replace(" ", "")
    if _resembles_a_label(store, digits):
        serial = int(digits[_PREFIX_DIGITS:-1] or 0)
        if digits != label(store, serial).replace("-", "") or not 0 < serial <= _printed(store):
            raise CodeError(_("this code is on no label sheet of this device; check every digit"))
        return label(store, serial)
    if not re.fullmatch(pattern, code):
        raise CodeError(_("this code does not follow the site's pattern; never use a name"))
    return code


def label(store: Store, serial: int) -> str:
    """Damm's check digit catches every wrong digit and every swap of two neighbours."""
    prefix, number = identity(store).device[:_PREFIX_DIGITS], f"{serial:0{_SERIAL_DIGITS}}"
    return f"{prefix}-{number}-{damm.calc_check_digit(prefix + number)}"


def new_labels(store: Store, count: int) -> list[str]:
    """Codes that were never given out before."""
    with store.transaction():
        first = _printed(store) + 1
        if first + count > 10**_SERIAL_DIGITS:
            raise CodeError(_("this device has no label numbers left"))
        store.put("secret.labels", first + count - 1)
    return [label(store, serial) for serial in range(first, first + count)]


def next_label(store: Store) -> str | None:
    """The label after the last one used, or `None` if the sheets are used up."""
    last = store.query(
        "SELECT code FROM slides WHERE code BETWEEN ? AND ?"
        f" AND code GLOB '*-{'[0-9]' * _SERIAL_DIGITS}-[0-9]' ORDER BY code DESC LIMIT 1",
        [label(store, 1), label(store, max(_printed(store), 1))],
    )
    serial = int(last[0]["code"].split("-")[1]) + 1 if last else 1
    return label(store, serial) if serial <= _printed(store) else None


def _printed(store: Store) -> int:
    identity(store)  # a cloned card starts its own sheets
    return int(store.get("secret.labels") or 0)


def _resembles_a_label(store: Store, digits: str) -> bool:
    """Also true of a label with one slip in it, which must not pass as a code of the site."""
    length = _PREFIX_DIGITS + _SERIAL_DIGITS + 1
    if not (_printed(store) and re.fullmatch(f"[0-9]{{{length - 1},{length + 1}}}", digits)):
        return False
    prefix = identity(store).device[:_PREFIX_DIGITS]
    slips = {prefix[:i] + prefix[i + 1 :] for i in range(_PREFIX_DIGITS)}
    start = digits[:_PREFIX_DIGITS]
    return any(start[:i] + start[i + 1 :] in slips for i in range(_PREFIX_DIGITS))
