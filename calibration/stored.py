"""Frozen records that hold arrays and pictures, and turn into checksummed bytes."""

import base64
import io
import zlib
from typing import Annotated, Any, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator

MAX_BYTES = 200_000_000  # unpacked; a slide of 10,000 crowded views takes half of it


def _to_text(array: NDArray[Any]) -> str:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return base64.b64encode(buffer.getvalue()).decode()


def _to_array(value: NDArray[Any] | str) -> NDArray[Any]:
    if isinstance(value, str):
        value = np.load(io.BytesIO(base64.b64decode(value)), allow_pickle=False)
    return np.asarray(value)


Array: TypeAlias = Annotated[
    NDArray[Any], PlainValidator(_to_array), PlainSerializer(_to_text, when_used="json")
]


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

    format: Literal[1] = 1

    def to_bytes(self) -> bytes:
        return zlib.compress(self.model_dump_json().encode(), level=1)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Raises `ValueError` for bytes that are damaged or of another format."""
        inflater = zlib.decompressobj()
        try:
            text = inflater.decompress(data, MAX_BYTES)
            if not inflater.eof:
                raise EOFError
            return cls.model_validate_json(text)
        except (zlib.error, ValueError, EOFError, MemoryError) as error:
            raise ValueError("it is damaged, or from a newer version of papscreen") from error
