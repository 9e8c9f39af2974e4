"""The training loop, and its two ways of changing weights."""

from collections.abc import Callable, Sequence

import keras
import tensorflow as tf
from tqdm import trange

from calibration.arrays import Floats, Pixels

Update = Callable[[Sequence[tf.Tensor]], object]
"""Takes one step down these gradients."""
Optimiser = Callable[[Sequence[keras.Variable], int, float], Update]
"""From the weights, the number of steps and the highest learning rate."""


def adamw(weights: Sequence[keras.Variable], steps: int, rate: float) -> Update:
    optimiser = keras.optimizers.AdamW(_schedule(steps, rate), weight_decay=0.05, beta_2=0.99)
    optimiser.exclude_from_weight_decay(var_names=["bias", "beta", "gamma"])
    optimiser.build(weights)
    return lambda gradients: optimiser.apply(gradients, weights)


class RoughMuon(keras.optimizers.Muon):  # type: ignore[misc]  # Keras ships no types
    def zeropower_via_newtonschulz5(self, x: tf.Tensor, steps: int) -> tf.Tensor:
        """In the precision of the layers: in float32 it takes a third of a ResNet's step."""
        rough = tf.cast(x, keras.config.dtype_policy().compute_dtype)
        return tf.cast(super().zeropower_via_newtonschulz5(rough, steps), x.dtype)


def muon(weights: Sequence[keras.Variable], steps: int, rate: float) -> Update:
    """Gets the screener's networks as far as AdamW does in three times the steps.

    Keras applies Muon to matrices only, so it works on flattened copies of the filters.
    """
    flat = [
        keras.Variable(tf.reshape(w, (-1, w.shape[-1]) if w.ndim > 1 else w.shape)) for w in weights
    ]
    optimiser = RoughMuon(
        _schedule(steps, rate), adam_beta_2=0.99, adam_weight_decay=0, weight_decay=0.1
    )
    optimiser.build(flat)

    def update(gradients: Sequence[tf.Tensor]) -> None:
        optimiser.apply([tf.reshape(g, f.shape) for g, f in zip(gradients, flat, strict=True)])
        for weight, copy in zip(weights, flat, strict=True):
            weight.assign(tf.reshape(copy, weight.shape))

    return update


def descend(
    model: keras.Model,
    loss: Callable[[tf.Tensor, tf.Tensor], tf.Tensor],
    draw: Callable[[], tuple[Pixels, Floats]],
    steps: int,
    rate: float,
    optimiser: Optimiser,
) -> None:
    """Lowers `loss(targets, outputs)`, on a fresh batch each step."""
    update = optimiser(model.trainable_variables, steps, rate)

    def step(images: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            value = loss(targets, model(tf.cast(images, tf.float32) / 255, training=True))
        update(tape.gradient(value, model.trainable_variables))
        return value

    compiled = tf.function(step)
    progress = trange(steps, desc=model.name, leave=False, mininterval=1)
    recent = 0.0
    for done in progress:
        recent += (float(compiled(*draw())) - recent) / min(done + 1, 100)
        progress.set_postfix(loss=f"{recent:.3f}", refresh=False)


def _schedule(steps: int, rate: float) -> keras.optimizers.schedules.LearningRateSchedule:
    warm_up = steps // 20
    return keras.optimizers.schedules.CosineDecay(
        rate / 20, steps - warm_up, warmup_target=rate, warmup_steps=warm_up
    )
