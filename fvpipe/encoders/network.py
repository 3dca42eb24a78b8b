"""A pretrained image network as features (extra: deep)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from threading import Lock
from typing import Any

import numpy as np
from PIL import Image

from fvpipe.arrays import Matrix, unit_rows
from fvpipe.encoders.base import Encoder
from fvpipe.files.images import ImageLike, to_picture
from fvpipe.pretrained import load_pretrained

_loading = Lock()  # threads share one copy of a network


@cache
def _load(name: str) -> tuple[Any, Any]:
    return load_pretrained(name, "AutoImageProcessor")


@dataclass
class Network(Encoder):
    name: str  # a hub name or a folder
    size: int = 2048  # only sizes the disk and memory estimates

    def transform(self, images: Sequence[ImageLike]) -> Matrix:
        """The network's pooled output after its own preprocessing, of unit length."""
        with _loading:
            prepare, network = _load(self.name)
        pictures = [Image.fromarray(to_picture(image)) for image in images]
        inputs = prepare(pictures, return_tensors="pt").to(network.device)
        pooled = network(**inputs).pooler_output.flatten(1)
        return unit_rows(pooled.cpu().numpy().astype(np.float32))
