"""Frozen settings from TOML tables. An unknown or mistyped setting is an error."""

import dataclasses
import tomllib
from collections.abc import Callable, Mapping
from functools import cache
from importlib.resources import files
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

from fvpipe.errors import FvpipeError, nearest_hint

T = TypeVar("T")
_KINDS = {str: "text in quotes", int: "a whole number", float: "a number", bool: "true or false"}


@cache
def shipped(name: str) -> dict[str, Any]:
    """A TOML file of the package's `manifests` folder."""
    return tomllib.loads((files("fvpipe.manifests") / f"{name}.toml").read_text("utf-8"))


def _settable(kind: Any) -> dict[str, Any]:
    types = get_type_hints(kind)
    return {each.name: types[each.name] for each in dataclasses.fields(kind) if each.init}


_field_types: Callable[[Any], dict[str, Any]] = cache(_settable)


def parameters(settings: Any) -> dict[str, Any]:
    """The inverse of `from_table`."""
    values = {name: getattr(settings, name) for name in _field_types(type(settings))}
    return {k: parameters(v) if dataclasses.is_dataclass(v) else v for k, v in values.items()}


def _convert(kind: Any, value: Any, place: str) -> Any:
    if get_origin(kind) is UnionType:  # only `X | None` is used
        return None if value is None else _convert(get_args(kind)[0], value, place)
    if get_origin(kind) is tuple:
        values = value if isinstance(value, list | tuple) else [value]
        return tuple(_convert(get_args(kind)[0], each, place) for each in values)
    if get_origin(kind) is dict or dataclasses.is_dataclass(kind):
        if not isinstance(value, Mapping):
            raise FvpipeError(f"{place} is {value!r}; it must be a table of settings.")
        if dataclasses.is_dataclass(kind):
            return from_table(kind, value, place)  # type: ignore[arg-type]
        return {k: _convert(get_args(kind)[1], v, f"{place}.{k}") for k, v in value.items()}
    if kind is Any or type(value) is kind:
        return value
    if kind is float and type(value) is int:
        return float(value)
    raise FvpipeError(f"{place} is {value!r}; it must be {_KINDS[kind]}.")


def from_table(kind: type[T], table: Mapping[str, Any], place: str) -> T:
    """Build the dataclass `kind`. `place` names the table in messages."""
    types = _field_types(kind)
    for key in table:
        if key not in types:
            hint = nearest_hint(key, types) or f" Known settings: {', '.join(types)}."
            raise FvpipeError(f'{place}: unknown setting "{key}".{hint}')
    values = {key: _convert(types[key], value, f"{place}: {key}") for key, value in table.items()}
    try:
        return kind(**values)
    except (FvpipeError, TypeError) as error:
        raise FvpipeError(f"{place}: {error}") from error
