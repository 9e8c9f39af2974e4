import pytest

from edge_app.console import system
from edge_app.console.web import create_app
from tests.clinic import Clinic


@pytest.fixture(autouse=True)
def system_calls(monkeypatch):
    """What the page asked of the operating system, which no test may really do."""
    calls = []
    monkeypatch.setattr(system, "_run", lambda *words: calls.append(words))
    return calls


@pytest.fixture
def clinic(tmp_path):
    return Clinic(tmp_path)


@pytest.fixture
def stranger(clinic):
    client = create_app(clinic.controls, clinic.pin).test_client()
    client.environ_base["HTTP_ORIGIN"] = "http://localhost"
    return client


@pytest.fixture
def operator(stranger, clinic):
    client = stranger.application.test_client()
    client.environ_base = stranger.environ_base
    client.post("/sign-in", data={"pin": clinic.pin.value})
    return client
