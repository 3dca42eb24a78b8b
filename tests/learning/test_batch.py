import numpy as np
import pytest
from scipy.linalg import eigh
from scipy.spatial.distance import cdist
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.svm import LinearSVC

from fvpipe.arrays import as_matrix, unit_rows
from fvpipe.learning import convex
from fvpipe.learning.learners import find_learner


@pytest.fixture(autouse=True)
def _tight(monkeypatch):
    monkeypatch.setattr(convex, "TOLERANCE", 1e-4)


def assert_ranks_alike(found, expected, atol=5e-3):
    """Scores may differ by a constant for each image."""
    np.testing.assert_allclose(np.diff(found), np.diff(expected), atol=atol)


def test_ridge_is_scikit_learns_with_the_nearest_class(toy):
    phi = toy.phi * as_matrix(np.linspace(1, 2, 22))[:, None]
    predicted = Ridge(0.3, fit_intercept=False).fit(toy.x, phi[toy.y]).predict(toy.test)
    fitted = find_learner("regression", "squares").fit(toy.problem(phi), {"penalty": 0.3})
    assert_ranks_alike(toy.scores(fitted), -cdist(predicted, phi, "sqeuclidean") / 2)


def test_eszsl_is_its_closed_form(toy):
    phi, inv = toy.phi[:20], np.linalg.inv
    shift = 2 * np.trace(phi.T @ phi) / 7
    w = (
        inv(toy.x.T @ toy.x + 0.5 * np.eye(25))
        @ toy.x.T
        @ phi[toy.y]
        @ inv(phi.T @ phi + shift * np.eye(7))
    )
    settings = {"penalty": 0.5, "class_penalty": 2}
    fitted = find_learner("bilinear", "eszsl").fit(toy.problem(), settings)
    np.testing.assert_allclose(toy.scores(fitted), toy.test @ w @ toy.phi.T, atol=1e-4)


def test_reverse_regression_is_scikit_learns_with_the_nearest_prototype(toy):
    alpha = 0.3 * np.sum(toy.phi[toy.y] ** 2) / 7
    prototypes = Ridge(alpha, fit_intercept=False).fit(toy.phi[toy.y], toy.x).predict(toy.phi)
    fitted = find_learner("reverse-regression", "squares").fit(
        toy.problem(), {"class_penalty": 0.3}
    )
    assert_ranks_alike(toy.scores(fitted), -cdist(toy.test, prototypes, "sqeuclidean") / 2, 1e-4)


def test_cca_is_the_generalised_eigenproblem(toy):
    x_mean, t_mean = toy.x.mean(axis=0), toy.phi[toy.y].mean(axis=0)
    x, t = toy.x - x_mean, toy.phi[toy.y] - t_mean
    regression = np.linalg.solve(x.T @ x + 0.5 * np.eye(25), x.T @ t)
    v = eigh(t.T @ x @ regression, t.T @ t + np.sum(t**2) / 7 * np.eye(7))[1][:, -3:]
    expected = (toy.test - x_mean) @ regression @ v @ unit_rows((toy.phi - t_mean) @ v).T
    settings = {"penalty": 0.5, "class_penalty": 1, "rank": 3}
    found = toy.scores(find_learner("cca", "squares").fit(toy.problem(), settings))
    np.testing.assert_allclose(found, expected, atol=0.03 * np.abs(expected).max())


def test_one_vs_rest_is_liblinear(toy):
    expected = LinearSVC(C=1 / (2 * 0.2), tol=1e-8).fit(toy.x, toy.y).decision_function(toy.test)
    problem = toy.problem(np.eye(20, dtype=np.float32))
    fitted = find_learner("bilinear", "svm").fit(problem, {"penalty": 0.2})
    np.testing.assert_allclose(toy.scores(fitted), expected, atol=5e-3)


@pytest.mark.parametrize("priors", [0, 1])
def test_dap_is_equation_20_and_skips_constant_attributes(toy, priors):
    binary = as_matrix(toy.phi > toy.phi.mean())
    binary[:20, 0] = 1
    logs = np.zeros((30, 22))
    for column in binary.T[1:].astype(int):
        model = LogisticRegression(C=1 / 0.1, solver="liblinear", tol=1e-8).fit(
            toy.x, column[toy.y]
        )
        logs += model.predict_log_proba(toy.test)[:, column]
        logs -= priors * np.log([1 - column[:20].mean(), column[:20].mean()])[column]
    fitted = find_learner("bilinear", "logistic").fit(
        toy.problem(binary), {"penalty": 0.1, "priors": priors}
    )
    assert_ranks_alike(toy.scores(fitted), logs, 2e-2)


def test_dap_does_not_underflow_on_312_doubtful_attributes(toy):
    binary = as_matrix(np.random.default_rng(0).random((22, 312)) < 0.5)
    fitted = find_learner("bilinear", "logistic").fit(
        toy.problem(binary), {"penalty": 1e4, "priors": 0}
    )
    assert all(len(set(row)) > 20 and np.isfinite(row).all() for row in toy.scores(fitted))


@pytest.mark.parametrize("toy", ["weights"], indirect=True)
def test_matching_is_the_dot_product(toy):
    fitted = find_learner("match", "none").fit(toy.problem(toy.all[:22]), {})
    np.testing.assert_allclose(toy.scores(fitted), toy.test @ toy.all[:22].T, atol=1e-5)
