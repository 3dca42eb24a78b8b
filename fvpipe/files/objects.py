"""Parts as JSON and plain arrays, and back. Only fvpipe's own kinds can be named: no pickle."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from fvpipe.parts import Storable


def flatten(
    value: Any, arrays: dict[str, Any], place: str = "", rename: Callable[[str], str] = str
) -> Any:
    """The JSON form of `value`. Its arrays go into `arrays`, named by where they lie."""
    if isinstance(value, np.ndarray):
        arrays[rename(place)] = value
        return {"array": rename(place)}
    if isinstance(value, np.generic):
        return value.item()

    def inner(items: Any) -> dict[str, Any]:
        return {k: flatten(v, arrays, f"{place}/{k}".lstrip("/"), rename) for k, v in items}

    if isinstance(value, Storable):
        part: Any = value.portable()
        state = inner((each.name, getattr(part, each.name)) for each in fields(part))
        return {"kind": type(part).__name__, "module": type(part).__module__, "fields": state}
    if isinstance(value, Mapping):
        return {"table": inner(value.items())}
    return list(inner(enumerate(value)).values()) if isinstance(value, list | tuple) else value


def restore(tree: Any, arrays: Mapping[str, Any]) -> Any:
    """The inverse of `flatten`. Lists come back as tuples; a missing field takes its default."""
    if isinstance(tree, list):
        return tuple(restore(each, arrays) for each in tree)
    if not isinstance(tree, dict):
        return tree
    if "array" in tree:
        return arrays[tree["array"]]
    if "table" in tree:
        return {name: restore(each, arrays) for name, each in tree["table"].items()}
    kind = Storable.find(tree["kind"], tree["module"])
    state = restore({"table": tree["fields"]}, arrays)
    learned = {f.name: state.pop(f.name) for f in fields(kind) if not f.init and f.name in state}
    part = kind(**state)
    vars(part).update(learned)
    return part
