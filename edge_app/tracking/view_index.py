"""Finds the stored views that a new one overlaps, at a cost that does not grow with them."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from calibration.arrays import Integers
from edge_app.tracking.alignment import Alignment, align
from edge_app.tracking.constellations import align_at_any_angle, constellations
from edge_app.tracking.landmarks import WORD_ORDERS, Landmarks

_BUCKET_BITS = 21
_SLOTS = 4  # 32 MB in all; after 4,000 views, two thirds of the first view's entries remain
_TAG_BITS = 32 - _BUCKET_BITS
_SUGGESTIONS = 4
_MIN_VOTES = 2
_MIN_VOTES_TURNED = 5  # many angles give chance many tries
_MIRRORED = 1  # a way for `Landmarks.turned`
_KEY_WORDS = np.array([(0, 3, 5), (1, 2, 7)])  # two words are too common, and four too frail
_MIXERS = np.array([(2654435761, 2246822519, 3266489917), (668265263, 374761393, 2870177451)])


class ViewIndex:
    """A fixed hash table from landmarks' codes and constellations to the views that hold them."""

    def __init__(self) -> None:
        self._table = np.zeros((2**_BUCKET_BITS, _SLOTS), np.uint32)
        self._landmarks: dict[int, Landmarks] = {}

    def remember(self, view: int, landmarks: Landmarks) -> None:
        self._landmarks[view] = landmarks
        keys = np.concatenate([_code_keys(landmarks, WORD_ORDERS[:1])[0], _shape_keys(landmarks)])
        tags = keys % 2**_TAG_BITS
        self._table[keys >> _TAG_BITS, view % _SLOTS] = (view + 1) << _TAG_BITS | tags

    def matches(self, landmarks: Landmarks) -> Iterator[tuple[int, Alignment]]:
        """However they lie. Each is aligned only when it is asked for."""
        yield from self.upright(landmarks, lambda _: True)
        yield from self.turned(landmarks, lambda _: True)

    def upright(
        self, landmarks: Landmarks, wanted: Callable[[int], bool], likely: Sequence[int] = ()
    ) -> Iterator[tuple[int, Alignment]]:
        """Views that are `wanted` when their turn comes, the `likely` ones first."""
        elected = self._elect(_code_keys(landmarks, WORD_ORDERS[:1]), _MIN_VOTES)
        for view in dict.fromkeys([*likely, *(view for _, view in elected)]):
            if wanted(view) and (found := align(landmarks, self._landmarks[view])):
                yield view, found

    def turned(
        self, landmarks: Landmarks, wanted: Callable[[int], bool]
    ) -> Iterator[tuple[int, Alignment]]:
        """Likewise, for a slide that was put back at an angle or a photo saved on its side.

        Codes know only quarter turns, but unlike constellations they bear a moving stage's shear.
        """
        ways = (0, _MIRRORED)
        shapes = [_shape_keys(landmarks.turned(way)[0]) for way in ways]
        tries = [
            (align_at_any_angle, way, view)
            for way, keys in zip(ways, shapes, strict=True)
            for _, view in self._elect(keys[None], _MIN_VOTES_TURNED)
        ]
        codes = _code_keys(landmarks, WORD_ORDERS[1:])
        quarters = [(align, way + 1, view) for way, view in self._elect(codes, _MIN_VOTES_TURNED)]
        for aligner, way, view in (*tries, *quarters):
            if wanted(view):
                turned, turn = landmarks.turned(way)
                if found := aligner(turned, self._landmarks[view]):
                    yield view, found.after(turn)

    def _elect(self, keys: Integers, needed: int) -> list[tuple[int, int]]:
        """The pairs of a row of keys and a view that have most keys in common."""
        entries = self._table.take(keys >> _TAG_BITS, axis=0)
        hits = (entries % 2**_TAG_BITS == keys[..., None] % 2**_TAG_BITS) & (entries > 0)
        rows, columns, _ = np.nonzero(hits)
        # A key that fills its bucket, such as a lone speck's, tells views apart poorly.
        weights = 1 / hits[rows, columns].sum(axis=1) ** 2
        ballots = (entries[hits] >> _TAG_BITS).astype(np.int64) * len(keys) + rows
        candidates, which = np.unique(ballots, return_inverse=True)
        votes = np.bincount(which, weights)
        best = np.argsort(-votes, kind="stable")[:_SUGGESTIONS]
        elected = (divmod(int(candidates[i]), len(keys)) for i in best if votes[i] >= needed)
        return [(row, view - 1) for view, row in elected]


def _code_keys(landmarks: Landmarks, orders: Integers) -> Integers:
    """Two keys for each distinct code, in a row for each order of its words."""
    words = np.unique(landmarks.codes.view("V16")).view("<u2").reshape(-1, 8)
    keys = np.einsum("cokw,kw->ock", words[:, orders[:, _KEY_WORDS]], _MIXERS)
    return np.asarray(keys.reshape(len(orders), -1).astype(np.uint32))


def _shape_keys(landmarks: Landmarks) -> Integers:
    return np.asarray((np.unique(constellations(landmarks).keys) * _MIXERS[0, 0]).astype(np.uint32))
