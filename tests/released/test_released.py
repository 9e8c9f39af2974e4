"""What earlier releases stored still opens. Each archive has a bundle and a synthetic slide."""

import json
import shutil
from pathlib import Path

import pytest

from edge_app import Screener
from edge_app.capture.profiles import load_profile
from edge_app.capture.synthetic import synthetic_field
from edge_app.reports.review_file import read_reviews
from edge_app.settings import load_settings
from edge_app.stick import layout as stick
from edge_app.stick.exchange import exchange
from edge_app.stick.reviews import left_by_devices
from edge_app.store import files, reviews, slides
from edge_app.store.database import Store


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.zip")), ids=lambda path: path.stem)
def release(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path)
    return tmp_path


def test_data_folder_opens_whole(release):
    store = Store(release / "device")
    (slide,) = slides.with_code(store, "K-1")
    assert slides.read_result(store.slide_folder(slide.uuid), slide).gallery[0].jpeg
    assert [review.finding for review in reviews.of_slide(store, slide.uuid)] == ["LSIL"]
    assert load_profile(store.folder).flat is not None
    assert load_settings(store.folder).site == "Hill Clinic"


def test_bundle_passes_its_self_test_and_finds_a_lesion(release):
    field = Screener.load(release / "bundle").analyse(synthetic_field(abnormal_share=0.2), 0.5)
    assert 0 < sum(cell.flagged for cell in field.cells) < len(field.cells)


def test_old_stick_is_brought_up_to_date_by_its_device(release):
    root, device = release / "stick" / stick.ROOT, release / "device"
    columns = (root / "register.csv").read_bytes().splitlines()[0]
    assert exchange(Store(device), load_settings(device), root) == []
    assert (root / "register.csv").read_bytes().startswith(columns)
    (folder,) = root.glob("slides/*")
    assert files.is_whole(root) and files.is_whole(folder)
    assert json.loads((folder / "case.json").read_text())["final_result"] == "LSIL"


def test_stick_opens_whole(release):
    root = release / "stick" / stick.ROOT
    (slide,) = stick.read_stick(root)
    assert slides.read_result(stick.slide_folder(root, slide.uuid), slide).outcome == "review"
    assert [review.slide for review in read_reviews(*left_by_devices(root))] == [slide.uuid]
    assert [entry.uuid for entry in stick.read_receipts(root)[0]] == [slide.uuid]
