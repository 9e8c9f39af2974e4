"""A slide's report: one HTML file that is whole without any other, and prints.

It carries the viewer, which shows the scan and the close-ups where they lie beside it.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from edge_app.pages.rendering import render
from edge_app.reports.findings import spots
from edge_app.reports.printed_map import printed_map
from edge_app.reports.viewer import rows_data, scan_data, viewer_urls
from edge_app.slide.coverage import COLOURS
from edge_app.slide.result import MAX_OBSCURED, MIN_COVERAGE, NOTICE, Finding, SlideResult


@dataclass
class _ShownField:
    """A field's picture, and the findings that are ringed on it under their gallery names."""

    number: int
    findings: dict[str, Finding] = field(default_factory=dict)


def report_page(
    result: SlideResult,
    title: str,
    facts: Mapping[str, str] | None = None,
    warning: str = "",
    final: Mapping[str, str] | None = None,
) -> str:
    """`facts` are listed with the model's; `warning` and `final` stand above the outcome."""
    named = spots(result)
    rows = [(row, named[row.kind][: len(row.findings)]) for row in result.rows]
    shown: dict[int, _ShownField] = {}
    for row, row_spots in rows:
        for spot, one in zip(row_spots, row.findings, strict=True):
            if one.field in result.field_jpegs:
                shown.setdefault(one.field, _ShownField(one.field)).findings[spot.name] = one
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
        final=final or {},
        urls=viewer_urls(),
        rows=rows,
        scan=(scan := scan_data(result)) and {"scan": scan, "rows": rows_data(result)},
        map=printed_map(result.layout),
        shown=shown.values(),
        rejected=rejected,
        colours={square.name: colour for square, colour in COLOURS.items()},
        min_coverage=MIN_COVERAGE,
        max_obscured=MAX_OBSCURED,
        notice=NOTICE,
    )
