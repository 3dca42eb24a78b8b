import numpy as np
import pytest
from sklearn.metrics import recall_score

from fvpipe.compare.measures import UNSEEN_ACCURACIES, both_sides, trade_off
from fvpipe.evaluation.metrics import Truth


def test_the_area_and_the_curve_are_those_of_trying_every_offset():
    rng, seen = np.random.default_rng(0), np.array([True, False, True, True, False])
    labels = rng.choice(5, 80, p=[0.1, 0.1, 0.2, 0.2, 0.4])
    scores = rng.normal(size=(80, 5)) + 1.5 * np.eye(5)[labels]
    gaps = np.sort(scores[:, seen].max(axis=1) - scores[:, ~seen].max(axis=1))
    points = []
    for offset in [gaps[0] - 1, *(gaps + 1e-9)]:
        recalls = recall_score(labels, (scores - offset * seen).argmax(axis=1), average=None)
        points.append([100 * recalls[~seen].mean(), 100 * recalls[seen].mean()])
    (u, s), (area, curve) = np.transpose(points), trade_off(scores, Truth(labels), seen)
    assert area.mean == pytest.approx(np.trapezoid(s, u) / 100)
    assert [group.mean() for group in area.by_class] == pytest.approx([area.mean] * 2)
    expected = [s[u >= each].max(initial=0) for each in UNSEEN_ACCURACIES[1:]]
    assert np.mean(np.isclose(curve[1:], expected)) > 0.97  # but for the corners themselves


def test_the_harmonic_means_interval_matches_a_bootstrap_of_the_classes():
    rng, labels = np.random.default_rng(0), np.arange(200)
    credit = np.where(labels < 80, rng.uniform(0, 0.5, 200), rng.uniform(0.4, 1, 200))
    harmonic = both_sides(labels, credit, labels >= 80)[2]
    u, s = (100 * rng.choice(c, (4000, len(c))).mean(axis=1) for c in np.split(credit, [80]))
    assert harmonic.interval == pytest.approx(2 * np.std(2 * u * s / (u + s)), rel=0.05)
