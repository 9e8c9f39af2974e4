import pytest

from edge_app.stick.updates import Models
from tests.clinic import Clinic


@pytest.fixture
def key(lab, tmp_path):
    lab("sign", "--key", tmp_path / "lab.key")
    return tmp_path / "lab.key"


def test_a_key_is_made_once_for_its_owner_alone(lab, key):
    made = key.read_bytes()
    assert len(lab("sign", "--key", key).stdout.strip()) == 44
    assert key.read_bytes() == made and key.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("out", ["stick", "stick/Update (1).ZIP"])
def test_what_is_signed_for_a_site_is_installed_there_and_nowhere_else(lab, key, tmp_path, out):
    trusted = [lab("sign", "--key", key).stdout.strip()]
    lab("sign", "screening", "--key", key, "--site", "HILL  clinic", "--out", tmp_path / out)
    for site, is_meant in (("Hill Clinic", True), ("Lake", False)):
        clinic = Clinic(tmp_path / site, site=site, trusted_keys=trusted)
        assert clinic.visit(tmp_path / "stick") == []
        assert bool(Models(clinic.store).current) == is_meant


def test_a_missing_site_or_key_is_named_and_nothing_is_made(lab, key, tmp_path):
    def refusal(*words):
        return lab("sign", "screening", "--out", tmp_path / "stick", *words, status=2).stderr

    assert "give --site" in refusal("--key", key)
    assert "there is no key" in refusal("--key", tmp_path / "mistyped", "--site", "Lake")
    assert "is not a key" in refusal("--key", __file__, "--site", "Lake")
    assert list(tmp_path.iterdir()) == [key]
