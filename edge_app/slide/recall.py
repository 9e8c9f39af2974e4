"""Suggests which stored views a new one may overlap, at a cost that does not grow with them."""

import numpy as np

from calibration.arrays import Integers
from edge_app.slide.landmarks import Landmarks

_BUCKET_BITS = 21
_SLOTS = 4  # 32 MB in all; after 10,000 views, half of the first view's entries remain
_TAG_BITS = 32 - _BUCKET_BITS
_SUGGESTIONS = 4
_MIN_VOTES = 2


class Recall:
    """A fixed hash table from 32 bits of a landmark's code to the views that hold it."""

    def __init__(self) -> None:
        self._table = np.zeros((2**_BUCKET_BITS, _SLOTS), np.uint32)

    def remember(self, view: int, landmarks: Landmarks) -> None:
        buckets, tags = _hash(landmarks)
        self._table[buckets, view % _SLOTS] = (view + 1) << _TAG_BITS | tags

    def suggest(self, landmarks: Landmarks) -> list[int]:
        buckets, tags = _hash(landmarks)
        entries = self._table[buckets]
        hits = (entries % 2**_TAG_BITS == tags[:, None]) & (entries > 0)
        # A code that fills its bucket, such as a lone speck's, tells views apart poorly.
        weights = np.broadcast_to(1 / np.maximum(hits.sum(axis=1, keepdims=True), 1), hits.shape)
        views, which, counts = np.unique(entries[hits] >> _TAG_BITS, False, True, True)
        votes = np.bincount(which, weights[hits]) * (counts >= _MIN_VOTES)
        best = np.argsort(-votes, kind="stable")[:_SUGGESTIONS]
        return [int(views[index]) - 1 for index in best if votes[index]]


def _hash(landmarks: Landmarks) -> tuple[Integers, Integers]:
    words = landmarks.codes.view("<u4")[:, :2]
    keys = np.unique(words * np.array([2654435761, 2246822519], np.uint32))  # odd, so one to one
    return keys >> _TAG_BITS, keys % 2**_TAG_BITS
