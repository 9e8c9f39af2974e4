"""No new bundle may lose a slide that a reviewer called high-grade."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from tqdm import tqdm

from edge_app.field import HIGH_GRADE
from edge_app.screener.classifier import Classifier
from edge_app.screener.scoring import screening_of
from edge_app.slide.rule import Priority, assess
from edge_app.store.reviews import SEVERE
from model_export.datasets import Sample
from model_export.datasets.patches import read_patches
from model_export.sites.collection import Case
from model_export.sites.rescreening import Rescreener, Scores, cell_scores
from model_export.sites.site_folds import Weights

_URGENCY = (None, Priority.LOW, Priority.HIGH)


def is_high_grade(case: Case) -> bool:
    return case.scan.finding in SEVERE and case.summary is not None and not case.scan.is_superseded


def lost_slides(cases: Sequence[Case], old: Weights, new: Weights) -> list[str]:
    """The codes of those whose priority falls, under the new bundle or its fit without them."""
    again, lost = Rescreener(cases), []
    for case in tqdm([*filter(is_high_grade, cases)], "slides", leave=False, disable=None):
        before = again.unseen_by(old, case)
        if urgency := _urgency(again.scores(case, before), before):
            fits = (new, again.unseen_by(new, case))
            if any(_urgency(again.scores(case, fit), fit) < urgency for fit in fits):
                lost.append(case.record.code)
    return lost


def lost_groups(samples: Iterable[Sample], old: Weights, new: Weights) -> list[str]:
    """The same for a label table that comes without slides: a group's cells stand for its slide."""
    groups: dict[str, list[Sample]] = defaultdict(list)
    for sample in samples:
        groups[sample.group].append(sample)
    classifiers: dict[str, Classifier] = {}

    def urgency(cells: list[Sample], weights: Weights) -> int:
        if weights.key not in classifiers:
            classifiers[weights.key] = Classifier(weights.open())
        chances = classifiers[weights.key].run(read_patches(weights.manifest, cells))["scores"]
        return _urgency(cell_scores(chances, weights), weights)

    return [
        group
        for group, cells in groups.items()
        if any(cell.label in HIGH_GRADE for cell in cells)
        and urgency(cells, old.without([group]))
        > min(urgency(cells, new), urgency(cells, new.without([group])))
    ]


def _urgency(scores: Scores, weights: Weights) -> int:
    return _URGENCY.index(assess(*scores, screening_of(weights.manifest).slide_rule).priority)
