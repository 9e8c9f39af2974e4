from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from edge_app.service import journal
from edge_app.sweep import queue


class Prompt(ThreadPoolExecutor):
    def submit(self, *arguments):
        wait([job := super().submit(*arguments)])
        return job


@pytest.fixture(autouse=True)
def analysis_keeps_up(monkeypatch):
    """Which of a camera's frames are dropped must not depend on how busy the computer is."""
    monkeypatch.setattr(queue, "ThreadPoolExecutor", Prompt)


@pytest.fixture
def journal_keeps_up(monkeypatch):
    """What a kill takes back must not depend on it either."""
    monkeypatch.setattr(journal, "ThreadPoolExecutor", Prompt)
