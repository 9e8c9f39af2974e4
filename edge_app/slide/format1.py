"""Reads the results and views that release 0.1.0 stored. Their bytes are never rewritten."""

import numpy as np

from calibration.stored import Json, to_array, to_text
from edge_app.field import HIGH_GRADE
from edge_app.slide.assumed_risk import assumed_risk
from edge_app.slide.cell_count import CELL, UNCOUNTED


def upgraded_result(old: Json) -> Json:
    """Format 1 has one score, and whether it leans to a high grade: then it stands for both."""
    high_scores = to_array(old["scores"]) * to_array(old.pop("leans_high"))
    counts, rows = old["class_counts"], dict[str, list[Json]]()
    high = sum(counts.get(label, 0) for label in HIGH_GRADE)
    totals = {
        "high_grade": high,
        "groups": 0,
        "low_grade": old["flagged_cells"] - high,
        "borderline": old["squamous_cells"] - old["flagged_cells"],
    }
    for cell in old.pop("gallery"):
        grade = "high_grade" if cell["label"] in HIGH_GRADE else "low_grade"
        cell["high_score"] = float(high_scores[cell["id"]])
        rows.setdefault(grade if cell["flagged"] else "borderline", []).append(cell)
    rows["groups"] = old.pop("clusters")
    return old | {
        "risk": assumed_risk(old["outcome"], old["priority"]),
        "rows": [
            {"kind": kind, "total": max(total, len(kept)), "shown": len(kept), "findings": kept}
            for kind, total in totals.items()
            if (kept := rows.get(kind))
        ],
        "fields": [field | {"cells": _cells(field["cells"])} for field in old["fields"]],
        "high_scores": to_text(high_scores),
        "group_scores": to_text(np.empty(0, np.float32)),
    }


def upgraded_view(old: Json) -> Json:
    """Format 1 numbers the views on its map in another way, so where tracking put one is lost."""
    record = old["record"]
    clusters = [
        (one["x"], one["y"], one["area_um2"], "cluster", 0, 0, True, UNCOUNTED)
        for one in old["clusters"]
    ]
    pictures = {
        f"cells {key}" if int(key) >= 0 else f"clusters {-1 - int(key)}": {
            name: finding[name] for name in ("jpeg", "side_px", "outline")
        }
        for key, finding in old["findings"].items()
    }
    if old["field_jpegs"]:
        pictures["field"] = {"jpeg": old["field_jpegs"][0]}
    same = ("rejection", "landmarks", "squares", "blur_um", "discarded", "dim", "synthetic")
    return {name: old[name] for name in (*same, "adrift", "photo")} | {
        "source": record["source"],
        "width_px": record["width_px"],
        "height_px": record["height_px"],
        "skipped": None if record["width_px"] else "unreadable",
        "message": "" if record["width_px"] else record["reason"],
        "cells": _cells(record["cells"]),
        "clusters": to_text(np.array(clusters, CELL)),
        "pictures": pictures,
    }


def _cells(text: str) -> str:
    old = to_array(text)
    cells = np.empty(len(old), CELL)
    for name in CELL.names or ():
        cells[name] = old["score"] * old["leans_high"] if name == "high_score" else old[name]
    return to_text(cells)
