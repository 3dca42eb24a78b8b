"""DINOv2's patch tokens, which lie in the space of its class token: a heat map in one pass."""

from functools import lru_cache
from typing import Any

import numpy as np
from PIL import Image

from fvpipe.arrays import Matrix, unit_rows
from fvpipe.encoders.runtimes import InTorch
from fvpipe.encoders.tower import Tower
from fvpipe.encoders.weights import one_at_a_time
from fvpipe.pretrained import Pretrained


class _Tokens(Tower):
    def pool(self, values: Any) -> Any:
        return self.network(pixel_values=values).last_hidden_state.flatten(1)


_loaded = lru_cache(maxsize=2)(_Tokens)


def patch_tokens(model: Pretrained, resolution: int, image: Image.Image) -> Matrix:
    """(n_rows, n_columns, n_dims), each of unit length."""
    with one_at_a_time:
        tower = _loaded(model, resolution)
    runtime, config = InTorch(tower, crop=False), tower.network.config
    tokens = runtime.run([runtime.prepare(image)]).reshape(-1, config.hidden_size)
    grid = [side // config.patch_size for side in tower.shape]
    return unit_rows(tokens[-np.prod(grid) :]).reshape(*grid, -1)  # class and registers come first
