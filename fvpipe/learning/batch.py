"""Learners that solve a convex problem over all images at once."""

from dataclasses import replace

import numpy as np
from scipy.linalg import eigh

from fvpipe.arrays import Matrix, Vector, as_matrix
from fvpipe.errors import FvpipeError
from fvpipe.learning import convex
from fvpipe.learning.problem import Fitted, Learner, Problem, Settings
from fvpipe.learning.scorer import Scorer
from fvpipe.learning.weight_store import PrimalMap


def _solve(
    problem: Problem, loss: convex.ConvexLoss, targets: Matrix, penalty: float, constant: float = 0
) -> Matrix:
    """Starts from the solution for the nearest penalty, if these targets have one."""
    solved = problem.memo.setdefault((loss, constant, hash(targets.tobytes())), {})
    if penalty not in solved:
        nearest = min(solved, key=lambda other: abs(np.log(other / penalty)), default=None)
        scaled = penalty * problem.view.mean_square
        solved[penalty] = convex.minimise(
            problem.view, loss, targets, scaled, constant, solved.get(nearest)
        )
    return solved[penalty]


def _with_intercept(
    problem: Problem, loss: convex.ConvexLoss, targets: Matrix, penalty: float
) -> tuple[Matrix, Vector]:
    """The intercept is a constant feature, penalised like the others, as in LIBLINEAR."""
    constant = problem.view.mean_square
    coefficients = _solve(problem, loss, targets, penalty, constant)
    return coefficients, constant * coefficients.sum(axis=0)


def _inverse_scatter(rows: Matrix, penalty: float) -> Matrix:
    """(rows' rows + penalty x its mean non-zero eigenvalue x I)^-1."""
    scatter = (rows.T @ rows).astype(float)
    shift = penalty * np.trace(scatter) / min(rows.shape) or 1.0
    return as_matrix(np.linalg.inv(scatter + shift * np.eye(len(scatter))))


def _regress(problem: Problem, penalty: float) -> Fitted:
    """Ridge regression from images to their classes' embeddings."""
    view, phi = problem.view, problem.embedding[problem.classes]
    if len(phi) > max(phi.shape[1], 512):
        linear = view.combination(_solve(problem, convex.SQUARES, problem.targets(), penalty))
        return Fitted(view, linear, Scorer(problem.embedding))
    # Regressing onto the class indicators instead serves every embedding.
    if ("ridge", penalty) not in problem.memo:
        solved = _solve(problem, convex.SQUARES, problem.indicators(problem.classes), penalty)
        problem.memo["ridge", penalty] = view.combination(solved)
    return Fitted(view, problem.memo["ridge", penalty], Scorer(problem.embedding, phi))


class Ridge(Learner):
    """F = -|x'W - phi(y)|^2 (equation 6)."""

    grid = {"penalty": (1.0, 0.1, 0.01)}

    def fit(self, problem: Problem, settings: Settings) -> Fitted:
        fitted = _regress(problem, settings["penalty"])
        identity = np.eye(problem.embedding.shape[1], dtype=np.float32)
        return replace(fitted, scorer=replace(fitted.scorer, metric=identity))


class Eszsl(Learner):
    """W = (X'X + gamma I)^-1 X' Y Phi (Phi'Phi + lambda I)^-1 (Romera-Paredes and Torr 2015)."""

    grid = {"penalty": (3.0, 1.0, 0.3, 0.1), "class_penalty": (0.1, 0.3, 1.0, 3.0, 10.0)}

    def fit(self, problem: Problem, settings: Settings) -> Fitted:
        fitted = _regress(problem, settings["penalty"])
        phi, penalty = problem.embedding[problem.classes], settings["class_penalty"]
        if fitted.scorer.mix is None:
            mix = _inverse_scatter(phi, penalty)
        else:  # the same, by the push-through identity, on the smaller side
            mix = _inverse_scatter(phi.T, penalty) @ phi
        return replace(fitted, scorer=replace(fitted.scorer, mix=mix))


class ReverseRidge(Learner):
    """F = -|x - W phi(y)|^2: regression from class embeddings to images."""

    grid = {"class_penalty": (0.1, 0.3, 1.0, 3.0)}

    def fit(self, problem: Problem, settings: Settings) -> Fitted:
        targets = problem.targets()
        coefficients = targets @ _inverse_scatter(targets, settings["class_penalty"])
        values, axes = np.linalg.eigh(coefficients.T @ problem.view.kernel_times(coefficients))
        scorer = Scorer(problem.embedding, metric=as_matrix(axes * np.sqrt(values.clip(0))))
        return Fitted(problem.view, problem.view.combination(coefficients), scorer)


class Cca(Learner):
    """Regularised CCA between images and embeddings, compared by cosine in the common space."""

    grid = {"penalty": (3.0, 1.0, 0.3), "class_penalty": (0.1, 1.0, 10.0), "rank": (32, 128)}

    def fit(self, problem: Problem, settings: Settings) -> Fitted:
        view, targets = problem.view, problem.targets()
        centre = targets.mean(axis=0)
        targets -= centre

        key = ("cca", settings["penalty"], hash(targets.tobytes()))
        if key not in problem.memo:  # the intercept does the work of centring the images
            solved, _ = _with_intercept(problem, convex.SQUARES, targets, settings["penalty"])
            problem.memo[key] = view.combination(solved), view.kernel_times(solved)
        linear, predictions = problem.memo[key]
        # The class-side directions are those that ridge regression explains best.
        explained = (targets.T @ predictions).astype(float)
        scatter = np.linalg.inv(_inverse_scatter(targets, settings["class_penalty"]).astype(float))
        axes = as_matrix(eigh(explained + explained.T, scatter)[1][:, -int(settings["rank"]) :])
        mix = axes @ axes.T
        bias = -predictions.mean(axis=0) @ mix
        scorer = Scorer(problem.embedding, mix, bias, centre=centre, metric=axes, cosine=True)
        return Fitted(view, linear, scorer)


class Dap(Learner):
    """One logistic regression per binary attribute, joined by equation 20.

    log p(a = rho | x) = rho f(x) - log(1 + exp f(x)), whose second term is the same for every
    class: the sum of logs is linear in the logits f, and nothing underflows. With `priors`, each
    factor is divided by the attribute's frequency among the training classes (Lampert et al.).
    """

    grid = {"penalty": (0.1, 0.01, 0.001), "priors": (0,)}

    def fit(self, problem: Problem, settings: Settings) -> Fitted:
        if not np.isin(problem.embedding, (0, 1)).all():
            raise FvpipeError("DAP needs attributes of 0 or 1: --encoding binary --no-l2.")
        frequencies = problem.embedding[problem.classes].mean(axis=0)
        varies = (frequencies > 0) & (frequencies < 1)  # the others get no classifier
        targets = np.minimum(problem.targets()[:, varies], 1)
        solved, bias = _with_intercept(problem, convex.LOGISTIC, targets, settings["penalty"])
        if settings["priors"]:
            bias = bias - np.log(frequencies[varies] / (1 - frequencies[varies]))
        mix = np.eye(len(varies), dtype=np.float32)[varies]
        scorer = Scorer(problem.embedding, mix, bias @ mix)
        return Fitted(problem.view, problem.view.combination(solved), scorer)


class OneVsRest(Learner):
    """An independent binary SVM, with a squared hinge, for each class that will be scored."""

    grid = {"penalty": (1.0, 0.1, 0.01)}

    def fit(self, problem: Problem, settings: Settings) -> Fitted:
        classes = problem.classes if problem.candidates is None else problem.candidates
        targets = 2 * problem.indicators(classes) - 1
        solved, bias = _with_intercept(problem, convex.SQUARED_HINGE, targets, settings["penalty"])
        mix = problem.embedding[classes]
        untrained = ~mix.any(axis=0)  # such a class scores as a firm negative, not as 0
        scorer = Scorer(problem.embedding, mix, bias @ mix - untrained)
        return Fitted(problem.view, problem.view.combination(solved), scorer)


class Match(Learner):
    """F = x . phi(y): nothing is learned, as synthesised classes lie in the images' own space."""

    grid = {}

    def fit(self, problem: Problem, settings: Settings) -> Fitted:
        # An orthonormal basis of the classes, as the identity would be n_dims x n_dims.
        basis = as_matrix(np.linalg.qr(problem.embedding.T).Q.T)
        return Fitted(problem.view, PrimalMap(basis), Scorer(problem.embedding, basis))
