import numpy as np

from calibration.scores import logit
from edge_app.vision.nuclei import SHRINK, heat_measures

MIDDLE = np.full((1, 2), 40.0 * SHRINK)
PEAK, NEAR, WIDE = 1, 3, 5  # the measures of the "abnormal" map


def measures(*bumps):
    """Each bump is its x, its height and its width."""
    y, x = np.indices((81, 81))
    chances = sum(h * np.exp(-((x - at) ** 2 + (y - 40) ** 2) / (2 * w**2)) for at, h, w in bumps)
    return heat_measures(logit(np.dstack([chances, chances]) + 1e-4), MIDDLE)[0]


def test_low_broad_peak_counts_for_as_much_as_a_sharp_one():
    sharp, broad = measures((40, 0.8, 1.2)), measures((40, 0.4, 3))
    assert broad[PEAK] < sharp[PEAK] and broad[NEAR] > sharp[NEAR]


def test_abnormal_neighbour_raises_the_wide_sum_alone():
    alone, paired = measures((40, 0.5, 1.5)), measures((40, 0.5, 1.5), (50, 0.9, 1.5))
    assert np.allclose(paired[[PEAK, NEAR]], alone[[PEAK, NEAR]], atol=0.01)
    assert paired[WIDE] > alone[WIDE] + 0.5
