"""What became of each woman, at all clinics: the register, each slide's report, the figures."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from edge_app.atomic import write_whole
from edge_app.cases.figures import month_of
from edge_app.cases.scan import Scan
from edge_app.cases.worklist import Entry, by_uuid
from edge_app.errors import InputError
from edge_app.reports.monthly import monthly_csv, monthly_page
from edge_app.reports.register import REGISTER, register_csv
from edge_app.reports.review_file import read_all
from edge_app.reports.slide_files import case_files, is_current
from edge_app.stick.histories import cases_in, read_histories
from edge_app.stick.layout import slide_folder
from edge_app.stick.reviews import left_by_devices
from edge_app.store import files
from edge_app.store.slides import RESULT, read_result
from model_export.sites.collection import Case, by_site

FIGURES = "figures"
NOT_ARRIVED = "not_arrived.csv"
ALL_CLINICS = "All clinics"


def write_follow_up(collection: Path, slides: Sequence[Case]) -> list[str]:
    """Returns a line for each thing that could not be read."""
    histories, problems = read_histories(collection)
    # Also those of slides that have not arrived: they may decide for a scan that has.
    reviews = read_all(left_by_devices(collection))[0]
    found = by_uuid(cases_in((slide.record for slide in slides), reviews, histories))
    write_whole(collection / REGISTER, register_csv(found[slide.record.uuid] for slide in slides))
    for slide in slides:
        try:
            _refresh(slide.folder, *found[slide.record.uuid])
        except InputError as error:
            problems.append(f"{error}; collect its stick again")
    arrived = {slide.record.uuid for slide in slides}
    absent = [listed for uuid, listed in found.items() if uuid not in arrived]
    write_whole(collection / NOT_ARRIVED, register_csv(absent))
    if absent:
        problems.append(f"{len(absent)} slides have not arrived; {NOT_ARRIVED} has their results")
    known = [Case(scan.slide, slide_folder(collection, scan.slide.uuid)) for scan, _ in absent]
    months = _by_month([*slides, *known], found)
    for month, clinics in months.items():
        write_whole(collection / FIGURES / f"{month}.html", monthly_page(month, clinics))
    write_whole(collection / f"{FIGURES}.csv", monthly_csv(months))
    return problems


def _refresh(folder: Path, scan: Scan, entry: Entry) -> None:
    """In place: the collection may hold the only copy."""
    listed = files.listed(folder)
    if not is_current(listed, scan, entry):
        result = read_result(folder, scan.slide) if RESULT in listed else None
        contents = case_files(scan, entry, result)
        for name, content in contents.items():
            listed[name] = files.sha256(content)
            write_whole(folder / name, content)
        files.seal(folder, listed)


def _by_month(
    slides: Iterable[Case], found: Mapping[str, tuple[Scan, Entry]]
) -> dict[str, dict[str, list[Entry]]]:
    months: dict[str, dict[str, list[Entry]]] = defaultdict(lambda: {ALL_CLINICS: []})
    counted = set()
    for site, members in by_site(slides).items():
        for slide in members:
            entry = found[slide.record.uuid][1]
            if entry.case.key not in counted:
                counted.add(entry.case.key)
                clinics = months[month_of(entry)]
                clinics.setdefault(site, []).append(entry)
                if not slide.record.synthetic:
                    clinics[ALL_CLINICS].append(entry)
    return dict(sorted(months.items()))
