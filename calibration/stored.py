"""Frozen records that hold arrays and pictures, and turn into checksummed bytes."""

import base64
import io
import json
import re
import zlib
from typing import Annotated, Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator

MAX_BYTES = 200_000_000  # unpacked; a slide of 10,000 crowded views takes half of it

Json: TypeAlias = dict[str, Any]


def to_text(array: NDArray[Any]) -> str:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return base64.b64encode(buffer.getvalue()).decode()


def to_array(value: NDArray[Any] | str) -> NDArray[Any]:
    """Read-only, like the record that holds it."""
    if isinstance(value, str):
        value = np.load(io.BytesIO(base64.b64decode(value)), allow_pickle=False)
    array = np.asarray(value).view()
    array.flags.writeable = False
    return array


Array: TypeAlias = Annotated[
    NDArray[Any], PlainValidator(to_array), PlainSerializer(to_text, when_used="json")
]


class NewerFormatError(ValueError):
    """A record that a later version of papscreen wrote."""


class Part(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        ser_json_bytes="base64",
        val_json_bytes="base64",
        defer_build=True,  # keeps unused schemas out of the start-up time
    )


class Stored(Part):
    """Kept as zlib-compressed JSON, whose checksum catches damage."""

    format: int = 1

    def to_bytes(self) -> bytes:
        return zlib.compress(self.model_dump_json().encode(), level=1)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Raises `ValueError` for bytes that are damaged or of a newer format."""
        inflater, newest = zlib.decompressobj(), cls.model_fields["format"].default
        try:
            text = inflater.decompress(data, MAX_BYTES)
            stated = re.match(rb'\{\s*"format":\s*(\d{1,9})', text)
            if not (inflater.eof and stated):
                raise EOFError
            if (number := int(stated[1])) < newest:
                text = json.dumps(cls.upgraded(json.loads(text)) | {"format": newest}).encode()
            if number <= newest:
                return cls.model_validate_json(text)
        except (zlib.error, ValueError, LookupError, TypeError, EOFError, MemoryError) as error:
            raise ValueError("it is damaged") from error
        raise NewerFormatError(f"it has format {number}, from a newer version of papscreen")

    @classmethod
    def upgraded(cls, older: Json) -> Json:
        """The JSON of an older format, as the present one would hold it."""
        raise ValueError("there is no older format")
