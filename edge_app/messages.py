"""Messages that are English on the command line, and in the operator's language on a page."""

from collections.abc import Mapping
from typing import Any, Self


class Message(str):
    """English text that remembers how it was made. `str(error)` of an exception keeps it so."""

    template: str
    values: Mapping[str, object]

    def __new__(cls, template: str, /, **values: object) -> Self:
        message = super().__new__(cls, template % values)
        message.template, message.values = template, values
        return message

    def __str__(self) -> str:
        return self

    def __getnewargs_ex__(self) -> tuple[tuple[str], dict[str, object]]:
        return (self.template,), dict(self.values)


_ = Message
"""Marks a text for translation: `_("no camera number %(number)s", number=2)`.

A page shows only the last part of a value that is a `Path`. In place of a `cause` or an exception,
it shows that one's own message if it was marked too, and otherwise a general one.
"""


def to_json(value: object) -> object:
    """A text that is to be stored, and still be translated afterwards."""
    if isinstance(value, int | float):
        return value
    if not isinstance(text := str(value), Message):
        return text
    return {"template": text.template, "values": {k: to_json(v) for k, v in text.values.items()}}


def from_json(stored: Any) -> Any:
    if not isinstance(stored, dict):
        return stored
    return Message(stored["template"], **{k: from_json(v) for k, v in stored["values"].items()})
