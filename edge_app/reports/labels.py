"""A sheet of slide labels, for sites that have no codes of their own."""

import segno

from edge_app.pages.rendering import render
from edge_app.store.codes import new_labels
from edge_app.store.database import Store

LABELS_PER_SHEET = 40


def label_sheet(store: Store, language: str, sheets: int = 1) -> str:
    """Printable pages of codes that were never given out before."""
    labels = [
        (code, segno.make_qr(code).svg_data_uri(border=2))
        for code in new_labels(store, sheets * LABELS_PER_SHEET)
    ]
    return render("labels.html", language, labels=labels)
