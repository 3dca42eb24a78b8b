"""The image tower of a pretrained model as a torch module: bytes of pixels in, one vector out."""

from typing import Any

import numpy as np
import torch
from PIL import Image

from fvpipe.encoders.weights import SAFELY, checked, load_network, quiet_transformers
from fvpipe.errors import FvpipeError
from fvpipe.pretrained import Pretrained

FIXED_POSITIONS = ("vit", "deit", "clip", "siglip")  # they take another size only when told to


class Tower(torch.nn.Module):
    """`shape` is the (height, width) that it takes, and `resample` its Pillow filter."""

    def __init__(self, model: Pretrained, resolution: int = 0, pooler_only: bool = False) -> None:
        super().__init__()
        self.network, missing = load_network(model)
        with quiet_transformers(model) as transformers:
            self.processor = transformers.AutoImageProcessor.from_pretrained(
                str(model.folder()), **SAFELY
            )
        resample = getattr(self.processor, "resample", None)  # timm's processor names none
        self.resample = int(Image.Resampling.BICUBIC if resample is None else resample)
        self.options: dict[str, Any] = {}
        self.use_pooler = True
        try:
            self._imitate_processor(resolution)
            noise = np.random.default_rng(0).integers(256, size=(1, *self.shape, 3), dtype=np.uint8)
            probe = torch.from_numpy(noise)
            first = self(probe)
            if not first.isfinite().all() and not pooler_only:  # a classifier's file has no pooler
                self.use_pooler = False
                first = self(probe)
        except (ValueError, TypeError, RuntimeError, AttributeError, KeyError) as error:
            raise FvpipeError(
                f'Cannot use the model "{model.name}": it does not turn an image into one vector. '
                f"({str(error).splitlines()[0]})"
            ) from error
        self.size = checked(first, model, missing).shape[1]
        if not torch.allclose(first, self(probe), atol=1e-3):
            raise FvpipeError(f'Cannot use the model "{model.name}": its output is random.')

    def processed(self, images: list[Image.Image]) -> Any:
        """By the model's own processor, which usually cuts out the centre."""
        return self.processor(images, return_tensors="pt")["pixel_values"]

    def _imitate_processor(self, resolution: int) -> None:
        """Plain colours reveal its size and its map of colours, however it is configured."""
        colours = ("black", "red", "lime", "blue")
        values = self.processed([Image.new("RGB", (64, 64), colour) for colour in colours])
        _, _, height, width = values.shape
        centres = values[:, :, height // 2, width // 2].float()
        self.register_buffer("black", centres[0])
        self.register_buffer("primaries", (centres[1:] - centres[0]) / 255)
        self.shape = (resolution, resolution) if resolution else (height, width)
        if self.shape != (height, width) and self.network.config.model_type in FIXED_POSITIONS:
            self.options = {"interpolate_pos_encoding": True}

    def forward(self, pixels: Any) -> Any:
        """pixels: (n_images, height, width, 3), of uint8."""
        return self.pool((pixels.float() @ self.primaries + self.black).permute(0, 3, 1, 2))

    def pool(self, values: Any) -> Any:
        """The model's own pooled output; failing that its class token, or its mean token."""
        if hasattr(self.network, "get_image_features"):
            return self.network.get_image_features(
                pixel_values=values, **self.options
            ).pooler_output
        output = self.network(pixel_values=values, **self.options)
        if self.use_pooler and output.get("pooler_output") is not None:
            return output.pooler_output.flatten(1)
        states = output.last_hidden_state
        if states.ndim == 4:
            return states.mean((2, 3))
        has_class_token = any("cls_token" in name for name, _ in self.network.named_parameters())
        return states[:, 0] if has_class_token else states.mean(1)
