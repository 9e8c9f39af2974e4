"""Whether a device's slides have changed: a new stain, lamp or technician shows here first."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from statistics import fmean, median

from scipy.stats import mannwhitneyu

from edge_app.slide.result import Outcome
from model_export.sites.collection import Case

RECENT = 30
_LEVEL = 0.01  # for a device's four tests together

Measure = Callable[[Case], float | None]
Centre = Callable[[Sequence[float]], float]
_MEASURES: dict[str, tuple[Measure, Centre]] = {
    "review rate": (lambda case: case.record.outcome == Outcome.REVIEW, fmean),
    "inadequate rate": (lambda case: case.record.outcome == Outcome.INADEQUATE, fmean),
    "mean score": (lambda case: case.summary.mean_score if case.summary else None, median),
    "nucleus, µm²": (lambda case: case.summary.nucleus_area_um2 if case.summary else None, median),
}


def by_month(cases: Sequence[Case]) -> dict[str, dict[str, object]]:
    months = defaultdict(list)
    for case in cases:
        record = case.record
        months[f"{record.started_at:%Y-%m}" if record.clock_trusted else "no date"].append(case)
    table: dict[str, dict[str, object]] = {}
    for month, members in sorted(months.items()):
        table[month] = {"slides": len(members)}
        for name, (measure, centre) in _MEASURES.items():
            values = _values(measure, members)
            table[month][name] = f"{centre(values):.3g}" if values else ""
    return table


def changes(cases: Sequence[Case]) -> list[str]:
    """Compares each device's latest slides with its earlier ones under the same model.

    `cases` are in each device's own order, which holds even where its clock does not.
    """
    devices = defaultdict(list)
    for case in cases:
        devices[case.record.device].append(case)
    found = []
    for device, members in devices.items():
        alike = [case for case in members if case.record.bundle == members[-1].record.bundle]
        for name, (measure, centre) in _MEASURES.items():
            values = _values(measure, alike)
            earlier, recent = values[:-RECENT], values[-RECENT:]
            if len(earlier) >= RECENT and _differ(earlier, recent):
                found.append(
                    f"Device {device}: {name} went from {centre(earlier):.3g} "
                    f"to {centre(recent):.3g} in its last {RECENT} slides."
                )
    return found


def _values(measure: Measure, cases: Sequence[Case]) -> list[float]:
    return [float(value) for case in cases if (value := measure(case)) is not None]


def _differ(earlier: Sequence[float], recent: Sequence[float]) -> bool:
    return bool(mannwhitneyu(earlier, recent).pvalue < _LEVEL / len(_MEASURES))
