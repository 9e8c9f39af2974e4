"""Keeps an archive's slides as a device keeps its own, so that the output folder is a stick."""

import json
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock, Timeout

from edge_app.capture.folders import find_inputs, parts_of
from edge_app.cases import actions
from edge_app.cases.scan import ARCHIVE, SUPERSEDED, Scan
from edge_app.errors import InputError
from edge_app.inference.bundle import open_bundle
from edge_app.scan.tiles import SCAN, SEAL, has_scan
from edge_app.settings import Settings
from edge_app.slide.result import SlideResult
from edge_app.stick import layout as stick
from edge_app.stick.exchange import enrol, exchange
from edge_app.store import clock, files, reviews, slides
from edge_app.store.database import Store
from edge_app.store.reviews import WITHDRAWN, Review
from edge_app.store.slides import RESULT, SlideRecord
from edge_app.sweep.from_files import Options
from edge_app.table import spelling
from model_export.validation.archive import Entry
from model_export.validation.figures import Line
from model_export.validation.workers import Task

_STATE, _WORK = ".state", "work"


class Ledger:
    def __init__(self, out: Path, site: str, options: Options) -> None:
        self.root, self._store = out / stick.ROOT, Store(out / _STATE)
        self._site, self._options = site, options
        self.bundle = open_bundle(options.bundle)
        profile = options.profile and options.profile.identity
        self._recipe = [version("papscreen"), self.bundle.identity, site, profile]
        self._recipe.append(repr(replace(options, bundle=None, profile=None)))
        if open_slide := slides.unfinished(self._store):
            shutil.rmtree(stick.slide_folder(self.root, open_slide.uuid), ignore_errors=True)
            slides.cancel(self._store, open_slide.uuid)
        shutil.rmtree(self._store.folder / _WORK, ignore_errors=True)
        enrol(self._store, self.root)

    def task(self, entry: Entry) -> Task:
        """Its folder is named after all that the result depends on."""
        assert entry.path
        read = [
            (f.name, (s := f.stat()).st_size, s.st_mtime_ns) for f in _inputs(entry, entry.path)
        ]
        key = files.sha256(json.dumps([self._recipe, entry.name, read]).encode())[:24]
        return Task(entry, self._options, self._store.folder / _WORK / key)

    def find(self, task: Task) -> SlideRecord | None:
        uuid = self._store.get(f"archive.{task.folder.name}")
        slide = slides.find(self._store, uuid) if uuid else None
        return slide if slide and not self._scan(slide).is_superseded else None

    def keep(self, task: Task) -> SlideRecord:
        """Takes in what a worker left in the task's folder."""
        if not (task.folder / RESULT).is_file():
            raise InputError(f"its worker does not share {task.folder.parent} with this computer")
        result = SlideResult.from_bytes((task.folder / RESULT).read_bytes())
        slide = slides.begin(
            self._store,
            task.entry.name,
            site=self._site,
            preparation=result.preparation,
            bundle=result.bundle,
            calibration=f"{result.um_per_px:g} µm per pixel",
        )
        if has_scan(task.folder):
            (target := stick.slide_folder(self.root, slide.uuid)).mkdir(parents=True)
            (task.folder / SCAN).rename(target / SCAN)
        with self._store.transaction():
            self._store.put(f"archive.{task.folder.name}", slide.uuid)
            self._store.put(f"source.{slide.uuid}", task.entry.path and task.entry.path.as_uri())
            slide = slides.finish(self._store, slide.uuid, result)
        shutil.rmtree(task.folder)
        return slide

    def file_findings(self, lines: Sequence[Line]) -> None:
        """Also for earlier screenings of these slides, which then count no more."""
        present = [line for line in lines if line.entry.path]
        by_code = {spelling(line.entry.name): line for line in present}
        by_source = {path.as_uri(): line for line in present if (path := line.entry.path)}
        for slide in slides.finished(self._store):
            source = self._store.get(f"source.{slide.uuid}")
            if line := by_code.get(spelling(slide.code)) or by_source.get(source):
                is_current = line.slide is not None and line.slide.uuid == slide.uuid
                self._file(self._scan(slide), line.entry.finding, is_current)

    def _scan(self, slide: SlideRecord) -> Scan:
        return Scan(slide, tuple(reviews.of_slide(self._store, slide.uuid)))

    def _file(self, scan: Scan, finding: str | None, is_current: bool) -> None:
        """As a reading of the glass. It replaces what an earlier table said."""
        slide, said = (
            scan.slide,
            {r.name: r.finding for r in scan.standing if r.reviewer == ARCHIVE},
        )
        is_marked = is_current or scan.is_superseded
        if list(said.values()) != ([finding] if finding else []) or not is_marked:
            review = Review(
                slide=slide.uuid,
                result_sha256=str(slide.result_sha256),
                reviewer=ARCHIVE,
                reviewed_at=clock.now(),
                finding=finding or WITHDRAWN,
                on_glass=True,
                note="" if is_current else SUPERSEDED,
                id=f"r{files.sha256(f'{slide.uuid} {len(scan.reviews)}'.encode())[:15]}",
                replaces=said,
            )
            actions.file_review(self._store, slide, review)

    def result(self, slide: SlideRecord) -> SlideResult:
        return slides.read_result(self._store.slide_folder(slide.uuid), slide)

    def publish(self, on_progress: Callable[[int, int], None]) -> list[str]:
        """Writes the reports and the review page. Returns problems."""
        return exchange(self._store, Settings(site=self._site), self.root, on_progress)


@contextmanager
def opened(out: Path, site: str, options: Options) -> Iterator[Ledger]:
    if (out / stick.ROOT).exists() and not (out / _STATE).is_dir():
        raise InputError(f"{out} is a device's stick: give a new folder")
    (out / _STATE).mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(out / _STATE / "validate.lock").acquire(timeout=0)
    except Timeout:
        raise InputError(f"another papscreen-lab is using {out}; wait for it") from None
    with held:
        yield Ledger(out.resolve(), site, options)


def _inputs(entry: Entry, path: Path) -> list[Path]:
    if entry.is_stored:
        return [file for file in (path / RESULT, path / SCAN / SEAL) if file.exists()]
    found = find_inputs(path) if path.is_dir() else [path]
    return sorted(filter(Path.exists, {*found, *(part for one in found for part in parts_of(one))}))
