"""The desktop's copy of every slide and review. It is laid out like a stick."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

import numpy as np
from filelock import FileLock, Timeout
from pydantic import BaseModel

from edge_app.atomic import write_whole
from edge_app.cases.scan import Scan
from edge_app.errors import InputError
from edge_app.reports.monthly import SYNTHETIC
from edge_app.reports.review_file import read_all
from edge_app.slide.cell_count import CELL
from edge_app.slide.result import SlideResult
from edge_app.stick import layout as stick
from edge_app.stick.reviews import left_by_devices
from edge_app.store import files
from edge_app.store.reviews import Review
from edge_app.store.slides import SlideRecord
from edge_app.table import spelling

SUMMARY = "summary.json"
_MARK, _FORMAT = "collection.json", b'{"format": 1}\n'


class GalleryCell(BaseModel):
    score: float
    side_px: int


class Summary(BaseModel):
    """What the reports need of a result, which is slow to read whole."""

    format: Literal[1] = 1
    um_per_px: float
    mean_score: float | None
    nucleus_area_um2: float | None
    """The median over unflagged cells."""
    gallery: dict[int, GalleryCell]

    @classmethod
    def of(cls, result: SlideResult) -> Self:
        cells = np.concatenate([np.empty(0, CELL), *(field.cells for field in result.fields)])
        areas = cells["area_um2"][~cells["flagged"]]
        return cls(
            um_per_px=result.um_per_px,
            mean_score=float(np.mean(result.scores)) if len(result.scores) else None,
            nucleus_area_um2=float(np.median(areas)) if len(areas) else None,
            gallery={
                cell.id: GalleryCell(score=cell.score, side_px=cell.side_px)
                for cell in result.gallery
            },
        )


@dataclass(frozen=True)
class Case:
    """One scan of a slide, with all that reviewers said of it."""

    record: SlideRecord
    folder: Path
    reviews: tuple[Review, ...] = ()

    @cached_property
    def scan(self) -> Scan:
        return Scan(self.record, self.reviews)

    @property
    def review(self) -> Review | None:
        return self.scan.deciding

    @cached_property
    def summary(self) -> Summary | None:
        """`None` if the result was already damaged on the device."""
        try:
            return Summary.model_validate_json((self.folder / SUMMARY).read_bytes())
        except (FileNotFoundError, ValueError):
            return None

    @property
    def site(self) -> str:
        """Synthetic slides are a site of their own, so that they enter no real figure."""
        name = " ".join(self.record.site.split()) or f"device {self.record.device}"
        return name + SYNTHETIC if self.record.synthetic else name

    @property
    def glass(self) -> tuple[str, str]:
        """The same for every scan of one glass slide."""
        return spelling(self.site), spelling(self.record.code)


def is_collection(folder: Path) -> bool:
    return (folder / _MARK).is_file()


@contextmanager
def locked(collection: Path, create: bool = False) -> Iterator[None]:
    """Refuses a folder that is something else, whose `labels.csv` would be overwritten."""
    mark = collection / _MARK
    if create and not any(collection.glob("[!.]*")):
        write_whole(mark, _FORMAT)
    if not mark.is_file():
        advice = "give a new folder" if create else "`papscreen-lab collect` makes one"
        raise InputError(f"{collection} is not a collection; {advice}")
    if mark.read_bytes().split() != _FORMAT.split():
        raise InputError(f"{collection} was written by a newer papscreen; upgrade this one")
    try:
        held = FileLock(collection / ".lock").acquire(timeout=0)
    except Timeout:
        raise InputError(f"another papscreen-lab is using {collection}; wait for it") from None
    with held:
        yield


def read_cases(collection: Path) -> tuple[list[Case], list[str]]:
    """In each device's own order, and a line for each review that cannot be used."""
    found, problems = read_all(left_by_devices(collection))
    by_slide: dict[str, dict[str, Review]] = defaultdict(dict)
    for review in found:
        by_slide[review.slide][review.identity] = review
    cases = []
    for record in stick.read_stick(collection):
        reviews = []
        for review in by_slide.pop(record.uuid, {}).values():
            try:
                review.check_result(record)
                reviews.append(review)
            except InputError as error:
                problems.append(str(error))
        cases.append(Case(record, stick.slide_folder(collection, record.uuid), tuple(reviews)))
    if by_slide:
        problems.append(f"{len(by_slide)} reviewed slides have not arrived; their reviews are kept")
    return cases, problems


def by_site(cases: Iterable[Case]) -> dict[str, list[Case]]:
    """Site names are typed on each device, so case and spacing do not tell them apart."""
    sites = defaultdict(list)
    for case in cases:
        sites[spelling(case.site)].append(case)
    return {members[0].site: members for _, members in sorted(sites.items())}


def choose_site(cases: Iterable[Case], wanted: str | None) -> tuple[str, list[Case]]:
    """The site of this name or, with no name, the only one that is not synthetic."""
    sites = by_site(cases)
    found = [
        site
        for site in sites
        if (spelling(site) == spelling(wanted) if wanted else not site.endswith(SYNTHETIC))
    ]
    if len(found) == 1:
        return found[0], sites[found[0]]
    if not sites:
        raise InputError("too few slides: the collection holds none")
    raise InputError(f"give --site as one of: {', '.join(sites)}")


def site_folder(site: str) -> str:
    """A name that is safe on any file system, and differs between sites."""
    words = re.findall(r"[^\W_]+", spelling(site))
    return "-".join([*words, ""])[:40] + files.sha256(spelling(site).encode())[:6]
