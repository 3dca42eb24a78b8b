import numpy as np
import pytest
from sklearn.metrics import average_precision_score, balanced_accuracy_score, roc_auc_score

from fvpipe.evaluation import metrics
from fvpipe.evaluation.metrics import Truth

rng = np.random.default_rng(0)
LABELS = rng.integers(6, size=200)
RELEVANT = LABELS[:, None] == np.arange(6)
SCORES = rng.normal(size=(200, 6)) + RELEVANT


def test_nine_of_one_class_and_one_of_another():
    labels = np.array([0] * 9 + [1])
    _, credit = metrics.predictions(np.tile([1.0, 0.0], (10, 1)), Truth(labels))
    assert 100 * credit.mean() == 90 and metrics.class_accuracy(credit, labels) == pytest.approx(50)


@pytest.mark.parametrize("label", [0, 3])
def test_a_tie_earns_no_more_than_a_guess(label):
    assert metrics.predictions(np.zeros((1, 4)), Truth(np.array([label])))[1] == 0.25


def test_any_of_an_images_labels_is_right():
    scores = np.array([[0.0, 1, 2], [0, 2, 1]])
    assert metrics.predictions(scores, Truth(np.array([0, 0]), {0: [2], 1: [2]}))[1].tolist() == [
        1,
        0,
    ]


def test_auc_and_average_precision_agree_with_scikit_learn_on_ties():
    tied = SCORES.round(1)
    np.testing.assert_allclose(
        metrics.attribute_auc(tied, RELEVANT), 100 * roc_auc_score(RELEVANT, tied, average=None)
    )
    expected = 100 * average_precision_score(RELEVANT, tied)
    assert metrics.mean_average_precision(tied.T, RELEVANT.T) == pytest.approx(expected)
    assert np.isnan(metrics.attribute_auc(tied, np.ones_like(RELEVANT))).all()


def test_search_by_example_leaves_the_query_out():
    unit = SCORES / np.linalg.norm(SCORES, axis=1, keepdims=True)
    others = ~np.eye(200, dtype=bool)
    each = [
        average_precision_score(LABELS[o] == y, unit[o] @ q)
        for o, y, q in zip(others, LABELS, unit, strict=True)
    ]
    assert metrics.image_search_precision(SCORES, LABELS) == pytest.approx(100 * np.mean(each))


@pytest.mark.filterwarnings("ignore:y_pred contains")
def test_the_seen_offset_is_the_best_of_a_fine_search():
    seen = np.arange(6) < 4
    scores = SCORES + 2 * seen

    def harmonic(offset):
        best = (scores - offset * seen).argmax(axis=1)
        a, b = (balanced_accuracy_score(LABELS[s], best[s]) for s in (seen[LABELS], ~seen[LABELS]))
        return 200 * a * b / (a + b)

    offset, mean = metrics.best_offset(scores, Truth(LABELS), seen)
    assert mean == pytest.approx(harmonic(offset))
    assert mean >= max(map(harmonic, np.linspace(0, 4, 80))) - 1e-9


def test_tree_distance_counts_edges():
    ancestors = np.array([[1, 1, 0, 1, 0, 0], [1, 1, 0, 0, 1, 0], [1, 0, 1, 0, 0, 1]])
    assert metrics.tree_distances(ancestors, [0, 0, 0], [0, 1, 2]).tolist() == [0, 2, 4]
