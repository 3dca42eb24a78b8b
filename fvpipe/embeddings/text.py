"""Descriptions of the classes, read by a pretrained sentence model (extra: deep)."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from fvpipe.arrays import Matrix
from fvpipe.embeddings.base import Context, Descriptions, Source
from fvpipe.encoders.text import mean_token_vectors, sentence_vectors
from fvpipe.errors import require_extra
from fvpipe.parts import with_state
from fvpipe.pretrained import Pretrained


@dataclass
class SentenceVectors(Source):
    reads = "texts"
    extends = side_information = centred = True
    memory = 1500 * 10**6
    model: Pretrained
    mean_tokens: bool = False  # as models of format 1 pooled, whatever the model's own way

    @classmethod
    def variants(cls, context: Context) -> dict[str, Self]:
        require_extra("sentence_transformers", "deep")
        return {"": cls(Pretrained(context.dataset.manifest.sentence_model).pinned())}

    def embed(self, descriptions: Descriptions) -> Matrix:
        read = mean_token_vectors if self.mean_tokens else sentence_vectors
        return read(descriptions.texts, self.model)

    def located(self, folders: Sequence[Path]) -> Self:
        return with_state(self, model=self.model.located(folders))
