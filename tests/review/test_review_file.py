import csv
import io
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_app.errors import InputError
from edge_app.reports import review_file
from edge_app.reports.review_file import dump_reviews, parse_reviews
from edge_app.store import reviews
from edge_app.store.reviews import Review
from tests.clinic import Clinic, review_of

SLIDE = SimpleNamespace(uuid="1f0e8400-e29b-41d4-a716-446655440000", result_sha256="ab" * 32)
REVIEWS = [
    review_of(SLIDE, "HSIL", reviewer="Réviseur 1", cells={-1: "HSIL", 7: "not-a-cell"}),
    review_of(SLIDE, "needs-glass", on_glass=True, note='=1+1; "épais", à revoir'),
    review_of(
        SLIDE,
        "adenocarcinoma",
        marks=[{"piece": 1, "x_um": 1520.5, "y_um": -3, "label": "HSIL"}],
        endocervical="present",
        organisms=["candida", "herpes"],
        blinded=True,
        after=[review_of(SLIDE, "AIS")],
    ),
]
TEXT = dump_reviews(REVIEWS).decode("utf-8-sig")


def parse(data):
    return parse_reviews(data, Path("review.csv"))


def resaved(separator, change=lambda rows: rows):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(change(list(csv.reader(io.StringIO(TEXT)))))
    return text.getvalue()


SAVED = {
    "Notepad, UTF-8": TEXT.encode(),
    "Notepad, ANSI": TEXT.encode("cp1252"),
    "Notepad, Unicode": TEXT.encode("utf-16"),
    "line feeds": TEXT.replace("\r\n", "\n").encode(),
    "semicolons": resaved(";").encode("cp1252"),
    "Excel's Unicode text": resaved("\t").encode("utf-16"),
    "title and empty rows": resaved(
        ";", lambda rows: [["March reviews"], [], rows[0], [""] * 9, *rows[1:], [""] * 9]
    ).encode(),
    "other columns": resaved(",", lambda rows: [["x", *row[::-1]] for row in rows]).encode(),
    "letter case": TEXT.replace("HSIL", "hsil")
    .replace("finding", "Finding")
    .replace("ab", "AB")
    .encode(),
    "French Excel's truth": TEXT.replace('"yes"', "VRAI").replace('"no"', "FAUX").encode(),
    "decimals": TEXT.replace(",2\r\n", ",2.0\r\n").encode(),
    "another time zone": TEXT.replace("12:00:00Z", "15:00:00+03:00").encode(),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_saved_by_excel_or_notepad_gives_the_same_reviews(way):
    assert [review.identity for review in parse(SAVED[way])] == [r.identity for r in REVIEWS]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"HSIL",', '"HISL",', "line 2: finding: must be one of NILM"),
        ("2026-03-04T12:00:00Z", "04/03/2026 12:00", "line 2: reviewed_at is '04/03/2026"),
        ("2026-03-04T12:00:00Z", "46085.5", "not a time such as"),
        ("2026-03-04T12:00:00Z", "0001-01-01T00:00:00+05:00", "not a time such as"),
        ("7=not-a-cell", "-1=NILM", "each one once"),
        ("Réviseur 1", " ", "line 2: reviewer"),
        ('"yes"', "perhaps", "line 3: on_glass"),
        (",2\r\n", ",3\r\n", "format is 3; upgrade papscreen"),
        ("replaces", "x", "the column replaces is missing"),
        ("1:1520.5:-3.0", "1:1520,5:-3", "marks must name"),
        ("candida", "yeast", "organisms: must be one of trichomonas"),
        ("finding", "result", "needs a header"),
    ],
)
def test_a_wrong_value_is_named_and_never_guessed(old, new, message):
    with pytest.raises(InputError, match=message):
        parse(TEXT.replace(old, new).encode())


def test_a_review_of_format_1_is_the_same_review_after_it_is_written_in_format_2():
    header = "slide,result_sha256,reviewer,reviewed_at,finding,on_glass,note,cells,format"
    row = f"{SLIDE.uuid},{SLIDE.result_sha256},R1,2026-03-04T12:00:00Z,LSIL,no,,3=LSIL,1"
    (old,) = parse(f"{header}\n{row}\n".encode())
    assert parse(dump_reviews([old])) == [old]
    assert old.identity.startswith("ae38f7ab6e439619")  # as release 0.1.0 computed it


def test_a_file_cut_anywhere_gives_whole_reviews_or_none():
    data = dump_reviews(REVIEWS)
    for length in range(len(data)):
        with suppress(InputError):
            found = parse(data[:length])
            assert found == REVIEWS[: len(found)]


@given(st.text(min_size=1, max_size=80).filter(str.strip), st.text())
def test_any_name_and_note_come_back_and_start_no_formula(reviewer, note):
    review = review_of(SLIDE, reviewer=reviewer, note=note)
    data = dump_reviews([review])
    assert parse(data) == [review]
    (_, row) = csv.reader(io.StringIO(data.decode()))
    assert not any(cell.startswith(tuple("=+-@")) for cell in row)


def test_the_longest_reviews_that_a_device_writes_can_be_read():
    cells = dict.fromkeys(range(10**8, 10**8 + 1000), "not-a-cell")
    far = {"x_um": -999_999.5, "y_um": -999_999.5, "label": "not-a-cell"}
    more = {
        "marks": [far | {"piece": 10**5 + number} for number in range(200)],
        "replaces": {f"r{number:015}": "adenocarcinoma" for number in range(100)},
    }
    longest = review_of(SLIDE, reviewer="🔬" * 80, note="🔬" * 1000, cells=cells, **more)
    assert len(dump_reviews([longest] * review_file.ROWS_PER_FILE)) <= review_file.MAX_BYTES
    with pytest.raises(InputError, match="larger than 20 MB"):
        parse(bytes(review_file.MAX_BYTES + 1))


def leave(stick, name, *said):
    (stick / name).write_bytes(dump_reviews(said))


@pytest.mark.parametrize(
    "name", ["papscreen/reviews/a (1).CSV", "papscreen/Review-1.csv", "review-1.csv.txt"]
)
def test_a_review_on_the_stick_is_stored_and_acknowledged(clinic, tmp_path, name):
    slide, stick = clinic.screen("K-1"), tmp_path / "stick"
    clinic.visit(stick)
    leave(stick, name, review_of(slide, "LSIL"))
    assert clinic.visit(stick) == []
    assert clinic.entry(slide).step == "recall" and clinic.record(slide).acknowledged
    (acknowledgement,) = (stick / "papscreen/received").iterdir()
    assert review_file.read_reviews(acknowledgement) == [review_of(slide, "LSIL")]


def test_bad_files_are_named_litter_is_not_and_good_files_are_still_taken(clinic, tmp_path):
    slide, stick = clinic.screen("K-1"), tmp_path / "stick"
    clinic.visit(stick)
    for name in ("Thumbs.db", "._good.csv", "~$book.xlsx", "book.xlsx", "empty.csv"):
        (stick / "papscreen/reviews" / name).write_bytes(b"" if "empty" in name else b"PK\3\4\x81")
    leave(stick, "papscreen/reviews/good.csv", review_of(slide, "LSIL"))
    book, empty = clinic.visit(stick)
    assert "book.xlsx" in book and "empty.csv" in empty
    assert clinic.entry(slide).step == "recall"


def test_a_review_of_another_result_is_refused(clinic, tmp_path):
    slide, stick = clinic.screen("K-1"), tmp_path / "stick"
    clinic.visit(stick)
    stale = Review(**dict(review_of(slide)) | {"result_sha256": "0" * 64})
    leave(stick, "review.csv", stale)
    assert "saw another result" in clinic.visit(stick)[0]
    assert not reviews.everything(clinic.store) and not clinic.record(slide).acknowledged


def test_devices_that_share_a_stick_each_take_their_own(clinic, tmp_path):
    other, stick = Clinic(tmp_path / "other"), tmp_path / "stick"
    mine, theirs = clinic.screen("K-1"), other.screen("K-1")
    clinic.visit(stick)
    leave(stick, "review.csv", review_of(mine, "LSIL"), review_of(theirs, "NILM"))
    assert clinic.visit(stick) == other.visit(stick) == []
    assert (clinic.entry(mine).step, other.entry(theirs).step) == ("recall", "tell")


def test_an_old_review_does_not_keep_a_corrected_code_from_going_out(clinic, tmp_path):
    slide, stick = clinic.screen("K-1"), tmp_path / "stick"
    clinic.visit(stick)
    leave(stick, "review.csv", review_of(slide))
    clinic.visit(stick)
    clinic.correct(slide, "K-7")
    clinic.visit(stick)
    assert "K-7" in (stick / "papscreen/register.csv").read_text("utf-8")
