"""The script that one would write without fvpipe: python plain_transformers.py MODEL IMAGE..."""

import sys
from typing import Any

import numpy as np
from PIL import Image

BATCH = 16


def load(name: str) -> tuple[Any, Any]:
    from transformers import AutoImageProcessor, AutoModel

    network = AutoModel.from_pretrained(name, use_safetensors=True, dtype="float32")
    return AutoImageProcessor.from_pretrained(name), network


def vectors(processor: Any, network: Any, files: list[str]) -> Any:
    """Of the whole frame, as fvpipe sees it, at the size of the processor's own crop."""
    import torch

    size, rows = dict(getattr(processor, "crop_size", None) or processor.size), []
    for start in range(0, len(files), BATCH):
        images = [Image.open(file).convert("RGB") for file in files[start : start + BATCH]]
        inputs = processor(images, size=size, do_center_crop=False, return_tensors="pt")
        with torch.inference_mode():
            rows.append(network(**inputs).pooler_output.flatten(1).numpy())
    return np.concatenate(rows)


if __name__ == "__main__":
    print(vectors(*load(sys.argv[1]), sys.argv[2:]))
