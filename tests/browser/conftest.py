import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from edge_app.console.web import serving
from tests.clinic import Clinic
from tests.updates import TRUSTED

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        program = shutil.which("chromium") or playwright.chromium.executable_path
        if not (Path(program).exists() or os.environ.get("CI")):
            pytest.skip("install Chromium, or run `playwright install chromium`")
        chromium = playwright.chromium.launch(executable_path=program)
        yield chromium
        chromium.close()


@pytest.fixture
def clinic(tmp_path):
    return Clinic(tmp_path, deposit={"liquid_mm2": 10}, trusted_keys=TRUSTED)


@pytest.fixture
def window(browser, clinic):
    """A 360-pixel browser at the clinic's page. A fault in a script fails the test."""
    with serving(clinic.controls, clinic.pin, 0) as port:
        own, faults = f"http://127.0.0.1:{port}", []
        context = browser.new_context(viewport={"width": 360, "height": 700}, base_url=own)
        context.on("weberror", lambda fault: faults.append(fault.error))
        context.on(
            "request",
            lambda sent: sent.url.startswith((own, "file:", "data:")) or faults.append(sent.url),
        )
        yield context
        context.close()
    assert faults == []


@pytest.fixture
def phone(window, clinic):
    page = window.new_page()
    page.goto("/")
    page.get_by_label("PIN").fill(clinic.pin.value)
    page.get_by_role("button", name="Open").click()
    page.get_by_role("link", name="Slides").wait_for()
    return page
