"""What runs a network: ONNX Runtime on the CPU, and torch on a GPU or where there is no export.

An export is made once and kept in the user's cache folder. After that, torch is not even imported.
"""

import hashlib
import json
import os
import zipfile
from collections.abc import Sequence
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from PIL import Image

from fvpipe.arrays import Matrix, Picture, unit_rows
from fvpipe.encoders.weights import device
from fvpipe.errors import FvpipeError, import_extra, require_extra
from fvpipe.files.atomic import writing
from fvpipe.pretrained import Pretrained, user_cache
from fvpipe.threads import map_on_cores

VERSION = 1  # of exports
LEAST_COSINE = {"float32": 0.99999, "int8": 0.98}  # of an export with torch, on a test picture
_on_gpu = Lock()  # threads prepare their batches side by side, and take turns here


def has_8_bit_products() -> bool:
    """Whether the processor has instructions for them: AVX-512's VNNI, or Arm's dot product."""
    found = np.show_config(mode="dicts")["SIMD Extensions"]
    return bool({"AVX512_ICL", "ASIMDDP"} & {*found.get("baseline", ()), *found.get("found", ())})


def _stretched(image: Image.Image, shape: Sequence[int], resample: int) -> Picture:
    # A photograph over six times too large is first shrunk by averaging, which is much quicker.
    return np.asarray(image.resize((shape[1], shape[0]), resample, reducing_gap=3))


def _tower(model: Pretrained, resolution: int, pooler_only: bool) -> Any:
    require_extra("torch", "deep")
    from fvpipe.encoders.tower import Tower

    return Tower(model, resolution, pooler_only)


@dataclass
class InTorch:
    tower: Any
    crop: bool

    @property
    def size(self) -> int:
        return self.tower.size

    def prepare(self, image: Image.Image) -> Any:
        if self.crop:
            return self.tower.processed([image])[0].numpy()
        return _stretched(image, self.tower.shape, self.tower.resample)

    def run(self, prepared: list[Any]) -> Matrix:
        if len({each.shape for each in prepared}) > 1:  # some processors keep the aspect ratio
            return np.concatenate([self.run([each]) for each in prepared])
        batch = import_extra("torch", "deep").from_numpy(np.stack(prepared))
        forward = self.tower.pool if self.crop else self.tower
        with nullcontext() if device() == "cpu" else _on_gpu:
            return forward(batch.to(self.tower.black.device)).cpu().numpy()


@dataclass
class Exported:
    session: Any
    size: int
    shape: Sequence[int]
    resample: int

    def prepare(self, image: Image.Image) -> Picture:
        return _stretched(image, self.shape, self.resample)

    def run(self, prepared: list[Picture]) -> Matrix:
        """One image at a time, as 8-bit products take their range from the whole input."""
        rows = map_on_cores(lambda p: self.session.run(None, {"pixels": p[None]})[0], prepared)
        return np.concatenate(rows)


def _onnxruntime() -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or it reports each use to its maker
    return import_extra("onnxruntime", "deep")


def _session(graph: bytes) -> Any:
    runtime = _onnxruntime()
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    if not has_8_bit_products():  # x86's would overflow. With VNNI, this would halve the speed.
        options.add_session_config_entry("session.x64quantprecision", "1")
    return runtime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def _export(tower: Any, precision: str) -> tuple[bytes, dict[str, Any]]:
    """The graph, or nothing if it does not give torch's answer; and the facts of its input."""
    _onnxruntime()
    require_extra("onnx", "deep")
    from fvpipe.encoders.export import export

    facts = {"size": tower.size, "shape": tower.shape, "resample": tower.resample}
    blobs = np.random.default_rng(0).integers(256, size=(8, 8, 3), dtype=np.uint8)
    probe = [_stretched(Image.fromarray(blobs), tower.shape, Image.Resampling.BICUBIC)]
    expected = unit_rows(InTorch(tower, crop=False).run(probe))[0]
    graph = export(tower, precision)
    with suppress(Exception):  # ONNX Runtime's errors have no base of their own
        found = unit_rows(Exported(_session(graph), **facts).run(probe))[0]
        if found @ expected >= LEAST_COSINE[precision]:
            return graph, facts
    return b"", facts


def _read(path: Path) -> tuple[bytes, dict[str, Any]] | None:
    with suppress(Exception), zipfile.ZipFile(path) as kept:  # absent, or damaged in any way
        return kept.read("network.onnx"), json.loads(kept.read("facts.json"))
    return None


def _make(
    path: Path, model: Pretrained, resolution: int, precision: str
) -> tuple[bytes, dict[str, Any]]:
    """One worker exports while the others wait, as each would need gigabytes for it."""
    from filelock import FileLock

    with ExitStack() as stack:
        with suppress(OSError, NotImplementedError):  # a cache that cannot be written or locked
            stack.enter_context(FileLock(path.with_suffix(".lock")))
        if made_meanwhile := _read(path):
            return made_meanwhile
        graph, facts = _export(_tower(model, resolution, False), precision)
        with suppress(FvpipeError), writing(path) as new, zipfile.ZipFile(new, "w") as kept:
            kept.writestr("network.onnx", graph)
            kept.writestr("facts.json", json.dumps(facts))
    return graph, facts


def _kept_export(model: Pretrained, resolution: int, precision: str) -> Exported | None:
    identity = [VERSION, "" if model.is_folder else model.name, model.revision, resolution]
    key = hashlib.sha256(repr(identity).encode()).hexdigest()[:32]
    path = user_cache() / "networks" / f"{key}-{precision}.zip"  # a zip has checksums
    graph, facts = _read(path) or _make(path, model, resolution, precision)
    return Exported(_session(graph), **facts) if graph else None


@lru_cache(maxsize=4)
def load_runtime(
    model: Pretrained, crop: bool, resolution: int, precision: str, pooler_only: bool
) -> InTorch | Exported:
    """`model` is pinned."""
    exportable = not (crop or pooler_only) and (precision == "int8" or device() == "cpu")
    if exportable and (exported := _kept_export(model, resolution, precision)):
        return exported
    if precision == "int8":
        raise FvpipeError(
            f'The model "{model.name}" does not keep its vectors in int8. Use precision "float32".'
        )
    return InTorch(_tower(model, resolution, pooler_only).to(device()), crop)
