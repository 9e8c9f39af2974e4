"""The shipped bundle as updates for the tests' clinic, genuine or not."""

import io
import zipfile
from datetime import timedelta

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from edge_app.inference.bundle import MANIFEST, read_bundle
from edge_app.inference.manifest import Site
from edge_app.stick.signature import key_text, sign
from edge_app.store import files
from tests.clinic import NOON

KEY = Ed25519PrivateKey.from_private_bytes(bytes(32))
TRUSTED = [key_text(KEY.public_key())]


def contents(site="Hill Clinic", version=1, **replaced):
    manifest, parts = read_bundle("screening")
    parts |= replaced
    changes = {
        "site": site and Site(name=site, reviewed_slides=version),
        "checksums": {name: files.sha256(data) for name, data in parts.items()},
    }
    return parts | {MANIFEST: manifest.model_copy(update=changes).model_dump_json().encode()}


def update(version=1, key=KEY, **more):
    return sign(contents(version=version, **more), key, NOON + timedelta(days=version))


def plain_zip(parts, comment=b""):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.comment = comment
        for name, data in parts.items():
            archive.writestr(name, data)
    return buffer.getvalue()
