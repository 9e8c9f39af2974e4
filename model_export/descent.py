"""The training loop, and its two ways of changing weights. It runs on any backend of Keras."""

from collections.abc import Callable, Iterator

import keras
from keras import KerasTensor, ops
from keras.optimizers.schedules import CosineDecay, LearningRateSchedule
from tqdm import trange

from calibration.arrays import Floats, Pixels

Draw = Callable[[int], tuple[Pixels, Floats]]
"""From the number of a step to its images and targets."""


def adamw(rate: LearningRateSchedule) -> keras.Optimizer:
    optimiser = keras.optimizers.AdamW(rate, weight_decay=0.05, beta_2=0.99)
    optimiser.exclude_from_weight_decay(var_names=["bias", "beta", "gamma"])
    return optimiser


def muon(rate: LearningRateSchedule) -> keras.Optimizer:
    """Gets the screener's networks as far as AdamW does in three times the steps."""
    return FilterMuon(rate, adam_beta_2=0.99, adam_weight_decay=0, weight_decay=0.1)


class FilterMuon(keras.optimizers.Muon):  # type: ignore[misc]  # Keras ships no types
    """Keras applies Muon to matrices only. This takes a layer's filters as one too."""

    def _should_use_adamw(self, variable: keras.Variable) -> bool:
        return len(variable.shape) < 2

    def zeropower_via_newtonschulz5(self, x: KerasTensor, steps: int) -> KerasTensor:
        """In the precision of the layers: in float32 it takes a third of a ResNet's step."""
        rough = ops.cast(_matrix(x), keras.config.dtype_policy().compute_dtype)
        orthogonal = super().zeropower_via_newtonschulz5(rough, steps)
        return ops.reshape(ops.cast(orthogonal, x.dtype), x.shape)

    def lr_adjust(self, x: KerasTensor) -> KerasTensor:
        return ops.reshape(super().lr_adjust(_matrix(x)), x.shape)


def _matrix(filters: KerasTensor) -> KerasTensor:
    return ops.reshape(filters, (-1, filters.shape[-1]))


def descend(
    model: keras.Model,
    loss: Callable[[KerasTensor, KerasTensor], KerasTensor],
    draw: Draw,
    steps: int,
    rate: float,
    optimiser: Callable[[LearningRateSchedule], keras.Optimizer],
) -> None:
    """Lowers `loss(targets, outputs)`, on a fresh batch each step."""
    warm_up = steps // 20
    schedule = CosineDecay(rate / 20, steps - warm_up, warmup_target=rate, warmup_steps=warm_up)
    pixels = keras.Input(model.input_shape[1:], dtype="uint8")
    learner = keras.Model(pixels, model(ops.cast(pixels, "float32") / 255))
    learner.compile(optimiser(schedule), loss)
    learner.fit(_batches(draw, steps, model.name), steps_per_epoch=steps, shuffle=False, verbose=0)


def _batches(draw: Draw, steps: int, name: str) -> Iterator[tuple[Pixels, Floats]]:
    for step in trange(steps, desc=name, leave=False, mininterval=1):
        yield draw(step)
