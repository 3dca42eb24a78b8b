import numpy as np
import pytest

from fvpipe.arrays import as_matrix, unit_rows
from fvpipe.learning import gram_store
from fvpipe.learning.problem import Problem
from fvpipe.learning.weight_store import WeightStore


class Toy:
    """90 training images of 20 classes, 30 watched images, and 2 classes without images."""

    def __init__(self, store):
        rng = np.random.default_rng(0)
        self.phi = unit_rows(as_matrix(rng.random((22, 7))))
        labels = np.arange(120) % 20
        signal = self.phi[labels] @ rng.normal(size=(7, 25))
        self.all = unit_rows(as_matrix(signal + rng.normal(size=(120, 25))))
        self.train, self.watch = np.split(rng.permutation(120), [90])
        self.x, self.y, self.test = self.all[self.train], labels[self.train], self.all[self.watch]
        self.store = WeightStore(self.all)
        if store != "weights":
            self.store = gram_store.GramStore(self.all @ self.all.T, self.all)
        self.uses_gram = store != "weights"

    def problem(self, embedding=None, **options):
        view = self.store.view(self.train, self.watch)
        return Problem(view, self.y, self.phi if embedding is None else embedding, **options)

    def scores(self, fitted):
        """By the store's own projections, which the weights that a model file holds must match."""
        projections = fitted.watched()
        np.testing.assert_allclose(self.test @ fitted.map.weights().T, projections, atol=2e-3)
        return fitted.scorer.scores(projections, fitted.scorer.embedding)


@pytest.fixture(params=["gram", "shared gram", "weights"])
def toy(request, monkeypatch):
    if request.param == "shared gram":
        monkeypatch.setattr(gram_store, "PRIVATE_BYTES", 0)
    return Toy(request.param)
