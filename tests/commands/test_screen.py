import csv
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from edge_app.capture.images import find_images
from edge_app.capture.synthetic import synthetic_field
from edge_app.cli import main
from tests.device import sweep_frames
from tests.slides import write_video

FIELD = Image.fromarray(synthetic_field(abnormal_share=0.1))


def papscreen(*words):
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


@pytest.fixture
def screen(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()

    def run(*words, um_per_px="0.5"):
        done = papscreen("screen", *(words or ["in"]), "--um-per-px", um_per_px, "--out", "out")
        assert done.exit_code == 0, done.output
        return json.loads(Path("out/result.json").read_text("utf-8"))

    return run


def test_real_smears_end_as_review_with_a_whole_report(screen, data):
    result = screen(*find_images(data / "cric/images")[::16], um_per_px="0,25")
    assert (result["format"], result["outcome"]) == (1, "review")
    assert {"x", "y", "area_um2", "label", "score", "flagged"} < set(
        result["fields"][0]["cells"][0]
    )
    with Path("out/cells.csv").open(encoding="utf-8-sig") as table:
        assert len(list(csv.DictReader(table))) == result["squamous_cells"] > 150
    report = Path("out/report.html").read_text("utf-8")
    assert report.count('id="finding-') >= 15 and report.count("not a diagnosis") == 1
    assert not re.search(r'(src|href)="(?!data:|#)', report)


@pytest.mark.parametrize("um_per_px", ["0.125", "0.5"])
def test_scale_wrong_by_a_factor_of_two_is_named_and_hides_no_finding(screen, data, um_per_px):
    result = screen(*find_images(data / "cric/images")[::24], um_per_px=um_per_px)
    assert result["outcome"] == "review" and "wrong_scale" in result["reason_codes"]


def test_tissue_in_another_stain_is_inadequate(screen, data):
    result = screen(*find_images(data / "ebhi")[::60], um_per_px="0.8")
    assert result["outcome"] == "inadequate" and "wrong_stain" in result["reason_codes"]


def test_same_field_in_any_format_gives_the_same_cells_and_counts_once(screen):
    for name in ("img1.png", "img2.BMP", "img10.tif", "é à/img3.jpg"):
        Path("in", name).parent.mkdir(exist_ok=True)
        FIELD.save(Path("in", name))
    Path("in/Thumbs.db").write_bytes(b"x")
    result = screen()
    first, second, third, recompressed = result["fields"]
    assert [first["source"], third["source"]] == ["img1.png", "img10.tif"]
    assert first["cells"] == second["cells"] == third["cells"] and recompressed["cells"]
    assert result["squamous_cells"] <= len(first["cells"]) + 1


def test_unreadable_image_is_named_and_the_rest_go_on(screen):
    FIELD.save("in/a.png")
    Path("in/b.png").write_bytes(Path("in/a.png").read_bytes()[:9000])
    result = screen()
    assert [field["accepted"] for field in result["fields"]] == [True, False]
    assert "unreadable" in result["reason_codes"] and result["squamous_cells"] > 20


def test_blank_image_still_gives_a_result(screen):
    Image.new("RGB", (800, 600), (235, 235, 235)).save("in/a.png")
    result = screen()
    assert (result["outcome"], result["squamous_cells"]) == ("inadequate", 0)
    assert result["fields"][0]["reason"] == "blank"


def test_video_counts_each_cell_once(screen):
    frames = [frame.rgb for frame in sweep_frames(count=20)]
    there = screen(write_video(Path("a.avi"), frames), um_per_px="0.62")
    and_back = screen(write_video(Path("b.avi"), frames + frames[::-1]), um_per_px="0.62")
    assert there["squamous_cells"] > 70
    assert and_back["squamous_cells"] == pytest.approx(there["squamous_cells"], rel=0.05)


def test_file_name_stays_text(screen):
    FIELD.save("in/=1+1<b>.png")
    screen()
    assert "<b>.png" not in Path("out/report.html").read_text("utf-8")
    assert "'=1+1<b>.png" in Path("out/cells.csv").read_text("utf-8")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["missing.png", "--um-per-px", "0.5"], "does not exist"),
        (["in", "--um-per-px", "0.5"], "no image"),
        (["empty.png", "--um-per-px", "0.5"], "empty"),
        (["a.png", "--um-per-px", "nan"], "not a number"),
        (["a.png", "--um-per-px", "5"], "1.6"),
        (["a.png", "--um-per-px", "0.5", "--bundle", "nothing"], "no bundle named nothing"),
    ],
)
def test_unusable_input_gets_one_line_and_no_result(screen, words, cause):
    FIELD.save("a.png")
    Path("empty.png").touch()
    done = papscreen("screen", *words, "--out", "out")
    assert done.exit_code == 2 and cause in done.output and len(done.output.splitlines()) == 1
    assert not Path("out/result.json").exists()


@pytest.mark.parametrize("bundle", ["screening", "lenet-lsvm"])
def test_classify_gives_a_line_for_each_image_in_order(data, bundle):
    kinds = ("normal_superficiel", "severe_dysplastic")
    cells = [[p for p in find_images(data / "herlev" / k) if "-d" not in p.name] for k in kinds]
    paths = [*cells[0][:10], Path("missing.png"), *cells[1][:10]]
    done = papscreen("classify", *paths, "--bundle", bundle, "--um-per-px", "0.201")
    lines = list(map(json.loads, done.stdout.splitlines()))
    assert [line["source"] for line in lines] == list(map(str, paths))
    assert lines[10]["label"] is None and "no such file" in lines[10]["error"]
    normal = [line["scores"]["NILM"] for line in lines if line["label"]]
    assert np.mean(normal[:10]) > np.mean(normal[10:]) + 0.2


@pytest.mark.parametrize("package", ["edge_app", "model_export"])
def test_help_loads_no_heavy_library(package):
    heavy = "{'numpy', 'cv2', 'pydantic', 'tensorflow'}"
    program = f"import sys, {package}.cli; sys.exit(bool({heavy} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
