"""A class as the vector of its rendered name, so that it lies in the images' own space."""

import string
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fvpipe.arrays import Matrix, unit_rows
from fvpipe.datasets.names import name_key
from fvpipe.datasets.rendering import render_glyph, render_name
from fvpipe.embeddings.base import Context, Descriptions, Source
from fvpipe.errors import MissingInput

STYLES = {"fonts": render_name, "7 x 5 glyph": render_glyph}


@dataclass
class Synthesis(Source):
    encoder: Any  # as the cache stores it
    n_dims: int
    style: str = "fonts"

    @classmethod
    def variants(cls, context: Context) -> dict[str, Self]:
        features = context.features()
        if features.encoder is None:
            raise MissingInput("Synthesis encodes rendered classes, which given vectors cannot do.")
        styles = STYLES if set(context.dataset.classes) <= set(string.digits) else ["fonts"]
        return {style: cls(features.encoder, features.size, style) for style in styles}

    def embed(self, descriptions: Descriptions) -> Matrix:
        encoder, draw = self.encoder.load(), STYLES[self.style]
        means = [encoder.transform(draw(name_key(name))).mean(0) for name in descriptions.names]
        return unit_rows(np.stack(means))
