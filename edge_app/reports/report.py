"""A slide's report: one HTML file that needs no script and no other file, and prints."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from edge_app.pages.rendering import render
from edge_app.slide.coverage import COLOURS
from edge_app.slide.result import MAX_OBSCURED, MIN_COVERAGE, NOTICE, Finding, SlideResult


@dataclass
class _ShownField:
    """A field's picture, and the findings that are ringed on it under their gallery names."""

    number: int
    findings: dict[str, Finding] = field(default_factory=dict)


def report_page(
    result: SlideResult, title: str, facts: Mapping[str, str] | None = None, warning: str = ""
) -> str:
    """`facts` are listed with the model's; `warning` stands above the outcome."""
    cells = {str(rank): finding for rank, finding in enumerate(result.gallery, 1)}
    clusters = {f"C{rank}": finding for rank, finding in enumerate(result.clusters, 1)}
    shown: dict[int, _ShownField] = {}
    for name, finding in (cells | clusters).items():
        shown.setdefault(finding.field, _ShownField(finding.field)).findings[name] = finding
    for number in result.random_fields:
        shown.setdefault(number, _ShownField(number))
    rejected = defaultdict(list)
    for record in result.fields:
        if record.reason:
            rejected[record.reason].append(record.source)
    return render(
        "report.html",
        "en",
        result=result,
        title=title,
        facts=facts or {},
        warning=warning,
        cells=cells,
        clusters=clusters,
        shown=shown.values(),
        rejected=rejected,
        colours={square.name: colour for square, colour in COLOURS.items()},
        min_coverage=MIN_COVERAGE,
        max_obscured=MAX_OBSCURED,
        notice=NOTICE,
    )
