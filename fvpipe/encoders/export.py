"""From a torch tower to an ONNX graph, in float32 or with 8-bit matrix products."""

import io
import logging
import tempfile
import warnings
from pathlib import Path
from typing import Any

import torch

from fvpipe.encoders.tower import Tower
from fvpipe.errors import import_extra

MOST_WEIGHTS = 450_000_000  # an ONNX file holds 2 GB


class _TokenByToken(torch.nn.Module):
    """The same linear layer, on tokens that are each scaled to a like range.

    ONNX Runtime rounds all tokens to one set of 256 levels. A few large ones after a block's
    activation would leave the others too few; this removes 40% of the squared error.
    """

    def __init__(self, layer: Any) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, tokens: Any) -> Any:
        scales = tokens.abs().amax(-1, keepdim=True).clamp(min=1)
        products = (tokens * (1 / scales)) @ self.layer.weight.T * scales
        return products if self.layer.bias is None else products + self.layer.bias


def _quantised(graph: bytes) -> bytes:
    root, silence = logging.getLogger(), logging.NullHandler()
    root.addHandler(silence)  # or the quantiser's advice would set up the caller's logging
    try:
        with tempfile.TemporaryDirectory() as folder:
            source, target = Path(folder, "float32.onnx"), Path(folder, "int8.onnx")
            source.write_bytes(graph)
            import_extra("onnxruntime.quantization", "deep").quantize_dynamic(
                source, target, per_channel=True, op_types_to_quantize=["MatMul"]
            )
            return target.read_bytes()
    finally:
        root.removeHandler(silence)


def export(tower: Tower, precision: str) -> bytes:
    """For one image at a time. Empty if the tower cannot be exported. It may change the tower."""
    if sum(weight.numel() for weight in tower.parameters()) > MOST_WEIGHTS:
        return b""
    if precision == "int8":
        for name, layer in list(tower.named_modules()):
            if isinstance(layer, torch.nn.Linear) and layer.in_features > layer.out_features:
                tower.set_submodule(name, _TokenByToken(layer))
    graph, blank = io.BytesIO(), torch.zeros(1, *tower.shape, 3, dtype=torch.uint8)
    with warnings.catch_warnings(action="ignore"):
        try:
            torch.onnx.export(
                tower.eval(), (blank,), graph, input_names=["pixels"], opset_version=20,
                dynamo=False,
            )  # fmt: skip
        except Exception:  # the exporter knows only some of torch's operations
            return b""
        return _quantised(graph.getvalue()) if precision == "int8" else graph.getvalue()
