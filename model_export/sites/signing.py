"""The laboratory's key, and bundles signed with it for one site."""

import os
from datetime import UTC, datetime
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from edge_app.atomic import write_whole
from edge_app.errors import InputError
from edge_app.inference.bundle import MANIFEST, read_bundle
from edge_app.inference.manifest import Manifest, Site
from edge_app.screener import Screener
from edge_app.stick import signature
from edge_app.stick.layout import MARK, ROOT
from edge_app.stick.updates import UPDATES
from edge_app.table import spelling
from model_export.sites.collection import site_folder


def make_key(file: Path) -> None:
    """Only its owner may read it. An existing file is never replaced."""
    text = Ed25519PrivateKey.generate().private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    with open(file, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as stream:
        stream.write(text)


def read_key(file: Path) -> Ed25519PrivateKey:
    if not file.is_file():
        raise InputError(f"there is no key {file}; `papscreen-lab sign --key {file}` makes one")
    try:
        key = serialization.load_pem_private_key(file.read_bytes(), password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise InputError(f"{file} is not a key that `papscreen-lab sign` made")
    return key


def for_site(manifest: Manifest, site: str | None) -> Manifest:
    """A bundle that was calibrated on one site's slides is never given to another."""
    if manifest.site is None:
        if not (site and site.strip()):
            raise InputError("give --site: the clinic's name, as in its devices' settings")
        return manifest.model_copy(update={"site": Site(name=spelling(site))})
    if site is not None and spelling(site) != spelling(manifest.site.name):
        raise InputError(f"this bundle was made for {manifest.site.name}, not for {site}")
    return manifest


def sign_bundle(bundle: str, site: str | None, key: Ed25519PrivateKey, out: Path) -> Path:
    """`out` is a zip to write, or a stick. Returns the file."""
    Screener.load(bundle)  # what a device would refuse should not make the journey
    manifest, contents = read_bundle(bundle)
    manifest = for_site(manifest, site)
    contents[MANIFEST] = manifest.model_dump_json(indent=1).encode()
    now = datetime.now(UTC)
    update = signature.sign(contents, key, now)
    if len(update) > signature.MAX_BYTES:
        raise InputError(f"a device takes updates of {signature.MAX_BYTES // 10**6} MB at most")
    if out.suffix.lower() != ".zip":
        assert manifest.site
        root = out if (out / MARK).exists() else out / ROOT
        out = root / UPDATES / f"update-{site_folder(manifest.site.name)}-{now:%Y%m%d-%H%M%S}.zip"
    write_whole(out, update)
    return out
