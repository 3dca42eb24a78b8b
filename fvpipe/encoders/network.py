"""A pretrained image network as features (extra: deep)."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np
from PIL import Image

from fvpipe.arrays import Matrix, as_matrix, slices, unit_rows
from fvpipe.encoders.base import Encoder
from fvpipe.encoders.weights import device, one_at_a_time
from fvpipe.errors import FvpipeError, import_extra
from fvpipe.files.images import ImageLike, to_picture
from fvpipe.pretrained import Pretrained

PRECISIONS = ("float32",)
FORMAT_1_GUESS = 2048  # the size that format 1 wrote for every deep:MODEL


@lru_cache(maxsize=4)
def _tower(model: Pretrained, resolution: int, pooler_only: bool) -> Any:
    torch_device = device()
    from fvpipe.encoders.tower import Tower

    return Tower(model, resolution, pooler_only).to(torch_device)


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
        return 8

    @property
    def one_process(self) -> bool:
        return device() != "cpu"

    def pinned(self) -> Self:
        n_dims = self.n_dims if self.model.is_pinned else 0
        found = replace(self, model=self.model.pinned(), n_dims=n_dims)
        return replace(found, precision=self.precision or "float32", n_dims=found.size)

    def located(self, folders: Sequence[str | os.PathLike[str]]) -> Self:
        return replace(self, model=self.model.located(folders))

    def _loaded(self) -> Any:
        with one_at_a_time:  # threads share one copy
            return _tower(self.model.pinned(), self.resolution, self.pooler_only)

    def transform(self, images: Sequence[ImageLike]) -> Matrix:
        """The network's pooled output, of unit length."""
        tower, torch = self._loaded(), import_extra("torch", "deep")
        vectors = np.empty((len(images), tower.size), np.float32)
        for rows in slices(len(images), self.batch_size):
            pictures = [to_picture(image) for image in images[rows]]
            if self.crop:
                batch = tower.pool(tower.processed(pictures).to(device()))
            else:
                frames = [
                    Image.fromarray(p).resize(tower.shape[::-1], tower.resample) for p in pictures
                ]
                batch = tower(torch.from_numpy(np.array(frames)).to(device()))
            vectors[rows] = batch.cpu().numpy()
        return unit_rows(as_matrix(vectors))
