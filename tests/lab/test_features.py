"""The device's features against those of mahotas, scikit-image and scikit-learn."""

import mahotas
import numpy as np
import pytest
from scipy.stats import moment
from skimage.feature import graycomatrix, graycoprops
from skimage.filters import gabor
from sklearn.cluster import KMeans

from benchmarks.texture import real_patches, reference_gabor, reference_haralick, reference_lbp
from edge_app.vision import cervigram, texture, tissue


@pytest.fixture(scope="module")
def patches(data):
    return real_patches(data / "cric", 8)


def test_haralick_features_agree_with_scikit_image(patches):
    expected = list(map(reference_haralick, patches))
    np.testing.assert_allclose(texture.haralick(patches)[:, :5], expected, rtol=1e-4)


def test_the_other_haralick_features_agree_with_mahotas(patches):
    expected = mahotas.features.texture.haralick_features(
        list(np.rint(texture.cooccurrence(patches) * 1e8).astype(np.int32)),
        use_x_minus_y_variance=True,
    )
    np.testing.assert_allclose(texture.haralick(patches)[:, :13], expected, rtol=1e-3)


def test_gabor_responses_are_within_two_percent_of_full_convolutions(patches):
    expected = list(map(reference_gabor, patches))
    np.testing.assert_allclose(texture.gabor(patches), expected, rtol=0.02)


def test_patterns_agree_with_scikit_image(patches):
    np.testing.assert_allclose(texture.lbp(patches), list(map(reference_lbp, patches)), atol=2e-3)


def test_even_patch_has_finite_features():
    flat = np.stack([np.full((70, 70), level, np.uint8) for level in (0, 255)])
    features = (texture.haralick, texture.gabor, texture.lbp, texture.fourier)
    for feature in (*features, tissue.kmeans_statistics, tissue.nucleus_statistics):
        assert np.isfinite(feature(flat)).all()


def test_tissue_statistics_agree_with_scipy_and_k_means(patches):
    pixels = patches[0].reshape(-1, 1).astype(float)
    expected = [pixels.mean(), *moment(pixels[:, 0], [2, 3])]
    np.testing.assert_allclose(tissue.histogram_statistics(patches)[0, :3], expected, rtol=1e-3)
    means = KMeans(3, init=[[80.0], [160.0], [220.0]], tol=0).fit(pixels)
    spread = means.cluster_centers_[means.labels_].var()
    assert tissue.kmeans_statistics(patches)[0, 1] == pytest.approx(spread, rel=0.02)


def test_tissue_patterns_agree_with_scikit_image_at_the_second_scale_too(patches):
    doubled = patches.repeat(2, axis=1).repeat(2, axis=2)
    found = tissue.lbp_statistics(doubled)[:, 10:20]
    np.testing.assert_allclose(found, list(map(reference_lbp, patches)), atol=2e-3)


def test_watershed_parts_two_nuclei_that_touch():
    y, x = np.mgrid[:40, :60]
    dark = (np.hypot(x - 21, y - 20) < 10) | (np.hypot(x - 38, y - 20) < 10)
    count, area, *_ = tissue.nucleus_statistics(np.where(dark, 50, 200).astype(np.uint8)[None])[0]
    assert count == 2 and area == pytest.approx(dark.sum() / 2, rel=0.1)


def test_cervigram_features_agree_with_scikit_image(patches):
    image = patches[0]
    matrix = graycomatrix(image // 16, [1], [np.pi / 2], 16, symmetric=True)
    expected = [graycoprops(matrix, name).item() for name in ("contrast", "correlation", "ASM")]
    np.testing.assert_allclose(cervigram.vertical_glcm(patches)[0, :3], expected, rtol=1e-4)
    angles = np.arange(18) * np.pi / 18
    responses = [gabor(image * 3.0, 0.25, angle, sigma_x=1, sigma_y=1) for angle in angles]
    largest = np.max([np.hypot(*response) for response in responses], axis=0)
    inner = np.s_[4:-4, 4:-4]
    np.testing.assert_allclose(cervigram.gabor_maximum(patches)[0][inner], largest[inner], atol=2)
