import keras
import numpy as np
import pytest

from model_export.descent import adamw, descend, muon


@pytest.mark.parametrize("optimiser", [adamw, muon])
def test_filters_and_biases_are_learned(optimiser):
    random = np.random.default_rng(0)
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input((4, 4, 3)), keras.layers.Conv2D(2, 1)])

    def draw(_):
        images = random.integers(0, 256, (8, 4, 4, 3), np.uint8)
        return images, (images[..., :2] / 255 - 0.5).astype(np.float32)

    descend(model, keras.losses.MeanSquaredError(), draw, 400, 0.05, optimiser)
    filters, biases = model.get_weights()
    assert np.allclose(filters[0, 0], np.eye(3, 2), atol=0.1)
    assert np.allclose(biases, -0.5, atol=0.1)
