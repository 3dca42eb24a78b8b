"""A model goes from images to ranked classes. The commands and Python share this one."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from fvpipe import __version__
from fvpipe.arrays import Indices, Mask, Matrix, Vector, as_matrix, slices, top_columns
from fvpipe.embeddings.base import ClassEmbedding, Descriptions
from fvpipe.embeddings.fusion import Concatenation
from fvpipe.encoders.base import Encoder
from fvpipe.errors import FvpipeError, look_up
from fvpipe.files.images import is_path
from fvpipe.files.objects import flatten, restore
from fvpipe.files.records import Record, write_record
from fvpipe.methods.base import ALL, Classes, Method
from fvpipe.methods.late_fusion import LateFusion
from fvpipe.model import growth
from fvpipe.model.blanks import Blanks
from fvpipe.model.confidence import Confidence
from fvpipe.model.encoding import encode_blocks, with_folders_expanded
from fvpipe.model.examples import Examples, nearness
from fvpipe.model.layout import array_name
from fvpipe.model.prediction import NONE_OF_THESE, Prediction, judged, rank
from fvpipe.model.reasons import AttributeReader
from fvpipe.parts import Storable, fitted, with_state
from fvpipe.solvers.labels import seen_classes

SCORES_AT_ONCE = 2_000_000
Scored = tuple[Matrix, Matrix]  # some vectors, and their scores for the candidate classes
UNCALIBRATED = (
    "This model was not calibrated on held-out images, which probabilities and declining need. "
    "Train it again, with two images or more of each class."
)


@dataclass(repr=False, eq=False)
class Model(Storable):
    encoder: Encoder | None  # None if it was trained on given vectors
    embedding: ClassEmbedding
    method: Method
    descriptions: Descriptions
    facts: dict[str, Any] = field(default_factory=dict)  # of its training
    pretrained: tuple[Path, ...] | None = None  # for one from a file: the folders that it may load
    examples: Examples | None = None  # the training photographs, where they are known
    confidence: Confidence | None = None  # None if no image could be held out, and in format 1
    blanks: Blanks | None = None
    seen_: Mask = fitted()  # the classes that had training images
    n_features_in_: int = fitted()

    def __repr__(self) -> str:
        run, n_seen = self.facts.get("run", {}), 0 if self.seen_ is None else self.seen_.sum()
        made = f"{run['method']} on {run['features']}, " if run else ""
        used = f", fitted on {self.facts['n_images']} images" if "n_images" in self.facts else ""
        return f"<Model: {made}{len(self.classes)} classes, {n_seen} with images{used}>"

    @property
    def classes(self) -> tuple[str, ...]:
        return self.descriptions.names

    @property
    def class_embeddings(self) -> Matrix:
        """Of a model in training. One from a file has them in its method."""
        return self.embedding.transform(self.descriptions)

    def fit(self, X: Any, y: Indices) -> Self:
        """Fit the method on vectors. The encoder and the class embedding are fitted already."""
        self.method.fit(X, y, self.class_embeddings)
        self.seen_ = np.isin(np.arange(len(self.classes)), seen_classes(y))
        self.n_features_in_ = X.shape[1]
        return self

    def to_record(self) -> Record:
        arrays = {"classes": self.classes, "attribute_names": self.descriptions.attribute_names}
        tree = flatten(with_state(self, facts={}, pretrained=None), arrays, rename=array_name)
        return Record(self.facts | {"fvpipe": __version__, "model": tree}, arrays)

    def detached(self) -> Self:
        """With plain arrays in place of anything that refers to the training vectors."""
        arrays: dict[str, Any] = {}
        return with_state(self, method=restore(flatten(self.method, arrays), arrays))

    def save(self, path: str | os.PathLike[str]) -> None:
        examples = self.examples and self.examples.seen_from(Path(path).resolve().parent)
        write_record(Path(path), "model", with_state(self, examples=examples).to_record())

    def usable_encoder(self) -> Encoder:
        if self.encoder is None:
            raise FvpipeError(
                "This model was trained on given vectors: give it a .npy or .h5 file."
            )
        return self.encoder if self.pretrained is None else self.encoder.located(self.pretrained)

    def with_descriptions(self, new: Descriptions) -> Self:
        """A model that also knows these classes. Nothing is retrained."""
        return growth.with_descriptions(self, new)

    def with_classes(self, table: str | os.PathLike[str]) -> Self:
        """A model that also knows the table's classes."""
        return growth.with_table(self, Path(table))

    def with_names(self, names: Sequence[str]) -> Self:
        """A model that also knows these classes, by their names alone."""
        return growth.with_names(self, [names] if isinstance(names, str) else names)

    def with_examples(
        self,
        folder: str | os.PathLike[str],
        *,
        n_jobs: int | None = None,
        skip_unreadable: bool = False,
    ) -> Self:
        """A model that has also learned from these class folders, of old classes or new ones."""
        return growth.with_examples(self, Path(folder), n_jobs, skip_unreadable)

    def candidates(self, among: str = "all") -> Indices:
        groups = {"all": self.seen_ | ~self.seen_, "seen": self.seen_, "unseen": ~self.seen_}
        if not look_up(groups, among, "group of classes").any():
            raise FvpipeError(f"The model has no {among} classes.")
        return np.flatnonzero(groups[among])

    def checked(self, vectors: Any) -> Matrix:
        vectors, n_dims = as_matrix(vectors), self.n_features_in_
        if vectors.ndim != 2 or vectors.shape[1] != n_dims or not np.isfinite(vectors).all():
            raise FvpipeError(f"The model takes finite vectors of {n_dims}, not {vectors.shape}.")
        return vectors

    def blocks(self, vectors: Any) -> list[Matrix]:
        """Some images at a time, as images x classes can outgrow memory."""
        vectors, size = self.checked(vectors), SCORES_AT_ONCE // len(self.classes) + 1
        return [vectors[rows] for rows in slices(len(vectors), size)]

    def scored(self, vectors: Any, classes: Indices) -> Iterator[Scored]:
        return ((b, self.method.decision_function(b, classes)) for b in self.blocks(vectors))

    def decision_function(self, vectors: Any, classes: Classes = ALL) -> Matrix:
        """(n_images, n_classes) for (n_images, n_dims) features."""
        return self.method.decision_function(self.checked(vectors), classes)

    def declining(self, rate: float) -> Self:
        """A model that declines this share of the photographs of its own classes."""
        if self.confidence is None or self.confidence.familiarity is None:
            if rate:
                raise FvpipeError(UNCALIBRATED)
            return self
        return with_state(self, confidence=replace(self.confidence, rate=rate))

    def probabilities(self, vectors: Any, classes: Classes = ALL) -> Matrix:
        """(n_images, n_classes) for (n_images, n_dims) features. Each row sums to 1."""
        if self.confidence is None:
            raise FvpipeError(UNCALIBRATED)
        rule = self.confidence.rule(self.seen_[classes])
        return rule.probabilities(self.decision_function(vectors, classes))

    def predict_vectors(
        self, vectors: Any, *, top: int = 5, among: str = "all"
    ) -> list[Prediction]:
        """Rank classes for (n_images, n_dims) features."""
        if top < 1:
            raise FvpipeError(f"top is at least 1, not {top}.")
        classes = self.candidates(among)
        return self.answers(self.scored(vectors, classes), classes, top)

    def answers(self, scored: Iterable[Scored], classes: Indices, top: int) -> list[Prediction]:
        names, reader, found = [self.classes[c] for c in classes], AttributeReader.of(self), []
        rule = self.confidence.rule(self.seen_[classes]) if self.confidence else None
        for vectors, scores in scored:
            best = top_columns(scores, top)
            reasons = reader.reasons(vectors, classes, best[:, 0]) if reader else None
            ranked = rank(scores, names, best, reasons)
            if rule:
                chances = np.take_along_axis(rule.probabilities(scores), best, 1)
                measures = self._familiarity(vectors, scores, classes[best[:, 0]])
                ranked = judged(ranked, chances, rule, measures)
            if self.blanks is not None and (not self.confidence or self.confidence.rate):
                for row in np.flatnonzero(self.blanks.among(vectors)):
                    ranked[row] = replace(ranked[row], answer=None, declined=NONE_OF_THESE)
            found += ranked
        return found

    def _familiarity(
        self, vectors: Matrix, scores: Matrix, winners: Indices
    ) -> tuple[Vector, Vector] | None:
        if not self.confidence or not (measure := self.confidence.familiarity):
            return None
        near = np.zeros(len(vectors))
        if self.examples:
            near = nearness(vectors, winners, self.examples.sketches, self.examples.labels)
        return measure(scores, near)

    def predict(
        self, images: Any, *, top: int = 5, among: str = "all", n_jobs: int | None = None
    ) -> list[Prediction]:
        """Rank classes for a file, a folder, or a list of these, of Pillow images or of arrays."""
        images = with_folders_expanded(images)
        blocks = encode_blocks(self.usable_encoder(), images, None, n_jobs)
        found = [each for b in blocks for each in self.predict_vectors(b, top=top, among=among)]
        paths = (os.fspath(image) if is_path(image) else None for image in images)
        return [replace(each, image=path) for each, path in zip(found, paths, strict=True)]

    def predict_proba(self, images: Any, *, n_jobs: int | None = None) -> Matrix:
        """A row for each image that `predict` would give, and a column for each of `classes`."""
        blocks = encode_blocks(self.usable_encoder(), with_folders_expanded(images), None, n_jobs)
        return np.vstack([np.empty((0, len(self.classes))), *map(self.probabilities, blocks)])


def late_fusion(models: Sequence[Model], widths: Sequence[int]) -> Model:
    """One model that averages the scores of several, whose class embeddings have these widths."""
    first, *others = models
    if not others:
        return first
    embedding = Concatenation(tuple(m.embedding for m in models), (1.0,) * len(models), l2=False)
    methods = tuple(model.method for model in models)
    method = LateFusion(methods=methods, widths=tuple(widths), novel=first.method.novel)
    return replace(first, embedding=embedding, method=method)
