import numpy as np
import pytest
from scipy import special

from fvpipe.arrays import softmax, top_columns


@pytest.mark.parametrize("k", [1, 3, 40, 41])
@pytest.mark.parametrize("n_values", [1, 4, 10**6], ids=["all equal", "ties", "distinct"])
def test_top_columns_are_the_start_of_a_stable_sort(k, n_values):
    values = np.float32(np.random.default_rng(0).integers(n_values, size=(30, 40)))
    values[0, :20], values[1] = -np.inf, np.nan
    expected = np.argsort(-values, kind="stable")[:, :k]
    np.testing.assert_array_equal(top_columns(values, k), expected)


def test_a_floor_raises_only_the_logits_far_below_their_rows_largest():
    logits = np.array([[100.0, 99, 0], [0, -1, -2]])
    expected = special.softmax([[0, -1, -30], [0, -1, -2]], axis=1)
    np.testing.assert_allclose(softmax(logits, floor=-30), expected)
    assert logits[0, 2] == 0
