"""A fitted run of steps, and the check that the device computes what was fitted."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import cycle

import keras
import numpy as np
from sklearn.linear_model import LogisticRegression

from calibration.arrays import Floats, Integers
from edge_app.inference.manifest import Step
from model_export.errors import ExportError

_NEVER = -30.0  # the logit of a class that training never saw


@dataclass(frozen=True)
class Stage:
    steps: tuple[Step, ...] = ()
    arrays: dict[str, dict[str, Floats]] = field(default_factory=dict)
    networks: dict[str, keras.Model] = field(default_factory=dict)
    """Like the arrays, by the name of their file in a bundle."""

    def __add__(self, later: "Stage") -> "Stage":
        return Stage(
            self.steps + later.steps, self.arrays | later.arrays, self.networks | later.networks
        )


def step(op: str, *inputs: str, output: str, **arrays: Floats) -> Stage:
    """A stage of one step. Its arrays are stored as float32, in a file named after its output."""
    file = f"{output}.npz" if arrays else None
    stored = {name: np.ascontiguousarray(array, np.float32) for name, array in arrays.items()}
    return Stage(
        (Step(op=op, inputs=inputs, output=output, file=file),), {file: stored} if file else {}
    )


def network(model: keras.Model, source: str, output: str) -> Stage:
    file = f"{output}.tflite"
    return Stage(
        (Step(op="network", inputs=(source,), output=output, file=file),), {}, {file: model}
    )


def in_turns(
    members: Sequence[keras.Model], source: str, ways: Sequence[int], output: str
) -> Stage:
    """The mean over a patch laid down in several ways. The members take the turns in rotation."""
    steps, names = [], [f"{output}_{way}" for way in ways]
    networks = {f"{output}_{index}.tflite": member for index, member in enumerate(members)}
    for way, name, file in zip(ways, names, cycle(networks)):
        steps.append(Step(op="turn", inputs=(source,), output=f"turn{way}", params={"way": way}))
        steps.append(Step(op="network", inputs=(f"turn{way}",), output=name, file=file))
    return Stage(tuple(steps), {}, networks) + step("mean", *names, output=output)


def fit_probabilities(
    source: str, margins: Floats, labels: Integers, class_count: int, output: str
) -> Stage:
    """Platt scaling: logistic regression from a classifier's margins to class probabilities."""
    model = LogisticRegression(max_iter=1000).fit(margins, labels)
    weights, bias = np.zeros((margins.shape[1], class_count)), np.full(class_count, _NEVER)
    seen_weights, seen_bias = per_class(model.coef_, model.intercept_)
    # With two classes, scikit-learn's one logit is the difference between ours.
    share = 0.5 if len(model.classes_) == 2 else 1.0
    weights[:, model.classes_], bias[model.classes_] = share * seen_weights, share * seen_bias
    logits = f"{output}_logits"
    return step("linear", source, output=logits, weights=weights, bias=bias) + step(
        "softmax", logits, output=output
    )


def per_class(coefficients: Floats, intercepts: Floats) -> tuple[Floats, Floats]:
    """Features × classes, and a bias per class. scikit-learn keeps one row for two classes."""
    if len(coefficients) == 1:
        return np.hstack([-coefficients.T, coefficients.T]), np.hstack([-intercepts, intercepts])
    return coefficients.T, intercepts


def require_agreement(name: str, device: Floats, desktop: Floats) -> None:
    """Allows for float32 only: one sample in a thousand may fall the other side of a boundary."""
    close = np.isclose(device, desktop, atol=1e-3 * np.abs(desktop).max())
    if close.reshape(len(close), -1).all(axis=1).mean() < 0.999:
        raise ExportError(f"the arrays of the {name} disagree with scikit-learn")
