import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import norm
from sklearn.decomposition import PCA

from bench import vlfeat
from bench.peers import as_sklearn, skimage_vector
from bench.timing import cosines
from fvpipe.arrays import as_matrix
from fvpipe.encoders.fisher.gmm import posterior_moments, run_em, start_mixture
from fvpipe.encoders.fisher.pca import fit_pca
from fvpipe.encoders.fisher.vector import fisher_vector
from fvpipe.errors import FvpipeError

rng = np.random.default_rng(0)
POINTS = as_matrix(rng.normal(size=(3000, 5)) * [1, 2, 3, 1, 0.5] + rng.integers(3, size=(3000, 5)))
START = start_mixture(POINTS, 6, rng)
MIXTURE = run_em(POINTS, START, 5)
IMAGE = POINTS[:300] + np.float32(0.3)


def test_fisher_vector_equals_the_direct_formula():
    deviations, weights = np.sqrt(MIXTURE.variances), MIXTURE.weights
    logs = norm.logpdf(IMAGE[:, None], MIXTURE.means, deviations).sum(axis=2) + np.log(weights)
    posteriors, u = softmax(logs, axis=1)[..., None], (IMAGE[:, None] - MIXTURE.means) / deviations
    means = (posteriors * u).sum(axis=0) / np.sqrt(weights)[:, None]
    spreads = (posteriors * (u**2 - 1)).sum(axis=0) / np.sqrt(2 * weights)[:, None]
    raw = np.concatenate([means, spreads]).ravel()
    expected = np.sign(raw) * np.sqrt(np.abs(raw) / np.abs(raw).sum())
    np.testing.assert_allclose(fisher_vector(IMAGE, MIXTURE), expected, atol=2e-3)


def test_a_weight_counts_a_patch_that_many_times():
    weights = np.random.default_rng(1).integers(4, size=len(POINTS))
    expected = fisher_vector(POINTS.repeat(weights, axis=0) + 0.3, MIXTURE)
    found = fisher_vector(POINTS + 0.3, MIXTURE, as_matrix(weights))
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_intra_normalisation_gives_every_gaussian_the_same_length():
    blocks = fisher_vector(IMAGE, MIXTURE, per_gaussian=True).reshape(12, 5)
    np.testing.assert_allclose(np.linalg.norm(blocks, axis=1), 12**-0.5, rtol=1e-5)


def test_fisher_vector_agrees_with_scikit_image():
    assert (
        cosines(fisher_vector(IMAGE, MIXTURE), skimage_vector(IMAGE, as_sklearn(MIXTURE))) > 0.9999
    )


@pytest.mark.skipif(not vlfeat.available(), reason="needs libvlfeat-dev")
def test_fisher_vector_agrees_with_vlfeat():
    assert cosines(fisher_vector(IMAGE, MIXTURE), vlfeat.fisher_vector(IMAGE, MIXTURE)) > 0.9999


@pytest.mark.filterwarnings("ignore:Best performing")
def test_em_agrees_with_scikit_learn():
    expected = as_sklearn(START, 5).fit(POINTS)
    np.testing.assert_allclose(MIXTURE.means, expected.means_, atol=5e-3)
    np.testing.assert_allclose(MIXTURE.variances, expected.covariances_, rtol=5e-3)


def test_pca_agrees_with_scikit_learn():
    expected = PCA(3).fit_transform(POINTS)
    np.testing.assert_allclose(fit_pca(POINTS, 3)(POINTS), expected, atol=1e-3)


def test_a_descriptor_far_from_every_gaussian_still_counts_once():
    far = IMAGE[:1] + 5000
    assert posterior_moments(far, MIXTURE).counts.sum() == pytest.approx(1)
    assert np.linalg.norm(fisher_vector(far, MIXTURE)) == pytest.approx(1)


def test_a_repeated_row_gives_a_floored_mixture():
    points = np.vstack([POINTS, np.tile(POINTS[0], (3000, 1))])
    mixture = run_em(points, start_mixture(points, 6, np.random.default_rng(0)), 15)
    assert (mixture.variances / points.var(axis=0)).min() == pytest.approx(0.01, rel=1e-2)
    assert np.isfinite(mixture.means).all()


def test_too_few_distinct_rows_is_an_error_with_both_counts():
    with pytest.raises(FvpipeError, match=r"3 distinct .* 6 Gaussians"):
        start_mixture(np.tile(POINTS[:3], (50, 1)), 6, rng)
