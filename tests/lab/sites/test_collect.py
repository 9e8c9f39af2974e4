import csv
import shutil
from pathlib import Path

import pytest

from edge_app.capture.images import read_image
from edge_app.cases.importing import import_table
from edge_app.reports.review_file import dump_reviews
from edge_app.stick import layout
from edge_app.store import files, slides
from model_export import datasets
from model_export.sites import intake
from tests.clinic import AWKWARD_CODES, CLEAR, Clinic, review_of
from tests.slides import slide_result

GALLERY = slide_result().gallery


@pytest.fixture
def clinic(tmp_path):
    return Clinic(tmp_path / "hill")


@pytest.fixture
def stick(tmp_path):
    return tmp_path / "sticks/one"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "collection"


def register(out, name="register.csv"):
    with (out / name).open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def test_sticks_from_many_devices_merge_without_duplicates(lab, clinic, stick, out, tmp_path):
    second = Clinic(tmp_path / "second", site=" hill  CLINIC")
    lake = Clinic(tmp_path / "lake", site="Lake")
    clinic.review(clinic.screen("K-1"), "HSIL")
    second.screen("K-2")
    lake.screen("K-1", CLEAR)
    for device, name in ((clinic, "one"), (clinic, "two"), (second, "two"), (lake, "three")):
        device.visit(stick.with_name(name))
    assert "New slides: 3. New reviews: 1." in lab("collect", stick.parent, "--out", out).stdout
    assert "New slides: 0. New reviews: 0." in lab("collect", stick, "--out", out).stdout
    assert sorted(row["finding"] for row in register(out)) == ["", "", "HSIL"]
    assert len(list(out.glob("sites/*/agreement.html"))) == 2


def test_a_review_counts_before_it_has_been_back_to_the_device(lab, clinic, stick, out):
    slide = clinic.screen("K-1", CLEAR)
    clinic.visit(stick)
    (stick / "review.csv").write_bytes(dump_reviews([review_of(slide, "HSIL")]))
    assert "overturned           1" in lab("collect", stick / "papscreen", "--out", out).stdout
    clinic.visit(stick)
    assert "New reviews: 0" in lab("collect", stick, "--out", out).stdout


def test_only_a_slide_that_arrived_whole_gets_a_receipt(lab, clinic, stick, out):
    whole, damaged, unfinished = (clinic.screen(f"K-{number}") for number in range(3))
    clinic.visit(stick)
    (stick / f"papscreen/slides/{damaged.uuid}/fields/0.jpg").write_bytes(b"")
    (stick / f"papscreen/slides/{unfinished.uuid}/SHA256SUMS").unlink()
    assert lab("collect", stick, "--out", out).stderr.count("was left out") == 2
    clinic.visit(stick)
    assert [slide.uuid for slide in slides.unacknowledged(clinic.store)] == [
        damaged.uuid,
        unfinished.uuid,
    ]
    assert files.is_whole(out / "slides" / whole.uuid)
    assert "New slides: 2" in lab("collect", stick, "--out", out).stdout


def test_a_damaged_copy_in_the_collection_is_mended_from_the_stick(lab, clinic, stick, out):
    folder = out / "slides" / clinic.screen("K-1").uuid
    clinic.visit(stick)
    lab("collect", stick, "--out", out)
    (folder / "result.bin").write_bytes(b"rot")
    lab("collect", stick, "--out", out)
    assert files.is_whole(folder)


@pytest.mark.parametrize("order", [("stub", "one"), ("one", "stub")])
def test_a_damaged_stub_gets_no_receipt_and_blocks_no_whole_copy(lab, clinic, stick, out, order):
    slide = clinic.screen("K-1")
    clinic.visit(stick)
    (clinic.store.slide_folder(slide.uuid) / slides.RESULT).write_bytes(b"rot")
    clinic.correct(slide, "K-7")
    clinic.visit(stick.with_name("stub"))
    lab("collect", stick.with_name(order[0]), "--out", out)
    assert layout.read_receipts(stick.with_name("stub") / layout.ROOT)[0] == []
    assert len(register(out)) == 1
    lab("collect", stick.with_name(order[1]), "--out", out)
    kept = out / "slides" / slide.uuid
    assert files.is_whole(kept) and slides.has_result(kept, slide)
    assert ([row["code"] for row in register(out)], list(kept.glob("DAMAGED*"))) == (["K-7"], [])


def test_follow_up_reaches_the_laboratory_long_after_the_slide(lab, clinic, stick, out, tmp_path):
    slide, lake = clinic.screen("K-1"), Clinic(tmp_path / "lake", site="Lake")
    lake.screen("K-7")
    lake.screen("K-8", synthetic=True)
    for device in (clinic, lake):
        device.visit(stick)
    lab("collect", stick, "--out", out)
    clinic.visit(stick)
    slides.make_room(clinic.store, 10**9)
    clinic.correct(slide, "K-7")
    clinic.review(slide, "HSIL")
    clinic.type_in(slide, "age", "41")
    clinic.follow_up(slide, "treated")
    clinic.visit(stick.with_name("new"))
    lab("collect", stick.with_name("new"), stick, "--out", out)
    rows = {row["site"]: row for row in register(out) if row["code"] == "K-7"}
    assert (rows["Hill Clinic"]["next_step"], rows["Lake"]["next_step"]) == ("none", "review")
    assert rows["Hill Clinic"]["treated_on"]
    kept = out / "slides" / slide.uuid
    assert files.is_whole(kept) and '"status": "final"' in (kept / "fhir.json").read_text()
    assert "Treated" in (kept / "report.html").read_text()
    totals = {
        row["clinic"]: (row["screened"], row["positive"], row["treated"])
        for row in register(out, "figures.csv")
        if row["age_band"] == "all"
    }
    assert totals == {
        "All clinics": ("2", "1", "1"),
        "Hill Clinic": ("1", "1", "1"),
        "Lake": ("1", "0", "0"),
        "Lake (synthetic)": ("1", "0", "0"),
    }
    assert "Hill Clinic" in (out / f"figures/{slide.started_at:%Y-%m}.html").read_text()


def test_a_stick_that_cannot_be_written_is_still_collected(lab, clinic, stick, out):
    clinic.screen("K-1")
    clinic.visit(stick)
    (stick / "papscreen" / layout.RECEIPTS).write_text("in the way")
    assert "got no receipt" in lab("collect", stick, "--out", out).stderr
    assert len(register(out)) == 1


@pytest.mark.parametrize("order", [("one", "two"), ("two", "one")])
def test_a_corrected_code_wins_in_either_order(lab, clinic, stick, out, order):
    slide = clinic.screen("K-1")
    clinic.visit(stick)
    clinic.correct(slide, "K-7")
    clinic.visit(stick.with_name("two"))
    lab("collect", *map(stick.with_name, order), "--out", out)
    assert [row["code"] for row in register(out)] == ["K-7"]


@pytest.mark.parametrize("name", ["../../../escaped", "/escaped", "..\\..\\escaped", "C:escaped"])
def test_a_stick_cannot_write_outside_the_slides_folder(lab, clinic, stick, out, name):
    folder = stick / "papscreen/slides" / clinic.screen("K-1").uuid
    clinic.visit(stick)
    (stick / "escaped").write_bytes(b"x")
    with (folder / files.CHECKSUMS).open("a") as listing:
        listing.write(f"{files.sha256(b'x')}  {name}\n")
    assert "was left out" in lab("collect", stick, "--out", out).stderr
    assert list(out.parent.rglob("*escaped")) == [stick / "escaped"]


def test_a_slide_past_the_size_limit_is_left_out(lab, clinic, stick, out, monkeypatch):
    clinic.screen("K-1")
    clinic.visit(stick)
    monkeypatch.setattr(intake, "MAX_SLIDE_BYTES", 1000)
    assert "is larger than" in lab("collect", stick, "--out", out).stderr
    assert register(out) == []


def test_the_training_set_holds_agreed_cells_grouped_by_glass_slide(lab, clinic, stick, out):
    first, second, third = (cell.id for cell in GALLERY[:3])
    scan, again, other = (clinic.screen(code) for code in ("K-1", "k-1", "K-2"))
    clinic.review(scan, "HSIL", cells={first: "HSIL", second: "LSIL", 99_999: "SCC"})
    clinic.review(scan, "HSIL", cells={second: "NILM"}, reviewer="R2")
    clinic.review(again, "HSIL", cells={third: "not-a-cell"})
    clinic.review(other, "NILM", cells={first: "NILM"})
    clinic.review(clinic.screen("K-3", synthetic=True), "SCC", cells={first: "SCC"})
    clinic.visit(stick)
    assert "Hill Clinic (synthetic)" in lab("collect", stick, "--out", out).stdout
    samples = datasets.load(out).samples
    assert [(sample.label, sample.group) for sample in samples] == [
        ("HSIL", scan.uuid),
        ("not-a-cell", scan.uuid),
        ("NILM", other.uuid),
    ]
    x, y = map(round, samples[0].point)
    assert read_image(samples[0].path)[y, x].mean() < 110  # the point lies on the nucleus
    assert samples[0].um_per_px == 0.5
    alone = shutil.move(samples[0].path.parent.parent, out.with_name("passed on"))
    assert len(datasets.load(alone).samples) == 3


def test_awkward_text_is_inert_in_register_report_and_folder_names(lab, stick, out, tmp_path):
    clinic = Clinic(tmp_path, site="../<b>:")
    for code in AWKWARD_CODES:
        clinic.review(clinic.screen(code, CLEAR), "LSIL", reviewer="@R", note="=2+2")
    clinic.visit(stick)
    lab("collect", stick, "--out", out)
    rows = register(out)
    assert tuple(row["code"].removeprefix("'") for row in rows) == AWKWARD_CODES
    assert not any(text.startswith(("=", "@")) for row in rows for text in row.values())
    (report,) = out.glob("sites/b-*/agreement.html")
    assert "<b>" not in report.read_text("utf-8") and "Ñandú 7" in report.read_text("utf-8")


def test_a_folder_that_is_no_stick_or_no_collection_is_refused(lab, clinic, stick, out):
    out.mkdir()
    assert "holds no papscreen stick" in lab("collect", out, "--out", out, status=2).stderr
    clinic.visit(stick)
    (out / "labels.csv").write_text("someone's work")
    assert "is not a collection" in lab("collect", stick, "--out", out, status=2).stderr
    assert (out / "labels.csv").read_text() == "someone's work"


def test_a_stick_of_the_first_release_is_collected_with_its_final_result(lab, out, tmp_path):
    shutil.unpack_archive(Path(__file__).parents[2] / "released/format-1.zip", tmp_path)
    lab("collect", tmp_path / "stick", "--out", out)
    (row,) = register(out)
    assert (row["final_result"], row["next_step"]) == ("LSIL", "recall")
    assert files.is_whole(layout.slide_folder(out, row["uuid"]))


def test_an_abnormal_scan_that_has_not_arrived_still_decides_for_her(lab, clinic, stick, out):
    first = clinic.screen("K-1")
    clinic.visit(elsewhere := stick.with_name("two"))
    (elsewhere / "review.csv").write_bytes(dump_reviews([review_of(first, "HSIL")]))
    clinic.visit(elsewhere)
    clinic.review(clinic.screen("K-1"))
    clinic.visit(stick)
    lab("collect", stick, "--out", out)
    (row,) = register(out)
    assert (row["final_result"], row["case_result"], row["next_step"]) == ("NILM", "HSIL", "recall")
    total = register(out, "figures.csv")[-1]
    assert (total["screened"], total["positive"]) == ("1", "1")


def test_a_woman_whose_slide_left_on_another_stick_is_listed_and_counted(lab, clinic, stick, out):
    slide = clinic.screen("K-1")
    clinic.visit(elsewhere := stick.with_name("two"))
    (elsewhere / "review.csv").write_bytes(dump_reviews([review_of(slide, "HSIL")]))
    clinic.visit(elsewhere)
    clinic.visit(stick)
    assert "not_arrived.csv" in lab("collect", stick, "--out", out).stderr
    (row,) = register(out, "not_arrived.csv")
    assert (row["code"], row["final_result"], row["next_step"]) == ("K-1", "HSIL", "recall")
    assert register(out, "figures.csv")[-1]["positive"] == "1"
    lab("collect", elsewhere, "--out", out)
    assert (register(out), register(out, "not_arrived.csv")) == ([row], [])


def test_a_card_that_is_moved_into_another_board_splits_no_case(
    lab, clinic, stick, out, tmp_path, monkeypatch
):
    clinic.review(clinic.screen("K-1"), "HSIL")
    clinic.review(clinic.screen("K-2"))
    clinic.visit(stick)
    lab("collect", stick, "--out", out)
    monkeypatch.setattr("edge_app.store.identity.BOARD_SERIAL", serial := tmp_path / "serial")
    serial.write_text("1000bbbb")
    clinic.review(clinic.screen("K-1"))
    import_table(clinic.store, clinic.settings, b"code,hpv\nK-2,16", tmp_path / "hpv.csv")
    clinic.visit(stick)
    lab("collect", stick, "--out", out)
    assert [row["next_step"] for row in register(out)] == ["recall"] * 3
    assert register(out, "figures.csv")[-1]["screened"] == "2"
