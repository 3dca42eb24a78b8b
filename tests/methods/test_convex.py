import numpy as np
import pytest
from scipy.linalg import eigh, solve_sylvester
from scipy.spatial.distance import cdist
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import LinearSVC

from fvpipe.arrays import as_matrix, unit_rows
from fvpipe.errors import FitWarning
from fvpipe.methods import ridge
from fvpipe.methods.cca import Cca
from fvpipe.methods.conse import Conse
from fvpipe.methods.dap import Dap
from fvpipe.methods.eszsl import Eszsl
from fvpipe.methods.iap import Iap
from fvpipe.methods.match import Match
from fvpipe.methods.ovr import OneVsRest
from fvpipe.methods.reverse_ridge import ReverseRidge
from fvpipe.methods.sae import Sae
from fvpipe.solvers import convex, primal
from fvpipe.solvers.primal import as_rows
from fvpipe.threads import one_thread


@pytest.fixture(params=["as shipped", "tight"])
def close(request, monkeypatch):
    """The shipped tolerance must keep its promise, and a tight one must reach the optimum."""
    bound = convex.TOLERANCE
    assert bound <= 0.05
    if request.param == "tight":
        monkeypatch.setattr(convex, "TOLERANCE", 1e-4)
        bound = 2e-3

    def check(found, expected, least_bound=0):
        """Scores may differ by a constant for each image."""
        found, expected = (each - each.mean(axis=1, keepdims=True) for each in (found, expected))
        assert np.linalg.norm(found - expected) <= max(bound, least_bound) * np.linalg.norm(
            expected
        )

    return check


def test_ridge_is_scikit_learns_with_the_nearest_class(toy, close):
    phi = toy.phi * as_matrix(np.linspace(1, 2, 22))[:, None]
    predicted = Ridge(0.3, fit_intercept=False).fit(toy.x, phi[toy.y]).predict(toy.test)
    close(toy.scores(ridge.Ridge(penalty=0.3), phi), -cdist(predicted, phi, "sqeuclidean") / 2)


def test_eszsl_is_its_closed_form(toy, close):
    phi, inv = toy.phi[:20], np.linalg.inv
    shift = 2 * np.trace(phi.T @ phi) / 7
    w = inv(toy.x.T @ toy.x + 0.5 * np.eye(25)) @ toy.x.T @ phi[toy.y]
    w = w @ inv(phi.T @ phi + shift * np.eye(7))
    close(toy.scores(Eszsl(penalty=0.5, class_penalty=2)), toy.test @ w @ toy.phi.T)


def test_reverse_regression_is_scikit_learns_with_the_nearest_prototype(toy, close):
    alpha = 0.3 * np.sum(toy.phi[toy.y] ** 2) / 7
    prototypes = Ridge(alpha, fit_intercept=False).fit(toy.phi[toy.y], toy.x).predict(toy.phi)
    expected = -cdist(toy.test, prototypes, "sqeuclidean") / 2
    close(toy.scores(ReverseRidge(class_penalty=0.3)), expected)


def test_cca_is_the_generalised_eigenproblem(toy, close):
    x_mean, t_mean = toy.x.mean(axis=0), toy.phi[toy.y].mean(axis=0)
    x, t = toy.x - x_mean, toy.phi[toy.y] - t_mean
    regression = np.linalg.solve(x.T @ x + 0.5 * np.eye(25), x.T @ t)
    v = eigh(t.T @ x @ regression, t.T @ t + np.sum(t**2) / 7 * np.eye(7))[1][:, -3:]
    expected = (toy.test - x_mean) @ regression @ v @ unit_rows((toy.phi - t_mean) @ v).T
    # Our penalised intercept centres the images nearly, not exactly.
    close(toy.scores(Cca(penalty=0.5, class_penalty=1, rank=3)), expected, 0.03)


def test_one_vs_rest_is_liblinear(toy, close):
    expected = LinearSVC(C=1 / (2 * 0.2), tol=1e-8).fit(toy.x, toy.y).decision_function(toy.test)
    close(toy.scores(OneVsRest(penalty=0.2), np.eye(20, dtype=np.float32)), expected)


@pytest.mark.parametrize("priors", [False, True])
def test_dap_is_equation_20_and_skips_constant_attributes(toy, priors, close):
    binary = as_matrix(toy.phi > toy.phi.mean())
    binary[:20, 0] = 1
    logs = np.zeros((30, 22))
    for column in binary.T[1:].astype(int):
        model = LogisticRegression(C=1 / 0.1, solver="liblinear", tol=1e-8)
        logs += model.fit(toy.x, column[toy.y]).predict_log_proba(toy.test)[:, column]
        logs -= priors * np.log([1 - column[:20].mean(), column[:20].mean()])[column]
    close(toy.scores(Dap(penalty=0.1, priors=priors), binary), logs)


def test_dap_does_not_underflow_on_312_doubtful_attributes(toy):
    binary = as_matrix(np.random.default_rng(0).random((22, 312)) < 0.5)
    scores = toy.scores(Dap(penalty=1e4), binary)
    assert all(len(set(row)) > 20 and np.isfinite(row).all() for row in scores)


def test_sae_solves_its_sylvester_equation(toy, close):
    s = toy.phi[toy.y]
    weight = np.trace(s.T @ s) / 7 / 2  # lambda, for a penalty of 2
    w = solve_sylvester(s.T @ s, weight * toy.x.T @ toy.x, (1 + weight) * s.T @ toy.x)
    close(toy.scores(Sae(penalty=2)) * (1 + weight) / weight, toy.test @ w.T @ toy.phi.T, 0.005)


def seen_probabilities(toy):
    logistic = LogisticRegression(C=1 / 0.1, solver="liblinear", tol=1e-8)
    return OneVsRestClassifier(logistic).fit(toy.x, toy.y).predict_proba(toy.test)


def test_conse_is_the_cosine_with_the_likeliest_classes_mean(toy, close):
    expected = []
    for chances in seen_probabilities(toy):
        likeliest = np.argsort(chances)[-10:]
        combined = np.average(toy.phi[likeliest], axis=0, weights=chances[likeliest])
        expected.append(1 - cdist([combined], toy.phi, "cosine")[0])
    close(toy.scores(Conse(penalty=0.1, top=10)), np.array(expected))


def test_iap_is_lamperts_product_over_the_priors(toy, close):
    binary = as_matrix(toy.phi > toy.phi.mean())
    present, prior = seen_probabilities(toy) @ binary[:20], binary[:20].mean(axis=0)
    ratios = [np.where(rho, present / prior, (1 - present) / (1 - prior)) for rho in binary]
    close(toy.scores(Iap(penalty=0.1), binary), np.log(np.prod(ratios, axis=2)).T)


def test_a_solver_that_does_not_converge_says_so(toy, monkeypatch):
    monkeypatch.setattr(convex, "MAX_ITERATIONS", 1)
    with pytest.warns(FitWarning, match="did not converge"):
        toy.scores(OneVsRest(penalty=0.001), np.eye(20, dtype=np.float32))


def test_matching_is_the_dot_product(toy):
    found = toy.scores(Match(), toy.all[:22])
    np.testing.assert_allclose(found, toy.test @ toy.all[:22].T, atol=1e-5)


@pytest.mark.filterwarnings("error")
def test_small_penalties_converge_with_far_more_images_than_dimensions():
    rng = np.random.default_rng(0)
    y, rho = np.arange(1500) % 60, as_matrix(rng.random((60, 40)) < rng.random(40) ** 2)
    X = unit_rows(as_matrix(rng.normal(size=(60, 48))[y] + 0.7 * rng.normal(size=(1500, 48))))
    rows = as_rows(X)
    for penalty in (0.1, 0.01, 0.001, 0.0001):  # each starts from the last, as in a search
        dap = Dap(penalty=penalty).fit(rows, y, rho)
    column, ones = np.abs(rho.mean(axis=0) - 0.5).argmin(), np.column_stack([X, np.ones(1500)])
    exact = LogisticRegression(C=1 / penalty, fit_intercept=False, max_iter=5000, tol=1e-8)
    expected = exact.fit(ones, rho[y, column]).decision_function(ones)
    assert np.corrcoef(dap.embed_images(X)[:, column], expected)[0, 1] > 0.99


def test_a_combination_is_the_same_on_any_number_of_cores(monkeypatch):
    monkeypatch.setattr(primal, "SLAB", 7)
    monkeypatch.setattr(primal, "CHUNK_BYTES", 200)
    x, coefficients = np.random.default_rng(0).normal(size=(2, 40, 30)).astype(np.float32)
    alone = primal.Rows(x).combination(coefficients).matrix
    np.testing.assert_allclose(alone, coefficients.T @ x, atol=1e-4)
    with one_thread(3):
        np.testing.assert_array_equal(primal.Rows(x).combination(coefficients).matrix, alone)
