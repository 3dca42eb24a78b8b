"""Each head and loss against a plain loop that is given the same draws."""

import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel

from bench.textbook import textbook_ale
from fvpipe.datasets.dataset import Labelling
from fvpipe.errors import FitWarning, FvpipeError
from fvpipe.evaluation.splits import Split
from fvpipe.methods import ale, low_rank, stochastic
from fvpipe.methods.ale import Ale
from fvpipe.methods.ale_phi import AlePhi, AleWPhi
from fvpipe.methods.catalogue import LOSSES, find_class
from fvpipe.methods.devise import Hidden
from fvpipe.methods.rbf import Rbf
from fvpipe.methods.search import Search
from fvpipe.methods.wsabie import Wsabie
from fvpipe.solvers.sgd import Sampler
from fvpipe.threads import one_thread

SETTINGS = {"rate": 0.02, "epochs": 3}


def loss(objective, distance_margin=False):
    return find_class(LOSSES[objective])(distance_margin)


def batches(toy, objective="ranking", y=None):
    sampler = Sampler(toy.y if y is None else y, toy.phi, loss(objective), 0)
    return [batch for _ in range(3) for batch in sampler.epoch()]


def steps(toy, objective="ranking", y=None):
    for batch in batches(toy, objective, y=y):
        contrasts = batch.positions if batch.contrasts is None else batch.contrasts
        yield from zip(batch.positions, batch.labels, batch.draws, contrasts, strict=True)


def rate(phi):
    return 0.02 / phi.var(axis=0).sum()


def rivals(objective, scores, label, draws, margins):
    """(wrong class, weight) pairs of one step."""
    hinges = margins + scores - scores[label]
    violators = [c for c in range(len(scores)) if c != label and hinges[c] > 0]
    if objective == "sum-hinge":
        return [(c, 1) for c in violators]
    if objective == "ssvm":
        return [(max(violators, key=hinges.__getitem__), 1)] if violators else []
    for k, drawn in enumerate(draws, 1):
        if drawn in violators:
            beta = sum(1 / j for j in range(1, (len(scores) - 1) // k + 1))
            return [(drawn, beta if objective == "ranking" else 1)]
    return []


def plain_bilinear(toy, objective, margins=lambda i, y: np.ones(20), x=None, labels=None):
    x, phi = toy.x if x is None else x, toy.phi[:20]
    w = np.zeros((x.shape[1], phi.shape[1]))
    for i, y, draws, _ in steps(toy, objective, labels):
        for other, weight in rivals(objective, x[i] @ w @ phi.T, y, draws, margins(i, y)):
            w += rate(phi) * weight * np.outer(x[i], phi[y] - phi[other])
    return w


def assert_scores(found, expected):
    assert np.abs(expected).max() > 0.1
    np.testing.assert_allclose(found, expected, atol=2e-3)


def test_ale_gives_the_textbook_weights_from_equal_draws(toy):
    weights = textbook_ale(toy.x, toy.phi[:20], batches(toy), rate(toy.phi[:20]))
    assert_scores(toy.scores(Ale(**SETTINGS)), toy.test @ weights.T @ toy.phi.T)


@pytest.mark.parametrize("objective", ["ranking", "ssvm", "sum-hinge", "devise"])
@pytest.mark.parametrize("most_class_outputs", [0, 512])
def test_each_loss_follows_its_update_rule(toy, objective, most_class_outputs, monkeypatch):
    monkeypatch.setattr(ale, "MOST_CLASS_OUTPUTS", most_class_outputs)
    found = toy.scores(Ale(loss=loss(objective), **SETTINGS))
    assert_scores(found, toy.test @ plain_bilinear(toy, objective) @ toy.phi.T)


def test_the_margin_can_be_the_distance_between_classes(toy):
    distances = np.linalg.norm(toy.phi[:20, None] - toy.phi[:20], axis=2)
    distances /= np.sqrt(np.mean(distances**2))
    w = plain_bilinear(toy, "ssvm", lambda i, y: distances[y])
    assert_scores(toy.scores(Ale(loss=loss("ssvm", True), **SETTINGS)), toy.test @ w @ toy.phi.T)


def test_an_images_labels_all_train_and_never_compete(toy):
    more = {i: ((int(toy.y[i]) + 1) % 20,) for i in range(0, 90, 3)}
    labels = Labelling(toy.y, None, None, more_labels=more).y
    assert len(list(steps(toy, y=labels))) == 3 * 120

    def margins(i, y):
        return np.where(np.isin(np.arange(20), labels[i]), -np.inf, 1)

    w = plain_bilinear(toy, "sum-hinge", margins, labels=labels)
    found = toy.scores(Ale(loss=loss("sum-hinge"), **SETTINGS), y=labels)
    assert_scores(found, toy.test @ w @ toy.phi.T)


def test_query_ranking_lifts_an_image_over_one_of_another_class(toy):
    phi, w = toy.phi[:20], np.zeros((25, 7))
    for i, y, _, other in steps(toy, "query"):
        difference = toy.x[i] - toy.x[other]
        if toy.y[other] != y and difference @ w @ phi[y] < 1:
            w += rate(phi) * np.outer(difference, phi[y])
    assert_scores(toy.scores(Ale(loss=loss("query"), **SETTINGS)), toy.test @ w @ toy.phi.T)


@pytest.mark.parametrize(
    ("kind", "moves"),
    [(Ale, "W W W"), (AlePhi, "Phi Phi Phi"), (AleWPhi, "W Phi W"), (Wsabie, "WPhi WPhi WPhi")],
)
def test_a_warm_start_then_equations_16_to_18_in_each_epoch(toy, kind, moves):
    start, mu = batches(toy, y=toy.y[toy.y < 15]), 2.0
    w = textbook_ale(toy.x[toy.y < 15], toy.phi[:15], start, rate(toy.phi[:15])).T.astype(float)
    phi, eta = toy.phi.astype(float), rate(toy.phi[:20]) / 10
    for step, (i, y, draws, _) in enumerate(steps(toy)):
        z, moved = toy.x[i] @ w, moves.split()[step // 90]
        for other, beta in rivals("ranking", phi[:20] @ z, y, draws, np.ones(20)):
            if "W" in moved:
                w += eta * beta * np.outer(toy.x[i], phi[y] - phi[other])
            for c, sign in ((y, 1), (other, -1)) if "Phi" in moved else ():
                phi[c] = (1 - eta * mu) * phi[c] + eta * mu * toy.phi[c] + sign * eta * beta * z
    settings = SETTINGS | {"rate": 0.002} | ({} if kind is Ale else {"mu": mu})
    method = kind(warm_start=(Ale(**SETTINGS), toy.phi), novel=tuple(range(15, 20)), **settings)
    assert_scores(toy.scores(method), toy.test @ w @ phi.T)


@pytest.mark.parametrize(("kind", "squash"), [(low_rank.LowRank, np.positive), (Hidden, np.tanh)])
def test_two_factor_models_follow_finite_differences(toy, kind, squash):
    phi, u = toy.phi[:20], np.zeros((25, 3))
    v = np.random.default_rng(0).standard_normal((3, 7)) / np.sqrt(3)

    def gradient(function, at):
        nudges = 1e-6 * np.eye(at.size).reshape(-1, *at.shape)
        return np.reshape([function(at + n) - function(at - n) for n in nudges], at.shape) / 2e-6

    for i, y, draws, _ in steps(toy, "devise"):
        z = toy.x[i] @ u
        for other, _ in rivals("devise", squash(z) @ v @ phi.T, y, draws, np.ones(20)):
            gap = phi[y] - phi[other]
            by_z = gradient(lambda z, v=v, gap=gap: squash(z) @ v @ gap, z)
            by_v = gradient(lambda v, z=z, gap=gap: squash(z) @ v @ gap, v)
            u += rate(phi) * np.outer(toy.x[i], by_z)
            v += rate(phi) * low_rank.V_RATE * by_v
    found = toy.scores(kind(loss=loss("devise"), rank=3, **SETTINGS))
    assert_scores(found, squash(toy.test @ u) @ v @ toy.phi.T)


def test_the_rbf_model_is_ale_on_the_kernels_explicit_features(toy):
    method = Rbf(gamma=0.7, **SETTINGS)
    if not toy.uses_gram:
        with pytest.raises(FvpipeError, match="Gram"):
            toy.scores(method)
        return
    features = np.linalg.cholesky(rbf_kernel(toy.all.astype(float), gamma=0.7))
    w = plain_bilinear(toy, "ranking", x=features[toy.train])
    found = method.fit(toy.rows, toy.y, toy.phi).decision_function(toy.test_rows)
    assert_scores(found, features[toy.watch] @ w @ toy.phi.T)


def test_centring_without_l2_leaves_the_ranking_unchanged(toy):
    centred = toy.scores(Ale(**SETTINGS), toy.phi - toy.phi[:20].mean(axis=0))
    np.testing.assert_allclose(np.diff(toy.scores(Ale(**SETTINGS))), np.diff(centred), atol=2e-3)


def chosen(toy, monkeypatch, judge, **values):
    monkeypatch.setattr(Split, "judge", lambda self, truth, scores: judge(scores))
    validation = [Split(np.arange(90), np.arange(10), np.arange(20))]
    search = Search(method=Ale(), values=values, validation=validation)
    return search.choose(toy.rows, toy.y, toy.phi).best_params_


def test_a_best_value_on_the_edge_widens_the_grid(toy, monkeypatch):
    def judge(scores):  # larger steps always look better
        return float(np.abs(scores).mean())

    best = chosen(toy, monkeypatch, judge, rate=(0.0001, 0.0003), epochs=(1,))
    assert best == {"rate": 0.003, "epochs": 1}


@pytest.mark.parametrize(("most_steps", "epochs"), [(10**6, 50), (90 * 13, 13), (1, 10)])
def test_a_large_data_set_gets_fewer_epochs(toy, monkeypatch, most_steps, epochs):
    monkeypatch.setattr(stochastic, "MAX_STEPS", most_steps)
    rising = iter(range(100))
    assert chosen(toy, monkeypatch, lambda _: next(rising), rate=(0.01,))["epochs"] == epochs


def test_a_search_with_nothing_to_validate_on_says_so(toy):
    with pytest.warns(FitWarning, match="not tuned"):
        found = toy.scores(Search(method=Ale()))
    np.testing.assert_array_equal(found, toy.scores(Ale(rate=0.03, epochs=20)))


@pytest.mark.parametrize("objective", ["ranking", "query"])
def test_lent_cores_change_no_bit(toy, objective):
    def scores(cores):
        with one_thread(cores):
            return toy.scores(Ale(loss=loss(objective), **SETTINGS))

    np.testing.assert_array_equal(scores(3), scores(1))
