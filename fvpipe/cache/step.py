"""A step: one cached file, the inputs that name it, and how to make it."""

import dataclasses
import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from fvpipe.errors import FvpipeError
from fvpipe.files.records import NewerFormat, Record, open_record, read_record

# In pipeline order. Raise a stage's version when its output changes for the same inputs.
STAGE_VERSIONS = {
    "extract": 1, "fit": 1, "encode": 1, "gram-block": 1, "gram": 1, "embed": 1, "train": 1,
}  # fmt: skip


def _plain(value: Any) -> Any:
    if isinstance(value, Step):
        return value.key
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}


def digest(value: Any) -> str:
    """A hash of JSON-like data, settings and steps."""
    text = json.dumps(value, sort_keys=True, default=_plain)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Stored:
    """A step's file. Unlike the step, it is light enough to send to a worker."""

    path: Path
    stage: str

    def read(self, only: str | tuple[str, ...] = "") -> Record:
        return read_record(self.path, self.stage, only)

    def facts(self) -> dict[str, Any]:
        return self.read(()).facts

    def is_whole(self) -> bool:
        try:
            # HDF5 knows its own length, so opening finds a truncated file.
            with open_record(self.path, self.stage):
                return True
        except NewerFormat:
            raise
        except FvpipeError:
            return False


@dataclass(frozen=True, eq=False)
class Step:
    cache: Path
    stage: str
    label: str  # for people: what this step and its sibling shards make
    inputs: dict[str, Any]  # everything that the output depends on, and nothing else
    make: Callable[..., Any]  # returns a Record; runs in a worker
    needs: Sequence["Step"] = ()
    disk: int = 0  # bytes, estimated
    memory: int = 0  # of one worker
    shared_memory: int = 0  # mapped once for all workers
    units: int = 1  # of progress
    consumes_needs: bool = False  # they are deleted once this step is stored
    # Steps with the same `batch` are made by one call, make([part, ...]), which returns a list.
    batch: str | None = None
    part: Any = None

    @cached_property
    def key(self) -> str:
        return digest([self.stage, STAGE_VERSIONS[self.stage], self.inputs])

    @cached_property
    def file(self) -> Stored:
        return Stored(self.cache / self.stage / f"{self.key}.h5", self.stage)
