"""How the screener did on an archive: a table of its slides, and one page."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from calibration.arrays import Floats, Mask
from edge_app.atomic import write_whole
from edge_app.cases.scan import CLEAR
from edge_app.field import NORMAL
from edge_app.inference.bundle import Bundle
from edge_app.reports.results import REPORT
from edge_app.reports.spreadsheet import BYTE_ORDER_MARK, as_text, csv_lines
from edge_app.slide.result import Outcome, SlideResult
from edge_app.slide.rule import Priority
from edge_app.stick.layout import ROOT
from edge_app.store.reviews import ABNORMAL, FINDINGS
from edge_app.store.slides import SlideRecord
from model_export.evaluation import plots
from model_export.evaluation.metrics import Estimate, auc
from model_export.evaluation.page import Section, write_page
from model_export.sites.references import UNKNOWN, share
from model_export.sites.site_folds import digest, folds_of, glass_name
from model_export.validation.archive import Entry

TABLE, PAGE = "slides.csv", "validation.html"
NOT_SCREENED = "not_screened"
LESIONS = {"ASC-US+": ABNORMAL, "HSIL+": ABNORMAL[ABNORMAL.index("HSIL") :]}

_COLUMNS = ("slide", "finding", "outcome", "priority", "risk", "cells")
_UNREAD_SHARES = (0.25, 0.5, 0.75)


@dataclass(frozen=True)
class Line:
    entry: Entry
    slide: SlideRecord | None = None
    problem: str = ""
    """Why there is no slide."""


@dataclass(frozen=True)
class Judged:
    """The slides that were screened and have a diagnosis. Unsatisfactory is none."""

    findings: tuple[str, ...]
    slides: tuple[SlideRecord, ...]

    @classmethod
    def of(cls, lines: Iterable[Line]) -> "Judged":
        pairs = [(line.entry.finding, line.slide) for line in lines]
        kept = [(f, slide) for f, slide in pairs if slide and f and f in (NORMAL, *ABNORMAL)]
        return cls(tuple(f for f, _ in kept), tuple(slide for _, slide in kept))

    @property
    def risks(self) -> Floats:
        return np.array([slide.risk for slide in self.slides], float)

    def having(self, findings: Sequence[str]) -> Mask:
        return np.array([finding in findings for finding in self.findings], bool)

    def ending(self, outcome: Outcome) -> Mask:
        return np.array([slide.outcome == outcome for slide in self.slides], bool)

    @property
    def urgent(self) -> Mask:
        return np.array([slide.priority == Priority.HIGH for slide in self.slides], bool)


def write_table(out: Path, lines: Sequence[Line]) -> None:
    def row(line: Line) -> tuple[object, ...]:
        named = as_text(line.entry.name), line.entry.finding
        if not (slide := line.slide):
            return (*named, NOT_SCREENED, None, None, None)
        risk = round(slide.risk or 0, 6)
        return (*named, slide.outcome, slide.priority, risk, slide.squamous_cells)

    write_whole(out / TABLE, BYTE_ORDER_MARK + csv_lines([_COLUMNS, *map(row, lines)]))


def headline(lines: Sequence[Line]) -> dict[str, object]:
    judged, screened = Judged.of(lines), [line.slide for line in lines if line.slide]
    sent, normal = judged.ending(Outcome.REVIEW), judged.having([NORMAL])
    figures: dict[str, object] = {"slides screened": f"{len(screened):,} of {len(lines):,}"}
    if lost := sum(line.entry.finding in ABNORMAL and not line.slide for line in lines):
        figures["abnormal, not screened"] = f"{lost:,}, which enter no figure"
    for name, findings in LESIONS.items():
        figures[f"{name} sent to review"] = _counted(sent[judged.having(findings)])
        figures[f"{name} AUC of risk"] = _auc(judged.having(findings), judged.risks)
    return figures | {
        "ASC-US+ called clear": _counted(judged.ending(CLEAR)[judged.having(ABNORMAL)]),
        "NILM called clear": _counted(judged.ending(CLEAR)[normal]),
        "NILM sent to review": _counted(sent[normal]),
        "NILM, high priority": _counted(judged.urgent[normal]),
        "inadequate": _counted(np.array([s.outcome == Outcome.INADEQUATE for s in screened])),
    }


def caution(bundle: Bundle, lines: Sequence[Line]) -> str:
    folds = folds_of(bundle.manifest)
    names = (((s.site, s.code), line.entry.glass) for line in lines if (s := line.slide))
    seen = sum(any(one and digest(glass_name(*one)) in folds for one in both) for both in names)
    said = f"The bundle was adapted on {seen:,} of these slides, so the figures flatter it."
    return said if seen else ""


def write_figures(
    out: Path,
    site: str,
    bundle: Bundle,
    lines: Sequence[Line],
    read: Callable[[SlideRecord], SlideResult],
) -> None:
    judged = Judged.of(lines)
    sent = judged.ending(Outcome.REVIEW)
    synthetic = sum(slide.synthetic for slide in judged.slides)
    about = (
        f"Screened by the bundle {bundle.identity}. Each figure has its 95% interval: Jeffreys’ "
        "for shares, and Newcombe’s for the AUC. ASC-US+ is every abnormal finding. "
        "HSIL+ is HSIL, AIS and carcinoma, without ASC-H. Slides that are unsatisfactory or have "
        "no finding enter only the inadequate rate."
    ) + (f" {synthetic} slides are synthetic, so this shows no accuracy." if synthetic else "")
    summary = {name: {"": figure} for name, figure in headline(lines).items()}
    questions = {name: (judged.having(found), judged.risks) for name, found in LESIONS.items()}
    sections = [
        Section(
            "Summary",
            f"{caution(bundle, lines)} {about}",
            summary,
            link=("Review the slides", f"{ROOT}/index.html"),
        ),
        *(_two_by_two(name, "sent to review", judged, sent) for name in LESIONS),
        _two_by_two("HSIL+", "high priority", judged, judged.urgent),
        Section("Outcomes by finding", table=_outcomes(lines)),
        Section("ROC", "Of the slides’ risk.", figures=[plots.roc(questions)]),
        _work_saved(judged),
        _inadequate(lines),
        *_missed(judged, read),
    ]
    left_out = {
        line.entry.name: {"why": line.problem or "the table gives it no finding"}
        for line in lines
        if not (line.slide and line.entry.finding)
    }
    sections += [Section("Slides that enter no figure", table=left_out)] if left_out else []
    write_page(out / PAGE, f"Validation at {site}", sections)


def _two_by_two(lesion: str, test: str, judged: Judged, positive: Mask) -> Section:
    ill = judged.having(LESIONS[lesion])
    inadequate = judged.ending(Outcome.INADEQUATE)
    is_right = (positive == ill) & ~inadequate
    table: dict[str, dict[str, object]] = {
        name: {lesion: int((rows & ill).sum()), "the others": int((rows & ~ill).sum())}
        for name, rows in ((test, positive), ("not", ~positive))
    }
    table[test]["predictive value"] = _share(ill[positive])
    table["not"]["predictive value"] = _share(~ill[~positive])
    table["sensitivity and specificity"] = {
        lesion: _share(positive[ill]),
        "the others": _share(~positive[~ill]),
    }
    if (inadequate & ~ill).any():
        table["… with inadequate slides as wrong"] = {
            lesion: _share(is_right[ill]),
            "the others": _share(is_right[~ill]),
        }
    note = (
        "Inadequate slides stand under “not”, though they were not called clear: "
        f"{(inadequate & ill).sum()} with {lesion}, and {(inadequate & ~ill).sum()} others."
    )
    return Section(f"{lesion}: {test}", note if inadequate.any() else "", table)


def _outcomes(lines: Sequence[Line]) -> dict[str, dict[str, object]]:
    counts: Counter[tuple[str | None, str | None]] = Counter(
        (line.entry.finding, (line.slide.priority or line.slide.outcome) if line.slide else None)
        for line in lines
    )
    columns = {"review, high": Priority.HIGH, "review, low": Priority.LOW, "clear": CLEAR}
    return {
        finding: {name: counts[finding, end] for name, end in columns.items()}
        | {"inadequate": counts[finding, Outcome.INADEQUATE], "not screened": counts[finding, None]}
        for finding in FINDINGS
        if any(found == finding for found, _ in counts)
    }


def _work_saved(judged: Judged) -> Section:
    risks = judged.risks
    unread = {"those called clear": judged.ending(CLEAR)} | {
        f"the {part:.0%} of lowest risk": risks < np.sort(risks)[int(part * len(risks))]
        for part in (_UNREAD_SHARES if len(risks) else ())
    }
    table = {
        name: {"slides unread": _counted(rows)}
        | {f"{kind} missed": _counted(rows[judged.having(f)]) for kind, f in LESIONS.items()}
        for name, rows in unread.items()
    }
    saved = np.arange(len(risks) + 1) / max(len(risks), 1)
    curves = {  # of slides with the same risk, the lesions are taken to be missed first
        name: (saved, np.r_[0, np.cumsum(ill[np.lexsort((~ill, risks))])] / ill.sum())
        for name, found in LESIONS.items()
        if (ill := judged.having(found)).any()
    }
    text = (
        "If some slides were not read. The share that is saved depends on how many of the "
        "archive’s slides are abnormal: in screening, far fewer are."
    )
    figure = plots.curves(curves, "slides unread, lowest risk first", "lesions missed")
    return Section("Work saved against lesions missed", text, table, [figure])


def _inadequate(lines: Sequence[Line]) -> Section:
    slides = [line.slide for line in lines if line.slide]
    short = [slide for slide in slides if slide.outcome == Outcome.INADEQUATE]
    reasons = Counter(reason.replace("_", " ") for slide in short for reason in slide.reasons)
    table = {reason: {"slides": count} for reason, count in reasons.most_common()}
    text = f"{len(short):,} of {len(slides):,} slides. One slide may have several reasons."
    return Section("Inadequate slides", text if short else "None.", table)


def _missed(judged: Judged, read: Callable[[SlideRecord], SlideResult]) -> list[Section]:
    missed = judged.having(ABNORMAL) & ~judged.ending(Outcome.REVIEW)
    rows = sorted(np.flatnonzero(missed), key=lambda row: -ABNORMAL.index(judged.findings[row]))
    text = "Abnormal slides that were not sent to review, the gravest first, each with its gallery."
    sections = [Section("Missed slides", text if rows else "None.")]
    for row in rows:
        slide, result = judged.slides[row], read(judged.slides[row])
        said = f"Ended as {result.outcome.replace('_', ' ')}, with a risk of {result.risk:.2f}."
        sections.append(
            Section(
                f"{slide.code}: {judged.findings[row]}",
                " ".join([said, *result.sentences]),
                pictures=[(one.jpeg, f"{one.label} {one.score:.2f}") for one in result.shown],
                link=("Its report and scan", f"{ROOT}/slides/{slide.uuid}/{REPORT}"),
            )
        )
    return sections


def _share(right: Mask) -> Estimate:
    return share([1] * int(right.sum()), [1] * int(len(right) - right.sum()), 1, 1)


def _counted(right: Mask) -> str:
    return f"{int(right.sum()):,} of {len(right):,}: {_share(right)}"


def _auc(ill: Mask, risks: Floats) -> Estimate:
    """With Newcombe's score interval (Statistics in Medicine, 2006).

    A bootstrap would claim certainty whenever a small archive happens to be ranked without a fault.
    """
    if ill.all() or not ill.any():
        return UNKNOWN
    found, areas = auc(ill, risks), np.linspace(0, 1, 10_001)
    shape = 1 + (len(ill) / 2 - 1) * ((1 - areas) / (2 - areas) + areas / (1 + areas))
    error = np.sqrt(areas * (1 - areas) * shape / (ill.sum() * (~ill).sum()))
    near = np.append(areas[np.abs(areas - found) <= 1.96 * error], found)
    return Estimate(found, float(near.min()), float(near.max()))
