import os
from pathlib import Path

import pytest
from hypothesis import settings

# Tests run side by side, a process to a core.
for library in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "TF_NUM_INTRAOP_THREADS"):
    os.environ.setdefault(library, "1")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")  # as `papscreen-lab` does

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def no_wait_for_the_disk(monkeypatch):
    """Only a real power cut could tell, and a slide on a stick is some seventy files."""
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


def pytest_collection_modifyitems(items):
    """The longest files start first, so that no core is left alone with one at the end."""
    items.sort(key=lambda item: item.path.name not in {"test_screening.py", "test_methods.py"})


@pytest.fixture(scope="session")
def data():
    """The folder of real images. In CI a missing folder is a failure, not a skip."""
    folder = os.environ.get("PAPSCREEN_DATA")
    if not folder and not os.environ.get("CI"):
        pytest.skip("set PAPSCREEN_DATA to the folder of real images")
    assert folder and Path(folder).is_dir(), "PAPSCREEN_DATA must name the folder of real images"
    return Path(folder)


@pytest.fixture(scope="session")
def screener():
    from edge_app import Screener

    return Screener.load()


@pytest.fixture
def small_slides(monkeypatch):
    """A strip of `tests.glass` is then an adequate deposit."""
    from edge_app.slide.result import Preparation

    monkeypatch.setattr(Preparation, "min_cells", 100)
    monkeypatch.setattr(Preparation, "deposit_mm2", 0.5)
