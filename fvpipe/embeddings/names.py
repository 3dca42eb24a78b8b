"""Class names, read by the text tower of the network that encodes the images (extra: deep)."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from fvpipe.arrays import Matrix
from fvpipe.embeddings.base import Context, Descriptions, Source
from fvpipe.encoders.base import Encoder
from fvpipe.encoders.joined import Joined
from fvpipe.encoders.network import Network
from fvpipe.encoders.text import has_text_tower, name_vectors
from fvpipe.errors import MissingInput
from fvpipe.parts import with_state
from fvpipe.pretrained import Pretrained


@dataclass
class NameVectors(Source):
    """They lie in the images' own space, so they can be matched with no training image."""

    extends = centred = True
    memory = 3000 * 10**6
    model: Pretrained
    n_dims: int
    start: int = 0  # in joined features, where this network's dimensions begin

    @classmethod
    def of(cls, encoder: Encoder | None) -> Self:
        """For the first of the encoder's networks that reads text too."""
        parts = encoder.parts if isinstance(encoder, Joined) else [encoder]
        for position, part in enumerate(parts):
            if encoder and isinstance(part, Network) and has_text_tower(part.model):
                start = sum(each.size for each in parts[:position] if each)
                return cls(part.model.pinned(), encoder.size, start)
        raise MissingInput(
            "Names need features from a network that reads both images and text, such as "
            "--features deep:google/siglip2-base-patch16-224."
        )

    @classmethod
    def variants(cls, context: Context) -> dict[str, Self]:
        return {"": cls.of(context.features().recipe)}

    def embed(self, descriptions: Descriptions) -> Matrix:
        vectors = name_vectors(descriptions.names, self.model)
        return np.pad(vectors, ((0, 0), (self.start, self.n_dims - self.start - vectors.shape[1])))

    def located(self, folders: Sequence[Path]) -> Self:
        return with_state(self, model=self.model.located(folders))
