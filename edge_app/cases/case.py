"""A woman's case: the scans that have her code, their reviews, and her history."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from edge_app.cases.scan import GRAVITY, Scan
from edge_app.store import history, reviews, slides
from edge_app.store.database import Store
from edge_app.store.history import Event, Hpv, Kind
from edge_app.store.reviews import ABNORMAL, Review

DETAILS = (Kind.AGE, Kind.HPV)
VISITS = (Kind.COLPOSCOPY, Kind.TREATED, Kind.DECLINED, Kind.LOST, Kind.RETURNED)
HPV_GRAVITY = (Hpv.NEGATIVE, Hpv.OTHER, Hpv.TYPES_16_18)


@dataclass(frozen=True)
class Case:
    code: str
    scans: tuple[Scan, ...]
    """Oldest first. There may be none, where an HPV result came before the slide."""
    history: tuple[Event, ...]

    @classmethod
    def of(cls, code: str, scans: Sequence[Scan], events: Iterable[Event]) -> Self:
        """Picks this case's events from any that may concern it."""
        uuids = {scan.slide.uuid for scan in scans}
        own = {event.id: event for event in events if _concerns(event, code, uuids)}
        in_order = sorted(own.values(), key=lambda event: (event.number, event.id))
        return cls(scans[-1].slide.code if scans else code, tuple(scans), tuple(in_order))

    @property
    def uuids(self) -> tuple[str, ...]:
        return tuple(scan.slide.uuid for scan in self.scans)

    @property
    def key(self) -> str:
        """Stands for the case in an address, where a code must not."""
        return self.uuids[-1] if self.scans else self.history[0].id

    @cached_property
    def undone(self) -> set[str]:
        return {event.value for event in self.history if event.kind is Kind.UNDONE}

    def counts(self, event: Event) -> bool:
        """Whoever was called in under a mistyped code may have been another woman."""
        about_her = event.kind not in (Kind.INFORMED, *VISITS) or same_code(event.code, self.code)
        return about_her and event.id not in self.undone

    def events(self, *kinds: Kind) -> list[Event]:
        return [event for event in self.history if event.kind in kinds and self.counts(event)]

    @property
    def age(self) -> int | None:
        return next((int(event.value) for event in reversed(self.events(Kind.AGE))), None)

    @property
    def hpv_test(self) -> Event | None:
        """The gravest, which stands until it is undone."""
        tests = self.events(Kind.HPV)
        return max(tests, key=lambda test: HPV_GRAVITY.index(Hpv(test.value)), default=None)

    @property
    def hpv(self) -> str | None:
        return self.hpv_test.value if self.hpv_test else None

    @property
    def gravest(self) -> Review | None:
        """Of the final results of its scans."""
        results = (scan.result for scan in reversed(self.scans) if scan.result)
        return max(results, key=lambda review: GRAVITY.index(review.finding), default=None)

    @property
    def is_abnormal(self) -> bool:
        return any(scan.finding in ABNORMAL for scan in self.scans)

    @property
    def reviewers_differ(self) -> bool:
        return any(scan.reviewers_differ for scan in self.scans)

    @property
    def glass_read_as(self) -> list[str]:
        """The mistyped codes by which a glass was fetched, which may have been another woman's."""
        on_glass = (review for scan in self.scans for review in scan.standing if review.on_glass)
        codes = {event.code for event in map(self.arrival, on_glass) if event}
        return sorted(code for code in codes if not same_code(code, self.code))

    def arrival(self, review: Review) -> Event | None:
        """`None` while the review has not been back to the device."""
        identity = review.identity
        return next((event for event in self.history if event.id == identity), None)


def load(store: Store, code: str) -> Case:
    finished = (slide for slide in slides.with_code(store, code) if slide.outcome)
    scans = [Scan(slide, tuple(reviews.of_slide(store, slide.uuid))) for slide in finished]
    return Case.of(code, scans, history.near(store, code))


def gather(scans: Iterable[Scan], events: Iterable[Event]) -> list[Case]:
    """The cases of one device, from its scans in their order."""
    by_code, near = defaultdict(list), defaultdict(list)
    code_of = {}
    for scan in scans:
        code_of[scan.slide.uuid] = folded(scan.slide.code)
        by_code[code_of[scan.slide.uuid]].append(scan)
    for event in events:
        for code in {folded(event.code), *map(code_of.get, event.slides[:1])}:
            near[code].append(event)
    return [Case.of(own[-1].slide.code, own, near[code]) for code, own in by_code.items()]


def same_code(one: str, other: str) -> bool:
    return folded(one) == folded(other)


def folded(code: str) -> bytes:
    """As SQLite's NOCASE compares."""
    return code.encode().lower()


def _concerns(event: Event, code: str, uuids: set[str]) -> bool:
    """A typed age or HPV result moves to a corrected code only with all of its scans."""
    is_same = same_code(event.code, code)
    if event.kind in DETAILS and event.slides:
        return not uuids.isdisjoint(event.slides) if is_same else uuids.issuperset(event.slides)
    return is_same or not uuids.isdisjoint(event.slides[:1])
