import numpy as np
import pytest
from scipy import stats

from bench.level import estimates, false_alarms, simulate
from fvpipe.evaluation.significance import LEVEL, Estimate, against_best, p_value


def test_with_one_seed_it_is_students_paired_test_and_interval():
    accuracies = simulate(np.random.default_rng(0), 2, 1, 12, 0)
    first, second = estimates(accuracies)
    assert p_value(first, second) == pytest.approx(stats.ttest_rel(*accuracies[:, 0]).pvalue)
    high = stats.ttest_1samp(accuracies[0, 0], 0).confidence_interval().high
    assert first.mean + first.interval == pytest.approx(high)


@pytest.mark.parametrize("design", [(2, 3, 50, 1), (6, 3, 50, 4), (6, 3, 10, 0)])
def test_equal_methods_are_seldom_told_apart_though_the_data_picks_the_best(design):
    assert false_alarms(500, *design) <= LEVEL


def test_a_plain_paired_test_against_the_best_would_not_hold_the_level():
    rng = np.random.default_rng(0)
    means = np.array([simulate(rng, 6, 3, 50, 1).mean(axis=1) for _ in range(200)])
    means = np.take_along_axis(means, means.mean(axis=2).argsort()[..., None], axis=1)
    assert (stats.ttest_rel(means[:, -1], means[:, 0], axis=1).pvalue < LEVEL).mean() > 5 * LEVEL


def test_a_real_lead_is_found_and_intervals_cover_the_truth():
    rng, found, covered = np.random.default_rng(0), [], []
    for _ in range(300):
        accuracies = simulate(rng, 3, 3, 50, 0.5)
        accuracies[0] += 9
        table = estimates(accuracies)
        found.append(against_best(table)[1] < LEVEL)
        covered.append(abs(table[1].mean - 50) < table[1].interval)
    assert np.mean(found) > 0.9 and 0.94 < np.mean(covered) < 0.995


def test_identical_results_and_single_classes_are_never_called_different():
    (one,) = estimates(simulate(np.random.default_rng(0), 1, 3, 5, 1))
    assert against_best([one, one]) == [1, 1]
    low, high = (Estimate(np.array([value]), (np.array([value]),)) for value in (1.0, 99.0))
    assert p_value(low, high) == 1 and low.interval is None
