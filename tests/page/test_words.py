import ast
import gettext
import re
from functools import cache
from pathlib import Path
from typing import get_args

import pytest
from babel.messages.extract import extract_from_dir
from babel.messages.pofile import read_po
from jinja2 import Environment, FileSystemLoader
from markupsafe import Markup

from edge_app.cases.case import VISITS
from edge_app.cases.figures import MEASURES
from edge_app.cases.steps import Step
from edge_app.console.controls import State, Status, StickState, StickStatus, Why
from edge_app.console.doctor import Level, Topic
from edge_app.errors import InputError
from edge_app.messages import _
from edge_app.pages import rendering
from edge_app.pages.rendering import LOCALE, STATIC, TEMPLATES, translated
from edge_app.slide.result import Outcome, Preparation, Reason
from edge_app.stick.updates import Verdict
from edge_app.store.history import Histology, Hpv
from edge_app.store.reviews import ENDOCERVICAL, FINDINGS, ORGANISMS, WITHDRAWN
from edge_app.sweep.progress import Hint
from tests.clinic import CLEAR

BLANKS = r"%\(\w+\)\S|%.|\{\w+\}"
USERS_ERRORS = r"(Input|Image|Camera|Bundle|Code|Store)Error$|(row|self)\.error$"
REACH_A_PAGE = ["table.py", *(f"{name}/**/*.py" for name in ("cases", "console", "service"))]
REACH_A_PAGE += ["stick/*.py", "store/*.py", "reports/review_file.py", "scan/focus_series.py"]
REACH_A_PAGE += [
    f"capture/{name}.py" for name in ("calibrating", "live", "picamera", "profiles", "watch")
]
ONLY_FOR_COMMANDS = ["store/backup.py", "stick/scans.py"]  # what these raise, only commands see
NAMES = {"papscreen", "Français", "Hill", "Clinic", "reviews", "update", "zip"}
PROGRAM = TEMPLATES.parents[1]


def marked_texts():
    """The calibration package cannot import the marker, so its errors stand for themselves."""
    found = [
        *extract_from_dir(TEMPLATES, [("**", "jinja2")]),
        *extract_from_dir(PROGRAM, keywords={"_": None}),
        *extract_from_dir(PROGRAM.with_name("calibration"), keywords={"CalibrationError": None}),
    ]
    return list(dict.fromkeys(text for _file, _line, text, *_rest in found))


@pytest.fixture(scope="module")
def french():
    with (LOCALE / "fr/LC_MESSAGES/papscreen.po").open("rb") as stream:
        return {text.id: text.string for text in read_po(stream) if text.id and not text.fuzzy}


def test_every_text_has_its_french_with_the_same_blanks(french):
    assert set(marked_texts()) == french.keys()
    for english, text in french.items():
        assert text
        assert set(re.findall(BLANKS, english)) == set(re.findall(BLANKS, text))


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
        ("measures", MEASURES),
        ("steps", Step),
        ("states", set(State) - {State.READY, State.SCREENING}),
        ("hints", Hint),
        ("sticks", set(StickState) - {StickState.ABSENT}),
        ("updates", Verdict),
        ("refusals", Why.__members__),
        ("topics", Topic),
        ("levels", get_args(Level)),
    ],
)
def test_every_state_has_its_words(table, states):
    words = Environment(loader=FileSystemLoader(TEMPLATES)).get_template("words.html")
    assert set(states) <= getattr(words.make_module({"_": str}), table).keys()


def unmarked_errors(path):
    """Errors that are raised with text which `_` has not marked."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        is_error = isinstance(node, ast.Call) and re.search(USERS_ERRORS, ast.unparse(node.func))
        if is_error and node.args and isinstance(node.args[0], ast.Constant | ast.JoinedStr):
            yield f"{path.relative_to(PROGRAM)}:{node.lineno}"


def test_every_error_that_can_reach_a_page_is_marked_for_translation():
    reach = {path for pattern in REACH_A_PAGE for path in PROGRAM.glob(pattern)}
    reach -= {PROGRAM / name for name in ONLY_FOR_COMMANDS}
    assert [place for path in sorted(reach) for place in unmarked_errors(path)] == []


def test_a_page_shows_no_path_no_errno_and_no_unmarked_text(caplog):
    cause = PermissionError(13, "Permission denied", "/media/usb/x.csv")
    message = _("%(file)s cannot be read: %(cause)s", file=Path(cause.filename), cause=cause)
    assert "Errno 13" in message
    assert translated(InputError(message), "fr").startswith("x.csv est illisible\xa0: une erreur")
    assert "Errno" not in translated(cause, "en") and "Errno 13" in caplog.text


@pytest.fixture
def in_brackets(monkeypatch):
    """A language in which every translated text stands in brackets."""

    class Brackets(gettext.NullTranslations):
        def gettext(self, message):
            return f"⟦{message}⟧"

    monkeypatch.setattr(rendering, "_catalogue", lambda language: Brackets())
    monkeypatch.setattr(rendering, "_templates", cache(rendering._templates.__wrapped__))


def test_no_page_has_a_word_that_was_not_translated(clinic, operator, in_brackets, tmp_path):
    slide, stick = clinic.screen("K-1", CLEAR), tmp_path / "stick"
    clinic.review(slide, after=[clinic.review(slide, "AIS", organisms=ORGANISMS)], on_glass=True)
    clinic.review(slide, "HSIL", reviewer="R2", endocervical="absent")
    clinic.type_in(slide, "hpv", "other")
    clinic.inform(slide)
    clinic.follow_up(slide, "colposcopy", "awaited")
    clinic.visit(stick)
    (stick / "review.csv").write_text("K-1")
    (stick / "update.zip").write_text("K-1")
    (clinic.store.folder / "calibration").mkdir()
    (clinic.store.folder / "calibration/objective.txt").write_text("?")
    problems = StickStatus(StickState.SAFE_TO_REMOVE, problems=tuple(clinic.visit(stick)))
    clinic.controls.status = Status(State.NO_CAMERA, "[Errno 5]", finished=slide, stick=problems)
    rules = (rule for rule in operator.application.url_map.iter_rules() if "GET" in rule.methods)
    paths = [rule.build({"key": slide.uuid})[1] for rule in rules if rule.arguments <= {"key"}]
    pages = [operator.get(path) for path in (*paths, "/nowhere")]
    texts = [page.text for page in pages if page.mimetype == "text/html"]
    texts += [*operator.get("/live?wanted=stick").json["parts"].values()]
    texts += [(stick / "papscreen/index.html").read_text("utf-8")]
    shown = " ".join(
        Markup(re.sub("(?s)<(script|style).*?</\\1>", "", text)).striptags() for text in texts
    )
    while (rest := re.sub("⟦[^⟦⟧]*⟧", " ", shown)) != shown:
        shown = rest
    assert len(texts) >= 15 and len(problems.problems) == 2
    assert set(re.findall(r"\b[A-Za-z][a-z]{2,}\b", shown)) <= NAMES


def test_a_browser_can_choose_french_and_is_told_who_translated(operator):
    operator.post("/language", data={"language": "fr", "tab": "setup"})
    assert "faite par un modèle de langage" in operator.get("/setup").text


def test_no_page_names_an_address_outside_the_device():
    files = [path for folder in (STATIC, TEMPLATES) for path in folder.rglob("*.*")]
    assert files and not [path for path in files if "://" in path.read_text("utf-8")]
