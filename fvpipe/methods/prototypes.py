"""Prototypes: one classifier for classes of no, few and many images.

In a whitened space, each class is a Gaussian. Its mean has a prior that is regressed from the class
embeddings, and its prototype is the posterior mean, p = (sum of its n images + w prior) / (n + w).
An image z goes to the nearest prototype, where the directions D in which a class varies count less:

    F = z . p - |p|^2 / 2 + (|D (z - p)|^2 - |D|^2 / n_dims) / 2 + offset x favour

The favour helps classes with few images, and |D|^2 / n_dims is what D gives a random image.
A class without images has no D, and gets a constant in its place.
Names that were embedded in the images' own space add name_weight x (x . name), and need no image.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fvpipe.arrays import Indices, Matrix, Vector, as_matrix, unit_rows
from fvpipe.methods.base import ALL, Classes, Grid, Judge, Method, Settings
from fvpipe.parts import fitted, with_state
from fvpipe.solvers.labels import add_by_class, examples, label_rows
from fvpipe.solvers.posterior import posterior
from fvpipe.solvers.primal import Rows, as_rows
from fvpipe.solvers.variation import no_variation, pooled_directions, with_images
from fvpipe.solvers.whitening import Whitening, find_axes

UNKNOWN = -2.0  # below any other score: that of a class with neither images nor a description
FEW, FEW_WEIGHT = 6, 2.0  # the images at which a small class's favour is halved, and its weight
AMENDS = 0.0025  # of the usual |D|^4: what D gives a class for images of its described neighbours
NAME_WEIGHTS = (24.0, 16.0, 8.0, 3.0, 1.0)  # the low ones suit many classes with attributes too


@dataclass(kw_only=True)
class Prototypes(Method):
    grid = {
        "shrinkage": (0.1, 0.3, 1.0),
        "gamma": (1.0, 0.3),
        "penalty": (0.1,),
        "offset": (0.2,),
        "rank": (256,),
    }
    uses_gram = False
    shrinkage: float = 0.3  # of the within-class covariance towards the identity
    gamma: float = 0.3  # of the kernel on class embeddings
    penalty: float = 0.1  # the share of a class's mean that no embedding explains
    offset: float = 0.2  # in favour of classes with few images, whose prototypes lie further off
    rank: int = 256  # the number of axes along which long vectors are whitened
    names_start: int | None = None  # the first column of such names in the class embeddings
    name_weight: float = 8.0
    whitening_: Whitening = fitted()
    class_embeddings_: Matrix = fitted()
    counts_: Indices = fitted()  # of each class's images
    sums_: Matrix = fitted()  # of each class's images, in the whitened space
    variation_: Matrix = fitted()  # of each class's own images there: (n_classes, rank, n_dims)
    prior_weight_: float = fitted()  # w
    lengths_: Vector = fitted()  # |p|
    intercept_: Vector = fitted()
    coef_: Matrix = fitted()  # A p, for `Whitening.products`
    directions_: Matrix = fitted()  # A D: (rank, n_classes, n_dims)
    anchors_: Matrix = fitted()  # D p: (rank, n_classes)

    def default_grid(self) -> Grid:
        return self.grid | ({} if self.names_start is None else {"name_weight": NAME_WEIGHTS})

    def fit(self, X: Any, y: Indices, class_embeddings: Matrix) -> Self:
        X, y = as_rows(X), label_rows(y)
        self.whitening_, self.class_embeddings_ = self._whitening(X, y), class_embeddings
        self.counts_, self.sums_ = self._totals(X, y, self.whitening_.overfit)
        self.variation_ = with_images(no_variation(*self.sums_.shape), X, y[:, 0], self.whitening_)
        return self._solve()

    def partial_fit(self, X: Any, y: Indices) -> Self:
        """Take in more images of the classes that it has. The whitening stays as it is."""
        counts, sums = self._totals(X := as_rows(X), y := label_rows(y))
        self.variation_ = with_images(self.variation_, X, y[:, 0], self.whitening_)
        self.counts_, self.sums_ = self.counts_ + counts, self.sums_ + sums
        return self._solve()

    def with_classes(self, class_embeddings: Matrix) -> Self:
        return with_state(
            self,
            class_embeddings_=np.vstack([self.class_embeddings_, class_embeddings]),
            counts_=np.pad(self.counts_, (0, len(class_embeddings))),
            sums_=np.pad(self.sums_, ((0, len(class_embeddings)), (0, 0))),
            variation_=np.pad(self.variation_, ((0, len(class_embeddings)), (0, 0), (0, 0))),
        )._solve()

    def _whitening(self, X: Rows, y: Indices) -> Whitening:
        if (key := ("axes", y.tobytes(), self.rank, self.seed)) not in X.memo:
            X.memo[key] = find_axes(X, y[:, 0], self.rank, self.seed)
        return Whitening(X.memo[key], self.shrinkage)

    def _totals(self, X: Rows, y: Indices, overfit: float = 0) -> tuple[Indices, Matrix]:
        """Whitening shortens the images that it was fitted on. Scaled to unit length, they would
        look more alike than new ones, so each is divided by the length that a new one has."""
        more = overfit * (1 - 1 / np.bincount(y[:, 0])[y[:, 0]])
        sums = np.zeros((len(self.class_embeddings_), X.shape[1]), np.float32)
        for part, chunk in self.whitening_.before_scaling(X, more):
            add_by_class(sums, chunk, y[part])
        return np.bincount(examples(y)[1], minlength=len(sums)), self.whitening_.scaled(sums)

    def _usual(self, values: Vector) -> float:
        """Their value for the class of an average image."""
        return float(self.counts_ @ values / max(self.counts_.sum(), 1))

    def _favour(self, variances: Vector) -> Vector:
        """An uncertain prototype lies further from its class's images than a sure one. The favour
        grows with the usual |p|^2, as classes that stand well apart lose little by it."""
        n, square = self.counts_, self._usual(self.lengths_**2)
        few = FEW / (FEW + n) - FEW / (FEW + self._usual(n))
        return square * (variances + FEW_WEIGHT * square * few * (n > 0))

    def _prototypes(self) -> Matrix:
        """In the coordinates of `sums_`. Sets the state that does not depend on those."""
        prototypes, variances, self.prior_weight_ = posterior(
            self.counts_, self.sums_, self.class_embeddings_, self.gamma, self.penalty
        )
        self.lengths_ = np.sqrt(np.vecdot(prototypes, prototypes))
        intercepts = self.offset * self._favour(variances) - self.lengths_**2 / 2
        placed = (self.lengths_ > 0) | (self.names_start is not None)
        self.intercept_ = as_matrix(np.where(placed, intercepts, UNKNOWN))
        return prototypes

    def _solve(self) -> Self:
        self.coef_ = self.whitening_.scaled(prototypes := self._prototypes())
        # A class without images gets no directions: borrowed ones alone cost it accuracy.
        shown, square = self.counts_ > 0, self._usual(self.lengths_**2)
        directions = pooled_directions(self.variation_, prototypes, shown, square).swapaxes(0, 1)
        self.directions_ = self.whitening_.scaled(directions)
        self.anchors_ = np.vecdot(directions, prototypes)
        sizes = np.vecdot(directions, directions).sum(axis=0)  # |D|^2
        self.intercept_ -= sizes / (2 * prototypes.shape[1])
        described = ~shown & (self.lengths_ > 0)
        self.intercept_[described] += AMENDS * self._usual(sizes) ** 2
        return self

    def _finish(self, products: Matrix, X: Rows, classes: Classes) -> Matrix:
        products += self.intercept_[classes]
        if (names := self.name_vectors(classes)) is not None:
            products += X.times([self.name_weight * names])[0]
        return products

    def decision_function(self, X: Any, classes: Classes = ALL) -> Matrix:
        X, coef = as_rows(X), self.coef_[classes]
        scores = np.empty((len(X), len(coef)), np.float32)
        for part, chunk in self.whitening_.before_scaling(X):
            np.matmul(chunk, coef.T, out=scores[part])
            for directions, anchors in zip(self.directions_, self.anchors_, strict=True):
                scores[part] += (chunk @ directions[classes].T - anchors[classes]) ** 2 / 2
        return self._finish(scores, X, classes)

    def explore(
        self,
        candidates: Sequence[Settings],
        training: tuple[Rows, Indices, Matrix],
        held_out: tuple[Rows, Indices],
        judge: Judge,
    ) -> Iterator[tuple[Settings, float]]:
        """Every prototype lies in the span of the class sums, so candidates are compared there.

        That leaves out D, which hardly changes their order."""
        (X, y, phi), (test, classes) = training, held_out
        for settings in candidates:
            method = with_state(replace(self, **settings), class_embeddings_=phi)
            whitening = method.whitening_ = method._whitening(X, label_rows(y))
            if whitening not in test.memo:
                counts, sums = method._totals(X, label_rows(y), whitening.overfit)
                if 2 * np.count_nonzero(counts) > X.shape[1]:  # then that span is hardly smaller
                    test.memo[whitening] = counts, sums, whitening.transform(test)
                else:
                    basis = np.linalg.qr(sums[counts > 0].T).Q.T
                    images = whitening.products(test, whitening.scaled(basis))
                    test.memo[whitening] = counts, sums @ basis.T, images
            method.counts_, method.sums_, images = test.memo[whitening]
            products = images @ method._prototypes()[classes].T
            yield settings, judge(method._finish(products, test, classes))

    def slope(self, vector: Vector, contrast: Vector) -> Vector:
        """Of `scores @ contrast`, but for the whitened vector's length."""
        ((_, (image,)),) = self.whitening_.before_scaling(as_rows(vector[None]))
        along = self.directions_ @ image - self.anchors_
        return contrast @ self.coef_ + np.tensordot(along * contrast, self.directions_)

    def embed_images(self, X: Any) -> Matrix | None:
        """The covariance, over the classes, of their embeddings and their likeness to the image."""
        phi = self.class_embeddings_
        if not phi.shape[1] or not self.lengths_.any():
            return None
        return self.whitening_.products(as_rows(X), (phi - phi.mean(0)).T @ self.coef_ / len(phi))

    def cosines(self, X: Any, classes: Classes = ALL) -> Matrix:
        """Between the whitened images and the prototypes: (n_images, n_classes)."""
        products = self.whitening_.products(as_rows(X), self.coef_[classes])
        return products / np.maximum(self.lengths_[classes], 1e-15)

    def name_vectors(self, classes: Classes = ALL) -> Matrix | None:
        """In the space of the images before they are whitened: (n_classes, n_dims)."""
        if (start := self.names_start) is None:
            return None
        stop = start + len(self.whitening_.axes.mean)
        return unit_rows(self.class_embeddings_[classes, start:stop])

    def whiten(self, X: Any) -> Matrix:
        """The images in the whitened space, at unit length: (n_images, n_dims)."""
        return self.whitening_.transform(as_rows(X))
