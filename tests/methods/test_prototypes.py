import numpy as np
import pytest
from scipy.linalg import fractional_matrix_power
from scipy.spatial.distance import cdist

from fvpipe import LabelEmbeddingClassifier, load_model
from fvpipe.arrays import as_matrix, unit_rows
from fvpipe.methods.prototypes import Prototypes
from fvpipe.solvers import class_regression, primal, whitening


def leading(scatter, rank):
    values, axes = np.linalg.eigh(scatter)
    return axes[:, -rank:] * values[-rank:] @ axes[:, -rank:].T if rank else 0 * scatter


def formula(x, y, phi, test, shrinkage=0.3, gamma=0.3, penalty=0.1, offset=0.2, more=None, rank=6):
    """docs/methods.md, a class at a time and in float64. `more` images leave the space alone."""
    x, phi, identity = x.astype(float), phi.astype(float), np.eye(x.shape[1])
    centre, residuals = x.mean(0), x - np.array([x[y == c].mean(0) for c in y])
    covariance = residuals.T @ residuals
    covariance *= np.trace(covariance) / np.sum(covariance**2)
    matrix = fractional_matrix_power(identity + covariance / shrinkage, -0.5).real
    freedom, spent = len(y) - len(set(y)), np.trace(identity - matrix @ matrix)
    overfit = np.sum((residuals @ matrix) ** 2) * (1 / (freedom - spent) - 1 / freedom)
    z, test = (x - centre) @ matrix, unit_rows((test - centre) @ matrix)
    batches = [(unit_rows(z), y)]
    z /= np.sqrt(np.sum(z**2, 1) + overfit * (1 - 1 / np.bincount(y)[y]))[:, None]
    if more:
        batches.append((unit_rows((more[0] - centre) @ matrix), more[1]))
        z, y = np.vstack([z, batches[1][0]]), np.append(y, more[1])
    scatters = np.zeros((len(phi), *identity.shape))
    for images, labels in batches:
        for c in set(labels):
            own = images[labels == c] - images[labels == c].mean(0)
            scatters[c] = leading(scatters[c] + own.T @ own, rank)
    known, n = np.unique(y, return_counts=True)
    means = np.array([z[y == c].mean(0) for c in known])
    within = (n @ (1 - np.sum(means**2, 1)) + 0.5) / (len(y) - len(known) + 1)
    sampling = (len(n) - 1) * within / n.sum()
    noise = penalty + within / n / (np.average(np.sum(means**2, 1), weights=n) - sampling)
    distances = cdist(phi, phi[known], "sqeuclidean")
    kernel = np.exp(-gamma * distances / distances[known].mean())
    kernel = kernel / (1 - kernel[known].mean()) + 10
    priors = []
    for c in range(len(phi)):
        others = known != c
        square = kernel[known[others]][:, others] + np.diag(noise[others])
        priors.append(kernel[c, others] @ np.linalg.solve(square, means[others]))
    errors = np.sum((means - np.array(priors)[known]) ** 2, 1) - sampling
    w, columns = within / np.average(errors, weights=n), []
    counts = np.bincount(y, minlength=len(phi))
    ps = np.array([(z[y == c].sum(0) + w * priors[c]) / (counts[c] + w) for c in range(len(phi))])
    square, usual = np.mean(np.sum(ps[y] ** 2, 1)), np.mean(counts[y])
    sizes = []
    for p, count in zip(ps, counts, strict=True):
        cosines = (unit_rows(ps) @ unit_rows(p)).clip(0) * scatters.any(axis=(1, 2)) * (count > 0)
        pooled = sum(cosines[c] ** 2 * scatters[c] for c in np.argsort(-cosines)[:6])
        metric = np.linalg.inv(identity + leading(pooled, rank) * square / 0.75)
        few = (6 / (6 + count) - 6 / (6 + usual)) * (count > 0)
        favour = square * (within / (count + w) + 2 * square * few)
        distances = np.sum((test - p) @ metric * (test - p), 1)
        columns.append((np.trace(metric) / len(p) - distances) / 2 + offset * favour)
        sizes.append(np.trace(identity - metric))
    return np.transpose(columns) + 0.0025 * np.mean(np.array(sizes)[y]) ** 2 * (counts == 0)


class Classes:
    """Synthetic classes whose embeddings explain only part of their means."""

    def __init__(self, n_classes=40, n_dims=48):
        self.rng = rng = np.random.default_rng(0)
        self.phi = as_matrix(rng.normal(size=(n_classes, 6)))
        explained = self.phi @ rng.normal(size=(6, n_dims)) / 4
        self.means = 2 + explained + rng.normal(size=(n_classes, n_dims)) / 2
        self.nuisance = rng.normal(size=(4, n_dims))

    def draw(self, counts):
        y = np.repeat(np.arange(len(self.phi)), counts)
        noise = self.rng.normal(size=(len(y), self.means.shape[1]))
        x = self.means[y] + noise + self.rng.normal(size=(len(y), 4)) @ self.nuisance
        return unit_rows(as_matrix(x)), y


UNEVEN = np.tile([0, 1, 3, 30], 10)


@pytest.mark.parametrize(
    "settings", [{}, {"shrinkage": 0.05, "gamma": 1.0, "penalty": 0.5, "offset": 0.3}]
)
def test_scores_follow_the_formula(settings, monkeypatch):
    monkeypatch.setattr(primal, "CHUNK_BYTES", 10_000)
    world = Classes()
    (x, y), (test, _) = world.draw(UNEVEN), world.draw(1)
    scores = Prototypes(**settings).fit(x, y, world.phi).decision_function(test)
    np.testing.assert_allclose(scores, formula(x, y, world.phi, test, **settings), atol=1e-4)


def test_leading_axes_match_the_formula_when_they_are_all(toy, monkeypatch):
    monkeypatch.setattr(whitening, "MOST_DIMS_WHOLE", 0)
    expected = formula(toy.x, toy.y, toy.phi, toy.test)
    np.testing.assert_allclose(toy.scores(Prototypes()), expected, atol=1e-3)


def test_a_few_leading_axes_remove_what_varies_within_classes():
    world = Classes(n_dims=1100)
    x, y = world.draw(6)
    axes = Prototypes(rank=4).fit(x, y, world.phi).whitening_.axes
    assert np.linalg.norm(unit_rows(world.nuisance) @ axes.directions.T, axis=1).min() > 0.98


def test_the_search_judges_the_scores_of_a_fit_without_class_directions(toy):
    candidates = [{"shrinkage": s, "gamma": g} for s in (0.1, 1.0) for g in (0.3, 1.0)]
    classes, training = np.arange(15, 22), (toy.rows, toy.y, toy.phi)
    explored = Prototypes().explore(candidates, training, (toy.test_rows, classes), np.copy)
    for settings, (_, scores) in zip(candidates, explored, strict=True):
        expected = formula(toy.x, toy.y, toy.phi, toy.test, rank=0, **settings)
        np.testing.assert_allclose(scores, expected[:, classes], atol=1e-4)


def test_a_class_gains_with_each_image_and_the_others_lose_little():
    world, new = Classes(), np.arange(40) % 5 == 0
    (x, y), (test, truth), accuracies = world.draw(30), world.draw(100), []
    for shots in (0, 1, 3, 10):
        kept = ~new[y] | (np.arange(len(y)) % 30 < shots)
        right = Prototypes().fit(x[kept], y[kept], world.phi).decision_function(test).argmax(1)
        accuracies.append([np.mean((right == truth)[side[truth]]) for side in (new, ~new)])
    of_new, of_old = np.transpose(accuracies)
    assert of_new[0] > 0.2 and (np.diff(of_new) > 0).all()
    assert of_old.min() > of_old[0] - 0.01 * new.sum()  # a point for each small class


@pytest.mark.parametrize("n_images", [3, 8])
def test_new_images_reach_the_prototypes_of_long_vectors(n_images):
    """With in-sample lengths, z . p falls far short of |p|^2, and any short prototype wins."""
    rng, y = np.random.default_rng(0), np.arange(20 * n_images) % 20
    means = rng.normal(size=(20, 3000))
    x, new = (unit_rows(as_matrix(means[y] + 4 * rng.normal(size=(len(y), 3000)))) for _ in "ab")
    method = Prototypes().fit(x, y, np.zeros((20, 0)))
    reach = method.cosines(new)[np.arange(len(y)), y].mean() / method.lengths_.mean()
    assert reach == pytest.approx(1, abs=0.15)


def test_directions_help_with_classes_of_two_forms():
    rng, y = np.random.default_rng(0), np.arange(4000) % 40
    means, forms = rng.normal(size=(2, 40, 30))
    x = means[y] + forms[y] * rng.choice([-0.8, 0.8], (4000, 1)) + rng.normal(size=(4000, 30))
    method = Prototypes().fit(x[:1200], y[:1200], np.zeros((40, 0)))
    scores = method.decision_function(x[1200:]), method.cosines(x[1200:])
    errors, without = (np.mean(each.argmax(1) != y[1200:]) for each in scores)
    assert errors < 0.7 * without


def test_it_grows_by_classes_and_images_without_the_old_images():
    world = Classes()
    (x, y), more, (test, _) = world.draw(UNEVEN), world.draw(UNEVEN[::-1] % 5), world.draw(1)
    old = Prototypes().fit(x[y < 30], y[y < 30], world.phi[:30])
    before, wider = old.decision_function(test), old.with_classes(world.phi[30:])
    np.testing.assert_allclose(wider.decision_function(test)[:, :30], before, atol=1e-5)
    expected = formula(x[y < 30], y[y < 30], world.phi, test, more=more)
    np.testing.assert_allclose(
        wider.partial_fit(*more).decision_function(test), expected, atol=1e-4
    )
    np.testing.assert_array_equal(old.decision_function(test), before)


def test_cosines_are_those_of_the_whitened_images_and_unit_prototypes(toy):
    method = Prototypes().fit(toy.x, toy.y, toy.phi)
    images, prototypes = method.whiten(toy.test), unit_rows(method._prototypes())
    np.testing.assert_allclose(np.linalg.norm(images, axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(method.cosines(toy.test), images @ prototypes.T, atol=1e-5)


@pytest.mark.parametrize("n_images", [1, 2])
def test_without_an_embedding_one_image_or_its_copies_are_enough(n_images):
    x, y = np.repeat(np.eye(3, 5, dtype=np.float32), n_images, 0), np.repeat([0, 1, 2], n_images)
    scores = Prototypes().fit(x, y, np.zeros((4, 0))).decision_function(x)
    assert (scores.argmax(1) == y).all() and (scores.argmin(1) == 3).all()


def test_an_image_with_two_labels_counts_for_both(toy):
    y = np.column_stack([toy.y, np.where(toy.y == 0, 1, -1)])
    one, two = (Prototypes().fit(toy.x, each, toy.phi) for each in (toy.y, y))
    np.testing.assert_allclose(two.sums_[1], one.sums_[0] + one.sums_[1], atol=1e-5)


def test_landmarks_stand_in_for_many_classes(monkeypatch):
    world, unseen = Classes(300), np.arange(280, 300)
    (x, y), (test, _) = world.draw(np.repeat([4, 0], [280, 20])), world.draw(1)
    exact = Prototypes().fit(x, y, world.phi).decision_function(test, unseen)
    monkeypatch.setattr(class_regression, "MOST_LANDMARKS", 50)
    approximate = Prototypes().fit(x, y, world.phi).decision_function(test, unseen)
    assert 0 < np.abs(approximate - exact).mean() < 0.05 * exact.std()


@pytest.mark.parametrize(
    "options",
    [
        "--protocol zero-shot --embedding attributes+hierarchy",
        "--protocol generalized",
        "--protocol few-shot --shots 1",
        "--protocol full --embedding none",
    ],
)
def test_it_beats_chance_in_every_protocol_and_can_be_saved(pets, given, options):
    project = given if "hierarchy" in options else pets
    record = project.train(
        "--method", "prototypes", *options.split(), "--out", pets.folder / "m.h5"
    )
    assert record["class_accuracy"] > 1.5 * record["chance"]
    if "none" in options:
        found = load_model(pets.folder / "m.h5").predict(pets.images[::10])
        right = [
            each.classes[0] == path.parent.name
            for each, path in zip(found, pets.images[::10], strict=True)
        ]
        assert np.mean(right) > 0.7


def test_the_full_protocol_needs_no_attributes(pets):
    lines = pets.manifest.read_text().splitlines()
    pets.manifest.write_text("\n".join(line for line in lines if "attributes" not in line))
    assert pets.train("--method", "prototypes", "--protocol", "full")["chosen"].startswith("none")
    assert "No attributes" in pets.error("train", "--method", "prototypes")
    assert "is for --method prototypes" in pets.error(
        "train", "--protocol", "full", "--embedding", "none"
    )


def test_the_estimator_takes_prototypes(toy):
    classifier = LabelEmbeddingClassifier(method="prototypes").fit(toy.x, toy.y)
    assert classifier.score(toy.x, toy.y) > 0.6


def test_examples_teach_a_model_of_names_what_the_names_confuse():
    rng, names = np.random.default_rng(0), np.eye(8, dtype=np.float32)[[0, 1, 1]]
    y = np.arange(60) % 3
    x = unit_rows(as_matrix(names[y] + np.eye(8)[y + 2] + rng.normal(size=(60, 8)) / 10))
    method = Prototypes(names_start=0).fit(x[:0], y[:0], names)
    assert (method.decision_function(x).argmax(1) == np.minimum(y, 1)).all()
    assert (
        method.partial_fit(x[y > 0][:6], y[y > 0][:6]).decision_function(x).argmax(1) == y
    ).all()
