"""Which labels mean disease."""

from edge_app.field import HIGH_GRADE, LOW_GRADE
from model_export.datasets.published import HERLEV_ABNORMAL, SIPAKMED_ABNORMAL
from model_export.datasets.table import spelling

_PLAIN_WORDS = ("abnormal", "positive", "high", "cancer", "malignant", "adenocarcinoma")
_ABNORMAL = {
    spelling(label)
    for label in (*LOW_GRADE, *HIGH_GRADE, *HERLEV_ABNORMAL, *SIPAKMED_ABNORMAL, *_PLAIN_WORDS)
}


def is_abnormal(label: str) -> bool:
    return spelling(label) in _ABNORMAL
