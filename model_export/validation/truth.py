"""The table of diagnoses, in the spellings that laboratories use."""

import re
from collections.abc import Iterator
from itertools import filterfalse
from pathlib import Path

from edge_app.errors import InputError
from edge_app.field import NORMAL
from edge_app.store.reviews import ABNORMAL, UNSATISFACTORY
from edge_app.table import Row, read_table, spelling, unaccented

_HEADINGS = {
    **dict.fromkeys(("slide_id", "code", "case", "file", "name", "id", "lame"), "slide"),
    **dict.fromkeys(("slide_no", "slide_no.", "slide_number", "slide_name", "filename"), "slide"),
    **dict.fromkeys(("final_diagnosis", "cytology", "interpretation", "résultat"), "finding"),
    **dict.fromkeys(("diagnosis", "result", "bethesda", "label", "diagnostic"), "finding"),
}
# In lower case, and without spaces or hyphens. The Bethesda terms come first in each.
_SPELLINGS = {
    NORMAL: r"nilm|negativeforintraepitheliall?esions?(ormalignancy)?|nil|nl|wnl|neg"
    r"|negati(ve?|f|vo)|normale?|benign|withinnormallimits",
    "ASC-US": r"ascus|atypicalsquamouscells(of)?undeterminedsignificance|borderline",
    "LSIL": r"lg?sil|lowgrade(sil|squamousintraepitheliallesion|dyskaryosis)?|cin(1|i)"
    r"|mild(dysplasia|dyskaryosis)|liebg|lmiebg|basgrade",
    "AGC": r"(agc|agus|atypical(glandular|endocervical|endometrial)cells)"
    r"(nos|fn|favou?rneoplastic)?",
    "ASC-H": r"asch|lsilh"
    r"|(atypicalsquamouscells|lsil)cannotexclude(hsil|highgradesquamousintraepitheliallesion)",
    "HSIL": r"hg?sil|highgrade(sil|squamousintraepitheliallesion|dyskaryosis(moderate|severe)?)?"
    r"|cin(2|3|23|ii|iii|iiiii)|(moderate|severe)(dysplasia|dyskaryosis)|cis|carcinomainsitu"
    r"|liehg|lieag|lmiehg|hautgrade",
    "AIS": r"ais|(endocervical)?adenocarcinomainsitu",
    "SCC": r"scc|sqcc|(invasive)?squamous(cell)?carcinoma|(invasive)?carcinoma|cancer"
    r"|carcinomeepidermoide",
    "adenocarcinoma": r"(endocervical|endometrial)?adenocarcinom[ae]|adc|adenoca",
    UNSATISFACTORY: r"unsat|unsatisfactory(forevaluation)?|inadequate?|non?satisfaisant",
}
_ASIDES = (
    r"(inflammat(ion|ory|oire)|reactive|atroph(y|ic|ie))((cellular)?changes|smear)?"
    r"|candida|trichomonas|bv|(bacterial)?vaginosis|nos|(hr)?hpv(pos|positive|neg|negative)"
)
_OF_A_LESION = r"hpv(effect|changes)?|koilocyt(es|osis|icchanges|icatypia)"  # itself LSIL
_BETWEEN_TERMS = re.compile(r"[,;:()+&\n]|\s[-–]\s|\b(?:with|and)\b|/(?!\s*(?:3|iii))")
_MAX_TERMS = 12
_GRAVITY = (UNSATISFACTORY, NORMAL, *ABNORMAL)


def read_truth(file: Path) -> dict[str, str | None]:
    """Each slide's finding as the reviews spell it, or `None` where the table gives none."""
    findings: dict[str, str | None] = {}
    first: dict[str, Row] = {}
    for row in read_table(file, ("slide", "finding"), _HEADINGS):
        earlier = first.setdefault(spelling(row.text("slide")), row)
        name, finding = earlier.text("slide"), _finding(row)
        if findings.setdefault(name, finding) != finding:
            raise row.error(f"slide {name} has another finding in line {earlier.line}")
    if not any(findings.values()):
        raise InputError(f"{file} gives no slide a finding")
    return findings


def _finding(row: Row) -> str | None:
    """Of several lesions, as in `LSIL + HSIL (CIN 3)`, the gravest. No word is passed over."""
    if not (text := row.cells.get("finding")):
        return None
    terms = list(_terms(text))
    known, unknown = list(filter(None, map(_named, terms))), filterfalse(_named, terms)
    has_lesion = not set(known).isdisjoint(ABNORMAL)
    asides = f"{_ASIDES}|{_OF_A_LESION}" if has_lesion else _ASIDES
    if has_lesion and NORMAL in known:  # `HSIL (negative)` may mean either
        raise row.error(f"{text!r} is both normal and abnormal; write one finding")
    if not known or not all(re.fullmatch(asides, term) for term in unknown):
        raise row.error(
            f"{text!r} is no finding that is known; write one of {', '.join(_SPELLINGS)}"
        )
    return max(known, key=_GRAVITY.index)


def _terms(text: str) -> Iterator[str]:
    """Squeezed. Parts stay together where they name one finding, as `AGC, favor neoplastic`."""
    text = re.sub(r"hpv ?\+", "hpv pos", unaccented(text)).replace("(-)", "(negative)")
    parts = list(filter(None, map(_squeezed, _BETWEEN_TERMS.split(text, _MAX_TERMS))))
    while parts:
        lengths = range(len(parts), 0, -1)
        length = next((n for n in lengths if _named("".join(parts[:n]))), 1)
        yield "".join(parts[:length])
        del parts[:length]


def _named(term: str) -> str | None:
    return next((name for name, ways in _SPELLINGS.items() if re.fullmatch(ways, term)), None)


def _squeezed(text: str) -> str:
    """The marks of a doubt or a bound stay, so that `>NILM` is not taken for a firm finding."""
    return re.sub(r"[^\w?<>≤≥±~≈]|_", "", text)
