"""How strongly an image shows each attribute, and which of them favour a class."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fvpipe.arrays import Indices, Mask, Matrix, inverse_lengths, top_columns
from fvpipe.embeddings.base import Descriptions
from fvpipe.embeddings.fusion import Concatenation
from fvpipe.embeddings.transform import Transformed
from fvpipe.methods.base import Method

N_REASONS = 3


def _columns(embedding: Any) -> list[Any]:
    """The parts that lie side by side in the class embedding."""
    if type(embedding) is Concatenation:
        return [each for part in embedding.parts for each in _columns(part)]
    return [embedding]


@dataclass(frozen=True)
class AttributeReader:
    method: Method
    descriptions: Descriptions
    part: Transformed
    first_column: int
    described: Mask  # the others came as photographs alone, and have stand-in attributes

    @classmethod
    def of(cls, model: Any) -> "AttributeReader | None":
        """None unless the model puts images in a space that holds the attributes."""
        column, blank = 0, np.zeros((1, model.n_features_in_), np.float32)
        for part in _columns(model.embedding):
            if not isinstance(part, Transformed):
                break
            if part.source.reads == "attributes" and model.method.embed_images(blank) is not None:
                described = np.ones(len(model.classes), bool)
                described[model.facts.get("undescribed", [])] = False
                return cls(model.method, model.descriptions, part, column, described)
            column += part.n_dims_
        return None

    def scores(self, vectors: Matrix) -> Matrix:
        """(n_images, n_attributes)."""
        embedded: Any = self.method.embed_images(vectors)
        scores = embedded[:, self.first_column : self.first_column + self.part.n_dims_]
        return scores if self.part.projection_ is None else scores @ self.part.projection_.T

    def contrasts(self, among: Indices) -> Matrix:
        """How far each class stands above the others' mean, on the scale that the model reads."""
        assert self.descriptions.attributes is not None
        values = self.part.encoded(self.descriptions.attributes[among])
        if self.part.spec.l2:
            values = values * inverse_lengths(self.part.projected(values))
        return values - values.mean(axis=0)

    def reasons(self, vectors: Matrix, among: Indices, winners: Indices) -> list[list[str]]:
        """The attributes that add most to each winner's lead; "not x" where their absence does."""
        contrasts, names = self.contrasts(among)[winners], self.descriptions.attribute_names
        shares = self.scores(vectors) * contrasts * self.described[among[winners], None]
        return [
            [("" if contrast[i] > 0 else "not ") + names[i] for i in best if share[i] > 0]
            for share, contrast, best in zip(
                shares, contrasts, top_columns(shares, N_REASONS), strict=True
            )
        ]
