"""Each digit's 7 x 5 bitmap (Larochelle et al. 2008)."""

from dataclasses import dataclass
from typing import Self

from fvpipe.arrays import Matrix
from fvpipe.datasets.rendering import digit_glyphs
from fvpipe.embeddings.base import Context, Descriptions, Source


@dataclass
class Glyphs(Source):
    centred = True
    blur: float = 0  # in pixels

    @classmethod
    def variants(cls, context: Context) -> dict[str, Self]:
        digit_glyphs(context.dataset.classes)  # refuses other classes before any work starts
        return {f"blur {blur}": cls(blur) for blur in (0, 0.5, 1)}

    def embed(self, descriptions: Descriptions) -> Matrix:
        from scipy.ndimage import gaussian_filter

        ink = digit_glyphs(descriptions.names)
        return gaussian_filter(ink, (0, self.blur, self.blur), mode="constant").reshape(
            len(ink), -1
        )
