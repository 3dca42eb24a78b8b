"""scikit-learn estimators around the model that the commands train."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from fvpipe.arrays import Indices, Matrix, as_matrix
from fvpipe.cache.resources import default_jobs, default_memory
from fvpipe.datasets.dataset import Labelling
from fvpipe.datasets.manifest import Manifest
from fvpipe.embeddings.attributes import Attributes
from fvpipe.embeddings.base import Descriptions, Source
from fvpipe.embeddings.codes import IdentityCodes, NoCodes
from fvpipe.encoders.recipes import encoder_from_table, find_encoder
from fvpipe.errors import FvpipeError, listing
from fvpipe.files.images import ImageLike
from fvpipe.model.blanks import Blanks, blank_sketches
from fvpipe.model.encoding import as_images, encode_blocks, map_images
from fvpipe.parts import with_state
from fvpipe.selection.calibration import calibrated
from fvpipe.selection.capacity import capacity
from fvpipe.selection.options import declare_run
from fvpipe.selection.run import Run
from fvpipe.selection.selection import Selection
from fvpipe.solvers.dual import GramRows
from fvpipe.solvers.primal import Rows
from fvpipe.threads import one_thread

SETTINGS = ("rate", "epochs", "penalty", "class_penalty", "mu", "rank", "shrinkage", "gamma")
TRANSFORMS = ("encoding", "sqrt", "centre", "whiten", "l2")


class ImageVectors(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Images (paths, Pillow images or arrays) to vectors, by any encoder.

    recipe: what --features takes, or a dict of the settings that a manifest's recipe takes.
    n_jobs: worker processes; None uses every core.
    """

    def __init__(self, recipe: str | dict[str, Any] = "deep", *, n_jobs: int | None = None) -> None:
        self.recipe, self.n_jobs = recipe, n_jobs

    def _map(self, function: Callable[[Any], Any], images: Sequence[Any]) -> list[Any]:
        return list(map_images(partial(map, function), images, None, self.n_jobs))

    def fit(self, X: Sequence[ImageLike], y: Any = None) -> Self:
        """Learn any vocabulary."""
        named, images = self.recipe, as_images(X)
        if not images:
            raise FvpipeError("Fitting needs at least one image.")
        encoder = (
            find_encoder(named) if isinstance(named, str) else encoder_from_table(named, "recipe")
        )
        self.encoder_ = encoder.pinned().fit(images, self._map)
        self._n_features_out = self.encoder_.size
        return self

    def transform(self, X: Sequence[ImageLike]) -> Matrix:
        check_is_fitted(self)
        images, start = as_images(X), 0
        vectors = np.empty((len(images), self.encoder_.size), np.float32)
        for block in encode_blocks(self.encoder_, images, None, self.n_jobs):
            vectors[start : (start := start + len(block))] = block
        return vectors


class FisherVectors(ImageVectors):
    """ImageVectors whose default is the paper's recipe. The others are "4k" and "fv-plus"."""

    def __init__(self, recipe: str | dict[str, Any] = "64k", *, n_jobs: int | None = None) -> None:
        super().__init__(recipe, n_jobs=n_jobs)


class LabelEmbeddingClassifier(ClassifierMixin, BaseEstimator):
    """ALE and its relatives, on any vectors.

    class_embeddings: {label: vector}, or a data frame with a row for each label. Labels that `fit`
        does not see are the unseen classes. None gives each class a code of its own.
    method: as in `fvpipe train --method`, for any method on one embedding.
    candidates: the labels that it chooses among; None means all.
    encoding, sqrt, centre, whiten, l2: transforms of the embedding; None keeps the method's own.
    rate, epochs, penalty, class_penalty, mu, rank, shrinkage, gamma: None is chosen on held-out
        training data: on held-out classes if there are unseen classes, otherwise on images.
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
        shrinkage: float | None = None,
        gamma: float | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.class_embeddings, self.method, self.candidates = class_embeddings, method, candidates
        self.encoding, self.sqrt, self.centre = encoding, sqrt, centre
        self.whiten, self.l2 = whiten, l2
        self.rate, self.epochs, self.mu, self.rank = rate, epochs, mu, rank
        self.penalty, self.class_penalty = penalty, class_penalty
        self.shrinkage, self.gamma, self.random_state = shrinkage, gamma, random_state

    def _describe(self, shown: Any) -> tuple[Any, Descriptions, Source]:
        """Every label in order, the classes' descriptions, and the source that reads them."""
        table: Any = self.class_embeddings
        if table is None or self.method == "ovr":
            codes = NoCodes() if self.method == "prototypes" else IdentityCodes()
            return shown, Descriptions(tuple(map(str, shown))), codes
        columns = tuple(map(str, getattr(table, "columns", ())))
        table = dict(zip(table.index, np.asarray(table), strict=True)) if columns else table
        names = labels = np.array(sorted(table))
        if (
            labels.dtype.kind == "U"
            and shown.dtype.kind == "i"
            and np.isin(shown, range(len(labels))).all()
        ):
            if shown[-1] == len(shown) - 1 < len(labels) - 1:  # perhaps numbered without the rest
                raise FvpipeError(
                    f"y numbers {len(shown)} classes and class_embeddings names {len(labels)}, so "
                    "they cannot be matched. Use the same labels in both."
                )
            labels = np.arange(len(labels))  # as cross_val_predict numbers them
        if missing := [str(label) for label in shown[~np.isin(shown, labels)]]:
            raise FvpipeError(f"class_embeddings has no vector for {listing(missing)}.")
        rows = [np.asarray(table[name], np.float32) for name in names.tolist()]
        if any(row.shape != (rows[0].size,) or not np.isfinite(row).all() for row in rows):
            raise FvpipeError("class_embeddings must hold finite vectors of one length.")
        columns = columns or tuple(f"attribute {number + 1}" for number in range(len(rows[0])))
        return labels, Descriptions(tuple(map(str, names)), as_matrix(rows), columns), Attributes()

    def _run(self, has_unseen: bool) -> Run:
        given, seed = self.get_params(), self.random_state
        run = declare_run(
            Manifest(),
            method=self.method,
            protocol="zero-shot" if has_unseen else "full",
            seed=int(
                seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31)
            ),
            grid={name: given[name] for name in SETTINGS if given[name] is not None},
            **{name: given[name] for name in TRANSFORMS},
        )
        if run.sources[1:] or "synthesis" in run.sources or run.warm_start or run.learner.uses_gram:
            raise FvpipeError(
                f'"{self.method}" needs more than one embedding and one weight matrix.'
            )
        return replace(run, sources=("class_embeddings",))

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float32, order="C")
        check_classification_targets(y)
        if len(shown := np.unique(y)) < 2:
            raise FvpipeError("Training needs two classes or more; y has one class.")
        self._labels, descriptions, source = self._describe(shown)
        y, seen = self._labels.searchsorted(y), np.isin(self._labels, shown)
        run = self._run(has_unseen=not seen.all())
        (split,) = run.protocol.splits(Labelling(y, ~seen, np.zeros(len(y), bool)))
        shape = len(seen), source.width(descriptions)
        uses_gram = capacity(run, X.shape, shape, default_memory() - X.nbytes).uses_gram
        rows = GramRows(X, X @ X.T) if uses_gram else Rows(X)
        selection = Selection(run, descriptions, {"class_embeddings": {"": source}}, seen)
        with one_thread(default_jobs()):
            choice = selection.choose(rows, y, split.validation if run.has_choices else ())
            rows.memo.clear()
            model = calibrated(selection.model(choice, split), rows, y, run.seed)
            self.model_ = model.fit(rows, y).detached()
        self.model_.facts = {
            "run": {"method": self.method, "features": "given", "chosen": str(choice)},
            "n_images": len(y),
        }
        self.settings_, self.validation_score_ = choice.settings, choice.score
        return self

    def _columns(self) -> Indices:
        check_is_fitted(self)
        wanted = self._labels if self.candidates is None else np.array(list(self.candidates))
        if unknown := [str(label) for label in wanted[~np.isin(wanted, self._labels)]]:
            raise FvpipeError(f"candidates has unknown classes: {listing(unknown)}.")
        return np.flatnonzero(np.isin(self._labels, wanted))

    @property
    def classes_(self) -> Any:
        """The labels that it chooses among: the candidates, or every described class."""
        columns = self._columns()
        return self._labels[columns]

    def _scores(self, X: Any) -> Matrix:
        columns = self._columns()
        return self.model_.decision_function(
            validate_data(self, X, dtype=np.float32, reset=False), columns
        )

    def decision_function(self, X: Any) -> Matrix:
        """A column for each of `classes_`; with two classes, the second's lead over the first."""
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def predict_proba(self, X: Any) -> Matrix:
        """A column for each of `classes_`, calibrated on held-out training data."""
        columns = self._columns()
        return self.model_.probabilities(
            validate_data(self, X, dtype=np.float32, reset=False), columns
        )

    def predict(self, X: Any) -> Any:
        best = self._scores(X).argmax(axis=1)
        return self.classes_[best]


def save_model(estimator: Any, path: str | os.PathLike[str]) -> None:
    """Write the file that `fvpipe predict` reads, from a fitted classifier, or from a pipeline of
    an ImageVectors and a classifier. The file ranks all classes, whatever the candidates."""
    estimator = getattr(estimator, "best_estimator_", estimator)
    *first, last = [step for _, step in getattr(estimator, "steps", [("", estimator)])]
    if (
        first[1:]
        or not isinstance(last, LabelEmbeddingClassifier)
        or not all(isinstance(s, ImageVectors) for s in first)
    ):
        raise FvpipeError(
            "A model file holds a LabelEmbeddingClassifier, after at most one ImageVectors."
        )
    check_is_fitted(last)
    model = last.model_
    if first:
        features = first[0].recipe if isinstance(first[0].recipe, str) else "its own recipe"
        encoder = first[0].encoder_
        blanks = Blanks.of(blank_sketches(encoder), None)
        facts = model.facts | {"run": model.facts["run"] | {"features": features}}
        model = with_state(model, encoder=encoder, facts=facts, blanks=blanks)
    model.save(path)
