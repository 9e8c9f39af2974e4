from pathlib import Path

import pytest

from edge_app.cases import worklist
from edge_app.cases.importing import hpv_result, import_table
from edge_app.errors import InputError
from edge_app.store import history
from tests.clinic import Clinic

TABLE = "code,age,hpv\nK-1,34,16/18\nK-2,,other\nK-3,51,\n"


def take(clinic, text, encoding="utf-8"):
    return import_table(clinic.store, clinic.settings, text.encode(encoding), Path("hpv.csv"))


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (TABLE, "utf-8-sig"),
        (TABLE.replace(",", "\t").lower(), "utf-16"),
        (
            "Mars\n\nCode;Nom;Âge;VPH\nK-1;Awa;34,0;HPV 16\nK-2;;?;Autres\n'K-3;;51 ans;\n;;;",
            "cp1252",
        ),
    ],
)
def test_table_gives_each_code_its_values_and_keeps_nothing_else(clinic, text, encoding):
    scans = [clinic.screen(f"K-{number}") for number in (1, 2, 3)]
    assert (take(clinic, text, encoding).new, take(clinic, text, encoding).new) == (4, 0)
    cases = [clinic.entry(slide).case for slide in scans]
    assert [(case.age, case.hpv) for case in cases] == [(34, "16/18"), (None, "other"), (51, None)]
    assert "Awa" not in repr(history.everything(clinic.store))


@pytest.mark.parametrize(
    ("result", "spellings"),
    [
        ("16/18", ["16", "HPV18", "16-18", "HPV 18/45 positive", "16, 31", "16 + other", "16+"]),
        ("other", ["Other HR", "autre", "31", "HPV 52, 58", "non-16/18", "Positive (not 16/18)"]),
        ("negative", ["NEG", "Négatif", "not detected", "HPV negative"]),
        (None, ["", "n/a", "pending", "Invalid", "inconnu"]),
    ],
)
def test_hpv_results_as_laboratories_write_them(result, spellings):
    assert {hpv_result(text) for text in spellings} == {result}


@pytest.mark.parametrize(
    "text",
    [
        "positive",
        "+",
        "-",
        "16 negative",
        "16-, other+",
        "6",
        "non 16",
        "16\u2212",
        "≠16/18",
        "18?",
    ],
)
def test_an_hpv_result_that_could_mean_two_things_is_refused(text):
    with pytest.raises(InputError, match="16/18, other or negative"):
        hpv_result(text)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("K-4,1985,", "line 5: Give the age"),
        ("Awa Diop,30,", "line 5: this code does not follow"),
        ("k-1,,negative", "line 5: an earlier line"),
        ("K-4,30,\n" * 2000, "too many rows"),
    ],
    ids=lambda text: text[:12],
)
def test_a_bad_line_is_named_and_nothing_is_imported(tmp_path, line, message):
    clinic = Clinic(tmp_path, code_pattern="(?i)K-[0-9]")
    with pytest.raises(InputError, match=message) as refusal:
        take(clinic, TABLE + line)
    assert "Awa" not in str(refusal.value) and not history.everything(clinic.store)


def test_hpv_16_18_recalls_before_her_slide_and_no_later_table_undoes_that(clinic):
    assert "no slide yet" in take(clinic, TABLE).notes[0]
    assert [(entry.case.code, entry.step) for entry in worklist.page(clinic.store)] == [
        ("K-1", "recall")
    ]
    clinic.review(slide := clinic.screen("K-1"))
    assert "kept it: K-1" in take(clinic, "code,hpv\nK-1,negative").notes[0]
    assert clinic.entry(slide).step == "recall"
    clinic.type_in(slide, "hpv", "negative")
    take(clinic, TABLE)
    assert clinic.entry(slide).step == "tell"


def test_a_graver_hpv_result_is_taken_and_a_milder_one_is_named(clinic):
    clinic.review(slide := clinic.screen("K-1"))
    clinic.type_in(slide, "hpv", "negative")
    assert take(clinic, "code,hpv\nK-1,31").notes == []
    assert "kept it: K-1" in take(clinic, "code,hpv\nK-1,negative").notes[0]
    assert clinic.entry(slide).step == "retest"


@pytest.mark.parametrize(
    ("header", "found"),
    [
        ("code,age,HPV 16/18", "hpv_16/18"),
        ("code,Age at screening,hpv", "age_at_screening"),
        ("code,hpv,HPV16", "hpv16"),
        ("code,hpv,Génotype", "génotype"),
    ],
)
def test_a_column_of_results_under_another_name_is_not_passed_over(clinic, header, found):
    with pytest.raises(InputError, match=f"has a column {found};"):
        take(clinic, f"{header}\nK-1,34,16")
    assert take(clinic, "code,village,hpv,HPV date\nK-1,Hill,16,May").new == 1
