"""Figures for the evaluation pages."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from calibration.arrays import Floats, Integers, Mask
from model_export.evaluation.metrics import auc


def curves(lines: Mapping[str, tuple[Floats, Floats]], x_label: str, y_label: str) -> Figure:
    """Named (x, y) curves whose y is a share."""
    figure = Figure(figsize=(5.4, 4.2 + 0.2 * len(lines)), layout="constrained")
    axes = figure.subplots()
    for index, (x, y) in enumerate(lines.values()):
        axes.plot(x, y, linestyle=("-", "--", ":")[index // 10 % 3])  # there are ten colours
    axes.set(xlabel=x_label, ylabel=y_label, ylim=(0, 1.02))
    axes.grid(alpha=0.3)
    names = [_plain(name) for name in lines]
    figure.legend(axes.lines, names, loc="outside lower center", fontsize="small", frameon=False)
    return figure


def roc(questions: Mapping[str, tuple[Mask, Floats]]) -> Figure:
    """A curve for each named pair of true answers and scores that has both answers."""
    lines = {
        f"{name}: AUC {auc(positive, scores):.3f}": roc_curve(positive, scores)[:2]
        for name, (positive, scores) in questions.items()
        if 0 < positive.sum() < len(positive)
    }
    figure = curves(lines, "1 - specificity", "sensitivity")
    figure.axes[0].plot([0, 1], [0, 1], color="grey", linewidth=0.6)
    return figure


def confusion_matrix(counts: Integers, classes: Sequence[str]) -> Figure:
    """Shaded by each true class's shares, so that small classes show too."""
    side = 3.2 + 0.35 * len(classes)
    figure = Figure(figsize=(side, side), layout="constrained")
    axes = figure.subplots()
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(counts):
        colour = "white" if shares[row, column] > 0.5 else "black"
        axes.text(column, row, str(count), ha="center", va="center", color=colour)
    names = [_plain(name) for name in classes]
    axes.set_xticks(range(len(names)), names, rotation=40, ha="right")
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel="chosen class", ylabel="true class")
    return figure


def _plain(name: str) -> str:
    """Matplotlib would read text between dollar signs as a formula."""
    return name.replace("$", r"\$")
