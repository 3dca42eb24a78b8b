"""Latent semantic analysis: each description's tf-idf vector on the leading singular directions."""

from dataclasses import dataclass
from typing import Self

from fvpipe.arrays import Matrix, as_matrix
from fvpipe.embeddings.base import Context, Descriptions, Source
from fvpipe.errors import FvpipeError


@dataclass
class LatentSemantics(Source):
    reads = "texts"
    side_information = centred = True
    n_dims: int = 400

    @classmethod
    def variants(cls, context: Context) -> dict[str, Self]:
        n_classes = len(context.dataset.classes)
        sizes = context.dims or {min(n, n_classes) for n in (n_classes // 4 + 2, 100, 400)}
        return {f"{n} dims": cls(n) for n in sorted(sizes)}

    def embed(self, descriptions: Descriptions) -> Matrix:
        from sklearn.feature_extraction.text import TfidfVectorizer
        from sklearn.utils.extmath import randomized_svd

        try:
            weights = TfidfVectorizer(sublinear_tf=True).fit_transform(descriptions.texts)
        except ValueError as error:
            raise FvpipeError("The class descriptions hold no words.") from error
        rank = min(max(self.n_dims, 400), *weights.shape)
        left, singular, _ = randomized_svd(weights, rank, random_state=0)
        return as_matrix((left * singular)[:, : self.n_dims])
