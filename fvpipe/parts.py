"""What encoders, class embeddings and methods share, in scikit-learn's manner.

A part is a dataclass. Its parameters are its constructor's, and what `fit` learns lies in fields
that end in `_`, so `dataclasses.replace` gives an unfitted copy. Parts do not derive from
scikit-learn's own classes, whose import would double the time of a short command.
"""

import re
from contextlib import suppress
from copy import copy
from dataclasses import field
from importlib import import_module
from typing import Any, ClassVar, TypeVar

T = TypeVar("T")


def fitted() -> Any:
    """Declares a field that `fit` sets."""
    return field(default=None, init=False, repr=False, compare=False)


def with_state(part: T, **state: Any) -> T:
    """A copy with some fields changed. Unlike `dataclasses.replace`, it stays fitted."""
    changed = copy(part)
    vars(changed).update(state)
    return changed


class Storable:
    """A dataclass that a file may hold. Its name and its fields' names are part of the format."""

    kinds: ClassVar[dict[str, type["Storable"]]] = {}

    def __init_subclass__(cls) -> None:
        if cls.__module__.startswith("fvpipe."):  # a file can never name a user's class
            Storable.kinds[cls.__name__] = cls

    @staticmethod
    def find(kind: str, module: str) -> Any:
        """Only the module that the file names is imported, to keep commands quick."""
        if kind not in Storable.kinds and re.fullmatch(r"fvpipe(\.[a-z]\w*)+", module):
            with suppress(ModuleNotFoundError):  # of a later release
                import_module(module)
        return Storable.kinds[kind]

    def portable(self) -> "Storable":
        """What is stored in its place: nothing that belongs to this process or this machine."""
        return self
