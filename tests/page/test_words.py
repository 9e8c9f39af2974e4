import gettext
import re

import pytest
from babel.messages.extract import extract_from_dir
from babel.messages.pofile import read_po
from jinja2 import Environment, FileSystemLoader

from edge_app.cases.case import VISITS
from edge_app.cases.steps import Step
from edge_app.console.controls import State, StickState, Why
from edge_app.console.doctor import Topic
from edge_app.pages.rendering import LOCALE, STATIC, TEMPLATES
from edge_app.slide.result import Outcome, Preparation, Reason
from edge_app.stick.updates import Verdict
from edge_app.store.history import Histology, Hpv
from edge_app.store.reviews import ENDOCERVICAL, FINDINGS, ORGANISMS, WITHDRAWN
from edge_app.sweep.progress import Hint

BLANKS = r"%\(\w+\)\S|%.|\{\w+\}"
PROGRAM = TEMPLATES.parents[1]


def marked_texts():
    """The calibration package cannot import the marker, so its errors stand for themselves."""
    found = [
        *extract_from_dir(TEMPLATES, [("**", "jinja2")]),
        *extract_from_dir(PROGRAM, keywords={"_": None}),
        *extract_from_dir(PROGRAM.with_name("calibration"), keywords={"CalibrationError": None}),
    ]
    return list(dict.fromkeys(text for _, _, text, *_ in found))


@pytest.fixture(scope="module")
def french():
    with (LOCALE / "fr/LC_MESSAGES/papscreen.po").open("rb") as stream:
        return {text.id: text.string for text in read_po(stream) if text.id and not text.fuzzy}


def test_every_text_has_its_french_with_the_same_blanks(french):
    assert set(marked_texts()) == french.keys()
    for english, translated in french.items():
        assert translated
        assert set(re.findall(BLANKS, english)) == set(re.findall(BLANKS, translated))


def test_the_compiled_french_is_up_to_date(french):
    compiled = gettext.translation("papscreen", LOCALE, ["fr"])
    assert {english: compiled.gettext(english) for english in french} == french


@pytest.mark.parametrize(
    ("table", "states"),
    [
        ("outcomes", Outcome),
        ("preparations", Preparation),
        ("reasons", Reason),
        ("findings", (*FINDINGS, WITHDRAWN)),
        ("endocervical", ENDOCERVICAL),
        ("organisms", ORGANISMS),
        ("hpv", Hpv),
        ("histology", Histology),
        ("visits", VISITS),
        ("steps", Step),
        ("states", set(State) - {State.READY, State.SCREENING}),
        ("hints", Hint),
        ("sticks", set(StickState) - {StickState.ABSENT}),
        ("updates", Verdict),
        ("refusals", Why.__members__),
        ("topics", Topic),
    ],
)
def test_every_state_has_its_words(table, states):
    words = Environment(loader=FileSystemLoader(TEMPLATES)).get_template("words.html")
    assert set(states) <= getattr(words.make_module({"_": str}), table).keys()


def test_a_browser_can_choose_french_and_is_told_who_translated(operator):
    operator.post("/language", data={"language": "fr", "tab": "setup"})
    assert "faite par un modèle de langage" in operator.get("/setup").text


def test_no_page_names_an_address_outside_the_device():
    files = [path for folder in (STATIC, TEMPLATES) for path in folder.rglob("*.*")]
    assert files and not [path for path in files if "://" in path.read_text("utf-8")]
