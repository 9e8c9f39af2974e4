"""A sheet of slide labels, for sites that have no codes of their own."""

import segno
from jinja2 import Environment, PackageLoader

from edge_app.store.codes import new_labels
from edge_app.store.database import Store

LABELS_PER_SHEET = 40


def label_sheet(store: Store, sheets: int = 1) -> str:
    """Printable pages of codes that were never given out before."""
    labels = [
        (code, segno.make_qr(code).svg_data_uri(border=2))
        for code in new_labels(store, sheets * LABELS_PER_SHEET)
    ]
    templates = Environment(loader=PackageLoader("edge_app.reports"), autoescape=True)
    return templates.get_template("labels.html").render(labels=labels)
