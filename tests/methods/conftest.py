import numpy as np
import pytest

from fvpipe.arrays import as_matrix, unit_rows
from fvpipe.solvers import dual, primal


class Toy:
    """90 training images of 20 classes, 30 test images, and 2 classes without images."""

    def __init__(self, uses_gram):
        rng = np.random.default_rng(0)
        self.phi = unit_rows(as_matrix(rng.random((22, 7))))
        labels = np.arange(120) % 20
        signal = self.phi[labels] @ rng.normal(size=(7, 25))
        self.all = unit_rows(as_matrix(signal + rng.normal(size=(120, 25))))
        self.train, self.watch = np.split(rng.permutation(120), [90])
        self.x, self.y, self.test = self.all[self.train], labels[self.train], self.all[self.watch]
        rows = (
            dual.GramRows(self.all, self.all @ self.all.T) if uses_gram else primal.Rows(self.all)
        )
        self.uses_gram, (self.rows, self.test_rows) = uses_gram, rows.split(self.train, self.watch)

    def scores(self, method, phi=None, y=None):
        """By the solver's own projections, which the weights written out must match."""
        method.fit(self.rows, self.y if y is None else y, self.phi if phi is None else phi)
        scores = method.decision_function(self.test_rows)
        np.testing.assert_allclose(method.decision_function(self.test), scores, atol=2e-3)
        return scores


@pytest.fixture(params=["gram", "shared gram", "weights", "streamed"])
def toy(request, monkeypatch):
    if request.param == "shared gram":
        monkeypatch.setattr(dual, "PRIVATE_BYTES", 0)
    if request.param == "streamed":  # as for Fisher vectors, which are too wide to factor
        monkeypatch.setattr(primal, "MOST_DIMS_TO_FACTOR", 0)
    return Toy("gram" in request.param)
