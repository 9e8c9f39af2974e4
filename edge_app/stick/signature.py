"""A signed bundle: an ordinary zip whose comment is a stamp and an Ed25519 signature.

The signature covers every byte before it, so nothing is unzipped until it is known to be genuine.
"""

import base64
import io
import zipfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from edge_app.errors import BundleError, InputError
from edge_app.messages import _

MAX_BYTES = 50_000_000  # a device holds an update in memory while it screens

_STAMP = "papscreen update 1, signed %Y-%m-%d %H:%M:%S.%f UTC "
_STAMP_BYTES = len(datetime(2000, 1, 1).strftime(_STAMP))
_SIGNATURE_BYTES = 128  # in hexadecimal


def public_key(text: str) -> Ed25519PublicKey:
    """Reads a key as `key_text` wrote it."""
    try:
        return Ed25519PublicKey.from_public_bytes(base64.b64decode(text.strip(), validate=True))
    except ValueError as error:
        raise InputError(
            _("not a public key: give the 44 characters that `papscreen-lab sign` prints")
        ) from error


def key_text(key: Ed25519PublicKey) -> str:
    return base64.b64encode(key.public_bytes_raw()).decode()


def sign(files: Mapping[str, bytes], key: Ed25519PrivateKey, signed_at: datetime) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
        stamp = signed_at.astimezone(UTC).strftime(_STAMP).encode()
        archive.comment = stamp + bytes(_SIGNATURE_BYTES)
    body = buffer.getvalue()[:-_SIGNATURE_BYTES]
    return body + key.sign(body).hex().encode()


def verify(update: bytes, trusted_keys: Iterable[str]) -> datetime:
    """When a trusted key signed exactly these bytes. Otherwise raises `BundleError`."""
    body, signature_hex = update[:-_SIGNATURE_BYTES], update[-_SIGNATURE_BYTES:]
    try:
        signed_at = datetime.strptime(body[-_STAMP_BYTES:].decode(), _STAMP)
        signature = bytes.fromhex(signature_hex.decode())
    except ValueError as error:
        raise BundleError(_("it is not signed, or was not copied whole")) from error
    for key in trusted_keys:
        with suppress(InvalidSignature):
            public_key(key).verify(signature, body)
            return signed_at.replace(tzinfo=UTC)
    raise BundleError(_("it was changed after signing, or its key is not in `trusted_keys`"))
