"""Hashing what a function receives."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import field, fields, is_dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np


def unkeyed(**options: Any) -> Any:
    """Declares a dataclass's field that cannot change a result: it is passed, but not hashed."""
    return field(metadata={"keyed": False}, **options)


def _name(definition: Any) -> str:
    if "<" in definition.__qualname__:  # a lambda or a closure may hold anything
        raise TypeError(f"{definition!r} cannot be keyed: define it at the top of a module.")
    return f"{definition.__module__}.{definition.__qualname__}"


def _plain(value: Any) -> Any:
    """What JSON holds in place of a value that it cannot."""
    if isinstance(getattr(type(value), "fingerprint", None), cached_property | property):
        return {"fingerprint": value.fingerprint}
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray):
        if value.dtype.hasobject:
            return value.tolist()
        content = hashlib.sha256(np.ascontiguousarray(value).view(np.uint8).data).hexdigest()
        return {"array": [value.dtype.str, value.shape, content]}
    if isinstance(value, partial):
        return {"partial": [value.func, value.args, value.keywords]}
    if hasattr(value, "__qualname__") and not hasattr(value, "__self__"):
        return {"definition": _name(value)}
    if is_dataclass(value):
        keyed = [each.name for each in fields(value) if each.metadata.get("keyed", True)]
        return {type(value).__name__: {name: getattr(value, name) for name in keyed}}
    if isinstance(value, set | frozenset | range):
        return sorted(value)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"{value!r} cannot be keyed. A file is passed as `workspace.file(path)`.")


def digest(value: Any) -> str:
    """Of plain data, arrays, dataclasses and functions. A `fingerprint` property speaks for all
    of its object. A dict's order counts, as a function can see it."""
    return hashlib.sha256(json.dumps(value, default=_plain).encode()).hexdigest()[:32]
