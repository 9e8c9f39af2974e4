"""Suggests which stored views a new one may overlap, at a cost that does not grow with them."""

import numpy as np

from calibration.arrays import Integers
from edge_app.tracking.landmarks import WORD_ORDERS, Landmarks

_BUCKET_BITS = 21
_SLOTS = 4  # 32 MB in all; after 10,000 views, two thirds of the first view's entries remain
_TAG_BITS = 32 - _BUCKET_BITS
_SUGGESTIONS = 4
_MIN_VOTES = 2
_MIN_VOTES_TURNED = 5  # seven turns give chance seven tries
_KEY_WORDS = np.array([(0, 3, 5), (1, 2, 7)])  # two words are too common, and four too frail
_MIXERS = np.array([(2654435761, 2246822519, 3266489917), (668265263, 374761393, 2870177451)])


class Recall:
    """A fixed hash table from 48 bits of a landmark's code to the views that hold it."""

    def __init__(self) -> None:
        self._table = np.zeros((2**_BUCKET_BITS, _SLOTS), np.uint32)

    def remember(self, view: int, landmarks: Landmarks) -> None:
        buckets, tags = _hash(landmarks, WORD_ORDERS[:1])
        self._table[buckets, view % _SLOTS] = (view + 1) << _TAG_BITS | tags

    def suggest(self, landmarks: Landmarks) -> list[int]:
        return [view for _, view in self._elect(landmarks, WORD_ORDERS[:1], _MIN_VOTES)]

    def suggest_turned(self, landmarks: Landmarks) -> list[tuple[int, int]]:
        """Each as a way for `Landmarks.turned`, and a view."""
        elected = self._elect(landmarks, WORD_ORDERS[1:], _MIN_VOTES_TURNED)
        return [(way + 1, view) for way, view in elected]

    def _elect(self, landmarks: Landmarks, orders: Integers, needed: int) -> list[tuple[int, int]]:
        buckets, tags = _hash(landmarks, orders)
        entries = self._table.take(buckets, axis=0)
        hits = (entries % 2**_TAG_BITS == tags[..., None]) & (entries > 0)
        ways, keys, _ = np.nonzero(hits)
        # A code that fills its bucket, such as a lone speck's, tells views apart poorly.
        weights = 1 / hits[ways, keys].sum(axis=1) ** 2
        ballots = (entries[hits] >> _TAG_BITS).astype(np.int64) * len(orders) + ways
        candidates, which = np.unique(ballots, return_inverse=True)
        votes = np.bincount(which, weights)
        best = np.argsort(-votes, kind="stable")[:_SUGGESTIONS]
        elected = (divmod(int(candidates[i]), len(orders)) for i in best if votes[i] >= needed)
        return [(way, view - 1) for view, way in elected]


def _hash(landmarks: Landmarks, orders: Integers) -> tuple[Integers, Integers]:
    """Two keys for each distinct code, in a row for each order of its words."""
    words = np.unique(landmarks.codes.view("V16")).view("<u2").reshape(-1, 8)
    keys = np.einsum("cokw,kw->ock", words[:, orders[:, _KEY_WORDS]], _MIXERS)
    keys = keys.reshape(len(orders), -1).astype(np.uint32)
    return keys >> _TAG_BITS, keys % 2**_TAG_BITS
