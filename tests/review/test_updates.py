import io

import numpy as np
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hypothesis import given
from hypothesis import strategies as st

from edge_app import Screener
from edge_app.atomic import write_whole
from edge_app.errors import BundleError
from edge_app.inference.bundle import pack_arrays, read_bundle, write_bundle
from edge_app.screener import selftest
from edge_app.stick import updates as models_module
from edge_app.stick.signature import sign, verify
from edge_app.stick.updates import Models, Verdict
from tests.clinic import NOON
from tests.device import Device
from tests.updates import KEY, TRUSTED, contents, plain_zip, update


def failing_its_self_test():
    expected = dict(np.load(io.BytesIO(read_bundle("screening")[1][selftest.FILE])))
    wrong = pack_arrays(expected | {"answers": expected["answers"] + 1})
    return update(**{selftest.FILE: wrong})


@pytest.fixture
def models(clinic):
    return Models(clinic.store)


@pytest.fixture
def offer(models, tmp_path):
    def plug_in(*updates):
        root = tmp_path / "stick/papscreen"
        for number, data in enumerate(updates):
            write_whole(root / f"updates/{number}.zip", data)
        return models.take(root, TRUSTED, "Hill Clinic")

    return plug_in


def version_of(models):
    return read_bundle(models.current)[0].site.reviewed_slides if models.current else None


@pytest.mark.parametrize(
    ("make", "verdict", "detail"),
    [
        (lambda: plain_zip(contents()), Verdict.REFUSED, "not signed"),
        (lambda: update()[:-999], Verdict.REFUSED, "not copied whole"),
        (lambda: b"", Verdict.REFUSED, "not signed"),
        (lambda: plain_zip(contents(version=2), update()[-190:]), Verdict.REFUSED, "was changed"),
        (lambda: update(key=Ed25519PrivateKey.generate()), Verdict.REFUSED, "trusted_keys"),
        (failing_its_self_test, Verdict.REFUSED, "fails its self-test"),
        (lambda: update(site="Lake"), Verdict.OTHER_SITE, ""),
        (lambda: update(site=None), Verdict.OTHER_SITE, ""),
    ],
)
def test_a_bundle_that_fails_any_check_changes_nothing(
    clinic, models, offer, make, verdict, detail
):
    notice = offer(make())
    assert notice.verdict == verdict and detail in notice.detail
    assert models.current is None and not list(clinic.store.folder.glob("models/*"))


@given(st.data())
def test_no_single_byte_can_be_changed(data):
    signed = bytearray(sign({"a": b"model"}, KEY, NOON))
    assert verify(bytes(signed), TRUSTED) == NOON
    signed[data.draw(st.integers(0, len(signed) - 1))] ^= data.draw(st.integers(1, 31))
    with pytest.raises(BundleError):
        verify(bytes(signed), TRUSTED)


def test_an_oversized_bundle_is_refused(offer, monkeypatch):
    monkeypatch.setattr(models_module, "MAX_BYTES", 1000)
    assert "larger than" in offer(update()).detail


def test_an_unzipped_bundle_is_refused(offer, tmp_path):
    write_bundle(tmp_path / "stick/papscreen/updates/folder", *read_bundle("screening"))
    assert offer().detail == "it is not signed"


def test_even_a_signed_archive_writes_nothing_outside(models, offer, tmp_path):
    parts = contents() | {"../../unpacked-outside": b"x", str(tmp_path / "unpacked-outside"): b"x"}
    assert offer(sign(parts, KEY, NOON)).verdict == Verdict.INSTALLED
    assert not list(tmp_path.parent.rglob("unpacked-outside"))


def test_going_back_lasts_while_the_same_stick_comes_again(models, offer):
    offer(update(1))
    offer(update(1), update(2))
    assert version_of(models) == 2
    models.roll_back()
    assert offer() is None and version_of(models) == 1
    assert offer(update(3)).verdict == Verdict.INSTALLED and version_of(models) == 3


def test_of_two_new_bundles_only_the_newer_is_installed(models, offer):
    offer(update(1), update(2))
    assert version_of(models) == 2
    models.roll_back()
    assert models.current is None


def test_an_old_stick_does_not_bring_back_an_old_model(models, offer):
    offer(update(2))
    assert offer(update(1)).verdict == Verdict.OLDER and version_of(models) == 2


def test_the_model_changes_between_slides_and_never_within_one(tmp_path):
    device = Device(tmp_path, Screener.load, site="Hill Clinic", trusted_keys=TRUSTED)
    device.loop.start("K-1")
    write_whole(tmp_path / "media/sda1/update.zip", update())
    device.plug_in()
    device.wait(10)
    first, models = device.loop.finish(), Models(device.store)
    second = device.loop.start("K-2")
    assert first.bundle == Screener.load().bundle.identity != second.bundle == models.name
    assert (first.site_reviewed_slides, second.site_reviewed_slides) == (0, 1)
    device.loop.finish()
    models.roll_back()
    assert device.loop.start("K-3").bundle == first.bundle
    device.loop.close()
