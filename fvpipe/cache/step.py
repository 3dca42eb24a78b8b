"""A step: one call, whose result is stored under a key that is derived from its arguments."""

import copy
import sys
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from types import ModuleType
from typing import Any

from fvpipe.cache.contents import File
from fvpipe.cache.keys import digest, unkeyed
from fvpipe.files.records import Record, read_record

__all__ = ["File", "Later", "Step", "Stored", "bind", "digest", "file_of", "maker_of", "unkeyed"]


@dataclass(frozen=True)
class Stored:
    """A step's file. Unlike the step, it is light enough to send to a worker."""

    path: Path
    stage: str

    def read(self, only: str | tuple[str, ...] = "") -> Record:
        return read_record(self.path, self.stage, only, check=False)  # the plan has checked it

    def facts(self) -> dict[str, Any]:
        return self.read(()).facts


class Later:
    """An unkeyed value that is costly to find, and wanted only if a step has to run."""

    def __init__(self, find: Callable[[], Any]) -> None:
        self.get = cache(find)


def maker_of(module: ModuleType) -> str:
    return f"{module.__name__} {getattr(module, 'VERSION', 1)}"


def bind(function: Callable[..., Any], /, **arguments: Any) -> partial[Any]:
    """`partial`, for a type checker that cannot know that a Step arrives as its file."""
    return partial(function, **arguments)


def _for_worker(value: Any, found: list[Any]) -> Any:
    """`value` with each Step replaced by its file. Steps and Files are added to `found`."""
    if isinstance(value, str | int | float | Stored):
        return value
    if isinstance(value, Later):
        found.append(value)
        return _for_worker(value.get(), found)
    if isinstance(value, Step | File):
        found.append(value)
        return value.file if isinstance(value, Step) else value
    if isinstance(value, partial):
        args, keywords = _for_worker([value.args, value.keywords], found)
        return partial(value.func, *args, **keywords)
    if isinstance(value, list | tuple | dict):
        items = dict(value if isinstance(value, dict) else enumerate(value))
    elif is_dataclass(value) and not isinstance(value, type):
        items = {each.name: getattr(value, each.name) for each in fields(value)}
    else:
        return value
    before = len(found)
    items = {name: _for_worker(item, found) for name, item in items.items()}
    if len(found) == before:
        return value
    if isinstance(value, list | tuple):
        return getattr(value, "_make", type(value))(items.values())
    value = copy.copy(value)
    (value if isinstance(value, dict) else vars(value)).update(items)
    return value


@dataclass(frozen=True, eq=False)
class Step:
    """`call` is partial(function, name=value, ...), and returns a Record.

    A Step among the arguments, at any depth, is made first, and arrives as its Stored file. Raise
    `VERSION` in the function's module when the same arguments come to give another result.
    """

    cache: Path
    stage: str
    label: str  # for people: what this step and its sibling shards make
    call: partial[Any]
    disk: int = 0  # bytes, estimated
    memory: int = 0  # of one worker
    shared_memory: int = 0  # mapped once for all workers
    units: int = 1  # of progress
    one_process: bool = False  # it needs a device that processes should not share
    consumes_needs: bool = False  # they are deleted once this step is stored
    # Steps of one batch are made by one call, whose arguments and result are lists.
    batch: str | None = None

    @property
    def maker(self) -> str:
        return maker_of(sys.modules[self.call.func.__module__])

    @cached_property
    def fingerprint(self) -> str:
        arguments = [self.call.args, sorted(self.call.keywords.items())]
        return digest([self.stage, self.maker, self.call.func, arguments])

    @property
    def key(self) -> str:
        return self.fingerprint

    @cached_property
    def file(self) -> Stored:
        return Stored(self.cache / self.stage / f"{self.key}.h5", self.stage)

    def for_worker(self) -> tuple[partial[Any], list[File]]:
        """The call as it runs, and the files that must not change meanwhile."""
        found: list[Any] = []
        return _for_worker(self.call, found), [each for each in found if isinstance(each, File)]

    @cached_property
    def needs(self) -> list["Step"]:
        found: list[Any] = []
        _for_worker(self.call, found)
        return list(dict.fromkeys(each for each in found if isinstance(each, Step)))


def file_of(need: Step | Stored) -> Stored:
    """For an argument that is read both inside a step and outside."""
    return need.file if isinstance(need, Step) else need
