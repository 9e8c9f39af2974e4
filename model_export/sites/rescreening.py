"""What other weights make of a collection's slides, from their stored scans and pictures."""

import io
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from calibration.arrays import Floats, Pixels
from edge_app.atomic import write_whole
from edge_app.errors import InputError
from edge_app.scan.tiles import has_scan
from edge_app.screener import Screener
from edge_app.screener.classifier import Classifier
from edge_app.screener.scoring import abnormality, high_grade, is_discarded
from edge_app.store.slides import read_result
from edge_app.sweep.from_files import threads
from edge_app.sweep.stored_scan import NOT_IN_SCAN, screen_again
from model_export.sites.collection import Case, by_site, is_collection, read_cases, site_folder
from model_export.sites.site_folds import Weights, glass_name

_KEPT = "screened-again"


class Scores(NamedTuple):
    """As the slide rule takes them."""

    cells: Floats
    high: Floats
    groups: Floats


class Rescreener:
    """Keeps the scores beside each scan, since a slide takes about a minute."""

    def __init__(self, cases: Iterable[Case]) -> None:
        self._names: dict[object, list[str]] = defaultdict(list)
        for case in cases:
            self._names[case.glass].append(case.record.uuid)
        self._screeners: dict[str, list[Screener]] = {}

    def unseen_by(self, weights: Weights, case: Case) -> Weights:
        return weights.without([glass_name(*case.glass), *self._names[case.glass]])

    def scores(self, case: Case, weights: Weights) -> Scores:
        """Of the whole scan or, if there is none, of the cells whose pictures were kept."""
        if not has_scan(case.folder):
            return cell_scores(self.chances(case, weights), weights)
        kept = case.folder / _KEPT / f"{weights.key}.npz"
        with suppress(OSError, ValueError, KeyError, zipfile.BadZipFile), np.load(kept) as arrays:
            return Scores(*(arrays[name] for name in Scores._fields))
        earlier = read_result(case.folder, case.record)
        result = screen_again(case.folder, earlier, self._loaded(weights))
        if any(not field.width_px and field.source != NOT_IN_SCAN for field in result.fields):
            raise InputError(f"the scan of slide {case.record.code} is damaged; collect it again")
        scores, content = (
            Scores(result.scores, result.high_scores, result.group_scores),
            io.BytesIO(),
        )
        np.savez(content, **scores._asdict())
        write_whole(kept, content.getvalue())
        return scores

    def chances(self, case: Case, weights: Weights, ids: Sequence[int] | None = None) -> Floats:
        """A probability per class for these cells of the gallery, or for all of them."""
        result = read_result(case.folder, case.record)
        pictured = {finding.id: finding for finding in result.findings if finding.is_cell}
        pictures = [
            _decoded(pictured[number].jpeg) for number in (pictured if ids is None else ids)
        ]
        classifier = Classifier(self._loaded(weights)[0].bundle)
        if not pictures:
            return np.empty((0, len(classifier.classes)), np.float32)
        return classifier.classify(pictures, result.um_per_px)

    def _loaded(self, weights: Weights) -> list[Screener]:
        """Only the last are kept: they load quickly, and hold much memory."""
        if weights.key not in self._screeners:
            self._screeners = {weights.key: [Screener(weights.open()) for _ in range(threads())]}
        return self._screeners[weights.key]


def cell_scores(chances: Floats, weights: Weights) -> Scores:
    """Of cells that are judged each by itself, and so form no group."""
    assert weights.manifest.screening
    kept = chances[~is_discarded(chances, weights.manifest.screening)]
    return Scores(abnormality(kept), high_grade(kept), np.empty(0, np.float32))


def cases_behind(tables: Iterable[Path]) -> list[Case]:
    """The slides of each collection, or site in one, that labels are taken from."""
    cases: dict[str, Case] = {}
    for table in tables:
        folder = table.resolve() if table.is_dir() else table.resolve().parent
        for collection in filter(is_collection, (folder, folder.parent.parent)):
            cases |= {
                case.record.uuid: case
                for site, own in by_site(read_cases(collection)[0]).items()
                for case in own
                if folder.name == site_folder(site)
                or (folder == collection and not case.record.synthetic)
            }
    return list(cases.values())


def _decoded(jpeg: bytes) -> Pixels:
    return np.asarray(Image.open(io.BytesIO(jpeg)).convert("RGB"))
