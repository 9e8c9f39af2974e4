"""The training loop."""

from collections.abc import Callable

import keras
import tensorflow as tf
from tqdm import trange

from calibration.arrays import Floats, Pixels


def descend(
    model: keras.Model,
    loss: Callable[[tf.Tensor, tf.Tensor], tf.Tensor],
    draw: Callable[[], tuple[Pixels, Floats]],
    steps: int,
    rate: float,
    weight_decay: float = 0.05,
) -> None:
    """AdamW with warm-up and cosine decay on `loss(targets, outputs)`, a fresh batch each step."""
    warm_up = steps // 20
    schedule = keras.optimizers.schedules.CosineDecay(
        rate / 20, steps - warm_up, warmup_target=rate, warmup_steps=warm_up
    )
    optimiser = keras.optimizers.AdamW(schedule, weight_decay, beta_2=0.99)
    optimiser.exclude_from_weight_decay(var_names=["bias", "beta", "gamma"])
    optimiser.build(model.trainable_variables)

    def step(images: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            value = loss(targets, model(tf.cast(images, tf.float32) / 255, training=True))
        optimiser.apply(tape.gradient(value, model.trainable_variables), model.trainable_variables)
        return value

    compiled = tf.function(step)
    progress = trange(steps, desc=model.name, leave=False, mininterval=1)
    recent = 0.0
    for done in progress:
        recent += (float(compiled(*draw())) - recent) / min(done + 1, 100)
        progress.set_postfix(loss=f"{recent:.3f}", refresh=False)
