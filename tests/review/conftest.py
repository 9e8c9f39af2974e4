import pytest

from tests.clinic import Clinic


@pytest.fixture
def clinic(tmp_path):
    return Clinic(tmp_path)
