"""A pretrained image network as features (extra: deep)."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fvpipe.arrays import Matrix, slices, unit_rows
from fvpipe.encoders.base import Encoder
from fvpipe.encoders.runtimes import Exported, InTorch, has_8_bit_products, load_runtime
from fvpipe.encoders.weights import device, one_at_a_time
from fvpipe.errors import FvpipeError
from fvpipe.files.images import ImageLike, to_image
from fvpipe.pretrained import Pretrained
from fvpipe.threads import map_on_cores

PRECISIONS = ("float32", "int8")
ACCURATE_IN_INT8 = ("facebook/dinov2-small",)  # as measured in docs/encoders.md
WINDOW = 0.3  # of each side of the image
FORMAT_1_GUESS = 2048  # the size that format 1 wrote for every deep:MODEL


def _declared_size(config: dict[str, Any]) -> int | None:
    """The size of the vector, for the families whose config.json gives it away."""
    match config.get("model_type"):
        case "dinov2" | "dinov2_with_registers" | "dinov3_vit" | "beit":
            return config.get("hidden_size")
        case "vit" | "deit":
            return config.get("pooler_output_size") or config.get("hidden_size")
        case "resnet" | "regnet" | "convnext" | "convnextv2":
            return config.get("hidden_sizes", [None])[-1]
        case "clip":
            return config.get("projection_dim")
        case "siglip":
            return config.get("vision_config", {}).get("hidden_size", 768)
    return None


@dataclass
class Network(Encoder):
    model: Pretrained
    crop: bool = False  # the network's own preprocessing, which usually cuts out the centre
    resolution: int = 0  # the side that the whole frame is stretched to; 0 is the network's own
    precision: str = ""  # one of PRECISIONS, or left to `pinned`
    pooler_only: bool = False  # as in format 1: a class token never stands in for a lost pooler
    n_dims: int = 0  # found by `pinned`

    def __post_init__(self) -> None:
        if self.precision not in ("", *PRECISIONS):
            raise FvpipeError(
                f'precision is "{self.precision}"; it must be {" or ".join(PRECISIONS)}.'
            )
        if self.crop and self.precision == "int8":
            raise FvpipeError('With crop, precision must be "float32".')
        if self.resolution and (self.crop or not 16 <= self.resolution <= 2048):
            raise FvpipeError(
                f"resolution is {self.resolution}; it must be from 16 to 2048, and without crop."
            )

    @classmethod
    def of_format_1(cls, name: str, size: int = FORMAT_1_GUESS) -> "Network":
        """The network as format 1 ran it."""
        n_dims = 0 if size == FORMAT_1_GUESS else size
        return cls(Pretrained(name), True, precision="float32", pooler_only=True, n_dims=n_dims)

    @property
    def size(self) -> int:
        return self.n_dims or _declared_size(self.model.config()) or self._loaded().size

    @property
    def batch_size(self) -> int:
        return 16

    @property
    def one_process(self) -> bool:
        return self._precision() != "int8" and device() != "cpu"

    def _precision(self) -> str:
        if self.precision:
            return self.precision
        suits = self.model.name in ACCURATE_IN_INT8 and not (self.crop or self.resolution)
        return "int8" if suits and has_8_bit_products() and device() == "cpu" else "float32"

    def pinned(self) -> Self:
        n_dims = self.n_dims if self.model.is_pinned else 0
        found = replace(self, model=self.model.pinned(), precision=self._precision(), n_dims=n_dims)
        return replace(found, n_dims=found.size)

    def located(self, folders: Sequence[str | os.PathLike[str]]) -> Self:
        return replace(self, model=self.model.located(folders))

    def _loaded(self) -> InTorch | Exported:
        with one_at_a_time:  # threads share one copy
            settings = (self.crop, self.resolution, self._precision(), self.pooler_only)
            return load_runtime(self.model.pinned(), *settings)

    def transform(self, images: Sequence[ImageLike]) -> Matrix:
        """The network's pooled output, of unit length."""
        runtime = self._loaded()
        vectors = np.empty((len(images), runtime.size), np.float32)
        for rows in slices(len(images), self.batch_size):
            prepared = map_on_cores(lambda image: runtime.prepare(to_image(image)), images[rows])
            vectors[rows] = runtime.run(prepared)
        return unit_rows(vectors)

    def patch_vectors(self, image: ImageLike, side: int = 7) -> Matrix:
        """(side, side, size): the vectors of overlapping windows, centred on a grid's cells.

        They lie in the space of `transform`, so `patch_vectors(image) @ direction` is a map of
        where the image supports that direction. It takes as long as side x side images do.
        """
        whole = to_image(image)
        centres = (np.arange(side) + 0.5) / side
        spans = np.clip(centres[:, None] + [-WINDOW / 2, WINDOW / 2], 0, 1)
        columns, rows = ([(int(a * n), math.ceil(b * n)) for a, b in spans] for n in whole.size)
        vectors = [
            self.transform([whole.crop((left, top, right, bottom)) for left, right in columns])
            for top, bottom in rows
        ]
        return np.stack(vectors)
