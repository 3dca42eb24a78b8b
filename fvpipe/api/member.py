"""One trained compatibility function of a model. A late fusion has two."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from fvpipe.arrays import Indices, Matrix, Vector, inverse_lengths
from fvpipe.embeddings.fusion import concatenate
from fvpipe.embeddings.transform import Transform
from fvpipe.learning.scorer import Scorer


@dataclass(frozen=True)
class Ingredient:
    """How one source of side information entered the embedding."""

    transform: Transform
    weight: float
    first_column: int
    n_columns: int


@dataclass(frozen=True)
class Member:
    weights: Matrix  # W': (n_outputs, n_dims)
    scorer: Scorer
    ingredients: dict[str, Ingredient]  # by source; empty if the embedding cannot be rebuilt

    def with_classes(self, raw: Mapping[str, Matrix]) -> "Member":
        ordered = sorted(self.ingredients.items(), key=lambda item: item[1].first_column)
        parts = [each.weight * each.transform(raw[source]) for source, each in ordered]
        added = concatenate(parts) if len(parts) > 1 else parts[0]
        embedding = np.vstack([self.scorer.embedding, added], dtype=np.float32)
        return replace(self, scorer=replace(self.scorer, embedding=embedding))

    def attribute_scores(self, projections: Matrix) -> Matrix:
        """How strongly each image shows each attribute: (n_images, n_attributes)."""
        used = self.ingredients["attributes"]
        columns = slice(used.first_column, used.first_column + used.n_columns)
        scores = self.scorer.embed_images(projections)[:, columns]
        return scores if used.transform.projection is None else scores @ used.transform.projection.T

    def attribute_contrasts(self, attributes: Matrix, among: Indices) -> Matrix:
        """How far each class stands above the others' mean, on the scale the model reads."""
        transform = self.ingredients["attributes"].transform
        values = replace(transform, projection=None, l2=False)(attributes[among])
        if transform.l2:
            values = values * inverse_lengths(replace(transform, l2=False)(attributes[among]))
        return values - values.mean(axis=0)


def strongest_reasons(scores: Vector, contrast: Vector, names: tuple[str, ...]) -> list[str]:
    """The attributes that add most to a class's lead; "not x" where it is their absence."""
    shares = scores * contrast
    best = [index for index in np.argsort(-shares)[:3] if shares[index] > 0]
    return [names[index] if contrast[index] > 0 else f"not {names[index]}" for index in best]
