"""scikit-learn estimators over the code that the commands run."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from fvpipe.api.encoding import encode_one, map_images
from fvpipe.arrays import Matrix, as_matrix
from fvpipe.cache.resources import default_jobs, default_memory
from fvpipe.datasets.dataset import Labelling
from fvpipe.datasets.manifest import Manifest
from fvpipe.embeddings.codes import identity_codes
from fvpipe.encoders.recipes import encoder_from_table, find_encoder
from fvpipe.errors import FvpipeError, listing
from fvpipe.experiments.capacity import capacity
from fvpipe.experiments.job import draw_folds
from fvpipe.experiments.run import Run, declare_run
from fvpipe.experiments.selection import choose
from fvpipe.experiments.trainer import Trainer
from fvpipe.files.images import ImageLike
from fvpipe.learning.gram_store import GramStore
from fvpipe.learning.learners import find_learner
from fvpipe.learning.weight_store import WeightStore
from fvpipe.stages.images import unreadable_images
from fvpipe.threads import one_thread

SETTINGS = ("rate", "epochs", "penalty", "class_penalty", "mu", "rank")


class FisherVectors(TransformerMixin, BaseEstimator):
    """Images (paths, Pillow images or arrays) to Fisher vectors.

    recipe: "4k", "64k", "fv-plus", or a dict of the settings that a manifest's recipe takes.
    n_jobs: worker processes; None uses every core.
    """

    def __init__(self, recipe: str | dict[str, Any] = "64k", *, n_jobs: int | None = None) -> None:
        self.recipe, self.n_jobs = recipe, n_jobs

    def _each(self, function: Callable[[Any], Any], images: Sequence[Any], out: Any) -> Any:
        errors = []
        for start, results in map_images(function, images, self.n_jobs):
            for row, result in enumerate(results, start):
                if isinstance(result, FvpipeError):
                    errors.append(result)
                else:
                    out[row] = result
        if errors:
            raise unreadable_images(errors, "")
        return out

    def fit(self, X: Sequence[ImageLike], y: Any = None) -> Self:
        """Learn the PCA and the GMMs."""
        named, images = self.recipe, list(X)
        encoder = (
            find_encoder(named) if isinstance(named, str) else encoder_from_table(named, "recipe")
        )
        self.encoder_ = encoder.fit(images, lambda f, each: self._each(f, each, [None] * len(each)))
        return self

    def transform(self, X: Sequence[ImageLike]) -> Matrix:
        check_is_fitted(self)
        images = list(X)
        vectors = np.empty((len(images), self.encoder_.size), np.float32)
        return self._each(partial(encode_one, self.encoder_), images, vectors)


class LabelEmbeddingClassifier(ClassifierMixin, BaseEstimator):
    """ALE and its relatives, on any vectors.

    class_embeddings: {label: vector}. Labels that `fit` does not see are the unseen classes.
        None gives each class a code of its own.
    method: as in `fvpipe train --method`, for any method on one embedding.
    candidates: the labels that `predict` chooses among; None means all.
    encoding, sqrt, centre, whiten, l2: transforms of the embedding; None keeps the method's own.
    rate, epochs, penalty, class_penalty, mu, rank: None is chosen on held-out training data:
        on held-out classes if there are unseen classes, otherwise on held-out images.
    """

    def __init__(
        self,
        class_embeddings: Mapping[Any, Sequence[float]] | None = None,
        *,
        method: str = "ale",
        candidates: Sequence[Any] | None = None,
        encoding: str | None = None,
        sqrt: bool | None = None,
        centre: bool | None = None,
        whiten: bool | None = None,
        l2: bool | None = None,
        rate: float | None = None,
        epochs: int | None = None,
        penalty: float | None = None,
        class_penalty: float | None = None,
        mu: float | None = None,
        rank: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.class_embeddings, self.method, self.candidates = class_embeddings, method, candidates
        self.encoding, self.sqrt, self.centre = encoding, sqrt, centre
        self.whiten, self.l2 = whiten, l2
        self.rate, self.epochs, self.mu, self.rank = rate, epochs, mu, rank
        self.penalty, self.class_penalty = penalty, class_penalty
        self.random_state = random_state

    def _embeddings(self, shown: Any) -> tuple[Any, Matrix]:
        if self.class_embeddings is None or self.method == "ovr":
            return shown, identity_codes(len(shown))
        classes = np.array(sorted(self.class_embeddings))
        if missing := [str(label) for label in shown if label not in self.class_embeddings]:
            raise FvpipeError(f"class_embeddings has no vector for {listing(missing)}.")
        values = as_matrix([self.class_embeddings[label] for label in classes.tolist()])
        if values.ndim != 2 or not np.isfinite(values).all():
            raise FvpipeError("class_embeddings must hold finite vectors of one length.")
        return classes, values

    def _run(self, has_unseen: bool) -> Run:
        parameters = self.get_params()
        run = declare_run(
            Manifest(),
            method=self.method,
            protocol="zero-shot" if has_unseen else "full",
            seed=int(self.random_state or 0),
            grid={
                name: float(parameters[name]) for name in SETTINGS if parameters[name] is not None
            },
            **{name: parameters[name] for name in ("encoding", "sqrt", "centre", "whiten", "l2")},
        )
        if len(run.sources) > 1 or run.warm_start or run.compatibility in ("rbf", "match"):
            raise FvpipeError(
                f'"{self.method}" needs more than one embedding and one weight matrix.'
            )
        return run

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float32, order="C")
        check_classification_targets(y)
        if len(shown := np.unique(y)) < 2:
            raise FvpipeError("Training needs two classes or more; y has one class.")
        self.classes_, embedding = self._embeddings(shown)
        unseen = ~np.isin(self.classes_, shown)
        labelling = Labelling(self.classes_.searchsorted(y), unseen, np.zeros(len(y), bool))
        run = self._run(bool(unseen.any()))
        (fold,) = draw_folds(run, labelling)
        grid = find_learner(run.compatibility, run.objective).grid | run.grid
        if (
            all(len(v) == 1 for v in grid.values())
            and grid.get("epochs") != (0,)
            and not run.automatic
        ):
            fold = replace(fold, validation=[])  # nothing is left to choose
        uses_gram = capacity(run, X.shape, embedding.shape, default_memory() - X.nbytes).uses_gram
        store = GramStore(X @ X.T, X) if uses_gram else WeightStore(X)
        with one_thread(default_jobs()):
            trainer = Trainer(run, store, labelling, {run.embedding: {"": embedding}}, fold)
            choice = choose(trainer)
            fitted, _ = trainer.fit(choice, fold.final)
        self.settings_, self.validation_score_ = choice.settings, choice.score
        self.coef_, self.scorer_ = fitted.map.weights(), fitted.scorer
        return self

    def _scores(self, X: Any) -> Matrix:
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float32, reset=False)
        return self.scorer_.scores(X @ self.coef_.T, self.scorer_.embedding)

    def decision_function(self, X: Any) -> Matrix:
        """A column for each of `classes_`; with two classes, the second's lead over the first."""
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> Any:
        scores = self._scores(X)
        if self.candidates is not None:
            if unknown := [str(label) for label in self.candidates if label not in self.classes_]:
                raise FvpipeError(f"candidates has unknown classes: {listing(unknown)}.")
            scores[:, ~np.isin(self.classes_, list(self.candidates))] = -np.inf
        return self.classes_[scores.argmax(axis=1)]
