"""A trained model: one portable file that goes from images to ranked classes."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fvpipe.api.encoding import encode_one, map_images
from fvpipe.api.member import Member, strongest_reasons
from fvpipe.api.new_classes import read_new_classes
from fvpipe.arrays import Indices, Mask, Matrix, as_matrix, slices
from fvpipe.encoders.base import Encoder
from fvpipe.encoders.fisher.encoder import FisherEncoder, Vocabulary
from fvpipe.encoders.network import Network
from fvpipe.encoders.recipes import encoder_from_table
from fvpipe.errors import FvpipeError, listing, look_up
from fvpipe.files.images import ImageLike
from fvpipe.files.records import Record, from_arrays, read_record, to_arrays, write_record
from fvpipe.stages.images import unreadable_images

Projections = list[Matrix]  # x'W of some images, for each member
SCORES_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Prediction:
    classes: list[str]  # best first
    scores: list[float]
    attributes: list[str]  # those that most favoured the winner


@dataclass(frozen=True)
class Model:
    classes: tuple[str, ...]
    seen: Mask  # the classes that had training images
    scored: Mask  # the classes that training ranked, and those added since
    members: dict[str, Member]
    vocabularies: dict[str, Vocabulary]
    attribute_names: tuple[str, ...] = ()
    attributes: Matrix | None = None
    facts: dict[str, Any] = field(default_factory=dict)  # the recipe and the training run
    pretrained: tuple[Path, ...] = ()  # folders that the user allows it to load

    def save(self, path: str | os.PathLike[str]) -> None:
        arrays = to_arrays(replace(self, facts={}, pretrained=()))
        del arrays["pretrained"]
        write_record(Path(path), "model", Record(self.facts, arrays))

    def _network(self, name: str) -> str:
        """A model file may name a hub model, but only its user may name a folder."""
        for folder in self.pretrained:
            if folder.resolve().name == Path(name).name:
                return str(folder)
        if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name) or Path(name).exists():
            raise FvpipeError(
                f'The model needs the pretrained folder "{Path(name).name}". '
                "Give it with --pretrained."
            )
        return name

    @property
    def encoder(self) -> Encoder:
        if self.facts["recipe"] is None:
            raise FvpipeError(
                "This model was trained on given vectors: give it a .npy or .h5 file."
            )
        recipe = encoder_from_table(self.facts["recipe"], "the model's recipe")
        if isinstance(recipe, FisherEncoder):
            return recipe.with_vocabularies(self.vocabularies)
        if isinstance(recipe, Network) and "crop" not in self.facts["recipe"]:
            recipe = Network.of_format_1(recipe.model.name, recipe.n_dims)
        return recipe.located(self.pretrained)

    def with_classes(self, table: str | os.PathLike[str]) -> "Model":
        """A model that also knows the table's classes. Nothing is retrained."""
        sources = {name for member in self.members.values() for name in member.ingredients}
        rebuilt = all(member.ingredients for member in self.members.values())
        if not rebuilt or sources - {"attributes", "text"}:
            raise FvpipeError(
                f"New classes need a model embedded by attributes or text alone. This one chose: "
                f"{self.facts['run']['chosen']}. Train with --embedding attributes, or describe "
                "the new classes in the manifest's own files."
            )
        names, raw = read_new_classes(
            Path(table),
            self.classes,
            self.attribute_names if "attributes" in sources else (),
            self._network(self.facts["sentence_model"]) if "text" in sources else "",
        )
        return replace(
            self,
            classes=self.classes + names,
            seen=np.append(self.seen, [False] * len(names)),
            scored=np.append(self.scored, [True] * len(names)),
            members={key: member.with_classes(raw) for key, member in self.members.items()},
            attributes=np.vstack([self.attributes, raw["attributes"]])
            if self.attributes is not None and "attributes" in raw
            else None,
        )

    def candidates(self, among: str = "trained") -> Indices:
        choices = {
            "trained": self.scored, "all": self.seen | ~self.seen,
            "seen": self.seen, "unseen": ~self.seen,
        }  # fmt: skip
        if not look_up(choices, among, "group of classes").any():
            raise FvpipeError(f"The model has no {among} classes.")
        return np.flatnonzero(choices[among])

    def project(self, vectors: Matrix) -> Projections:
        n_dims = self.members["0"].weights.shape[1]
        if vectors.ndim != 2 or vectors.shape[1] != n_dims or not np.isfinite(vectors).all():
            raise FvpipeError(f"The model takes finite vectors of {n_dims}, not {vectors.shape}.")
        return [vectors @ member.weights.T for member in self.members.values()]

    def project_images(
        self,
        images: Sequence[ImageLike],
        jobs: int | None = None,
        advance: Callable[[int], object] = int,
    ) -> tuple[Projections, dict[int, FvpipeError]]:
        """Only projections are kept, so memory is small. An unreadable image gets zeros."""
        n_dims = self.members["0"].weights.shape[1]
        errors: dict[int, FvpipeError] = {}
        projections = [
            np.empty((len(images), len(m.weights)), np.float32) for m in self.members.values()
        ]
        for start, results in map_images(partial(encode_one, self.encoder), images, jobs):
            failed = {start + i: r for i, r in enumerate(results) if isinstance(r, FvpipeError)}
            errors |= failed
            vectors = [np.zeros(n_dims) if isinstance(r, FvpipeError) else r for r in results]
            for whole, part in zip(projections, self.project(as_matrix(vectors)), strict=True):
                whole[start : start + len(part)] = part
            advance(len(results))
        return projections, dict(sorted(errors.items()))

    def class_scores(self, projections: Projections, classes: Indices) -> Iterator[Matrix]:
        """For some images at a time, as images x classes can outgrow memory."""
        members = [(m.scorer, m.scorer.embedding[classes]) for m in self.members.values()]
        offsets = np.float32(self.facts["seen_offset"]) * self.seen[classes]
        for rows in slices(len(projections[0]), SCORES_AT_ONCE // len(classes) + 1):
            pairs = zip(members, projections, strict=True)
            scores = [scorer.scores(each[rows], embedding) for (scorer, embedding), each in pairs]
            yield np.mean(scores, axis=0) - offsets

    def attribute_member(self, projections: Projections) -> tuple[Member, Matrix] | None:
        """The member that reads attributes, and its attribute scores of the images."""
        for member, each in zip(self.members.values(), projections, strict=True):
            if "attributes" in member.ingredients:
                return member, member.attribute_scores(each)
        return None

    def rank(
        self, projections: Projections, top: int = 5, among: str = "trained"
    ) -> list[Prediction]:
        classes, winners, ranked = self.candidates(among), [], []
        for scores in self.class_scores(projections, classes):
            for row, best in zip(scores, np.argsort(-scores, kind="stable")[:, :top], strict=True):
                winners.append(best[0])
                ranked.append(([self.classes[c] for c in classes[best]], row[best].tolist()))
        reasons: list[list[str]] = [[] for _ in ranked]
        if (found := self.attribute_member(projections)) and self.attributes is not None:
            contrasts = found[0].attribute_contrasts(self.attributes, classes)
            pairs = zip(found[1], contrasts[winners], strict=True)
            reasons = [strongest_reasons(*pair, self.attribute_names) for pair in pairs]
        return [Prediction(*each, because) for each, because in zip(ranked, reasons, strict=True)]

    def predict(
        self,
        images: Sequence[ImageLike],
        *,
        top: int = 5,
        among: str = "trained",
        n_jobs: int | None = None,
    ) -> list[Prediction]:
        """Rank classes for a list of paths, Pillow images or arrays."""
        if isinstance(images, str | os.PathLike):
            raise FvpipeError(f"predict takes a list of images: [{listing([str(images)])}].")
        projections, errors = self.project_images(images, n_jobs)
        if errors:
            raise unreadable_images(list(errors.values()), "")
        return self.rank(projections, top, among)

    def predict_vectors(
        self, vectors: Any, *, top: int = 5, among: str = "trained"
    ) -> list[Prediction]:
        """Rank classes for (n_images, n_dims) features."""
        return self.rank(self.project(as_matrix(vectors)), top, among)


def load_model(
    path: str | os.PathLike[str], *, pretrained: Sequence[str | os.PathLike[str]] = ()
) -> Model:
    """Read what `fvpipe train --out` wrote. `pretrained` are folders of networks that it needs."""
    record = read_record(Path(path), "model")
    try:
        model = from_arrays(Model, record.arrays)
        model = replace(model, facts=record.facts, pretrained=tuple(map(Path, pretrained)))
        # Scoring one vector checks that the arrays fit one another.
        blank = [np.zeros((1, len(m.weights)), np.float32) for m in model.members.values()]
        model.rank(blank, among="all")
    except (KeyError, TypeError, ValueError, IndexError) as error:
        raise FvpipeError(f"{path} is a damaged model file ({error!r}).") from error
    return model
