"""Dataclasses to JSON and back, guided by their annotations. Fields that a later version added are kept."""

from __future__ import annotations

import dataclasses
import functools
import json
import typing
from typing import Any, TypeVar

T = TypeVar("T")

_SCALARS = frozenset((str, int, float, bool, type(None)))
_UNKNOWN = "_unknown_fields"
_hints = functools.cache(typing.get_type_hints)


def encode(value: Any) -> Any:
    if type(value) in _SCALARS:
        return value
    if isinstance(value, dict):
        return {key: encode(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [encode(item) for item in value]
    if dataclasses.is_dataclass(value):
        return encode(_fields(value))
    return value


def as_text(value: Any) -> str:
    """`encode` as compact JSON, several times faster. A wait does this to the record on every turn."""
    return json.dumps(value, default=_fields, sort_keys=True, separators=(",", ":"))


def learn(shape: Any) -> None:
    """Evaluate the annotations that decoding this shape will need."""
    has_fields = isinstance(shape, type) and dataclasses.is_dataclass(shape)
    for part in _hints(shape).values() if has_fields else typing.get_args(shape):
        learn(part)


def decode(shape: type[T], data: Any) -> T:
    """Fields that `data` lacks take their defaults, which is what lets a stored format gain fields."""
    return typing.cast(T, _decode(shape, data))


def carry_unknown(source: T, successor: T) -> T:
    """Give a new value the fields of its predecessor that this version does not know."""
    if _UNKNOWN in vars(source):
        vars(successor)[_UNKNOWN] = vars(source)[_UNKNOWN]
    return successor


def _fields(value: Any) -> dict[str, Any]:
    fields = dict(vars(value))
    return {**fields.pop(_UNKNOWN), **fields} if _UNKNOWN in fields else fields


def _decode(shape: Any, data: Any) -> Any:
    if data is None or shape in _SCALARS or shape is Any:
        return data
    origin, arguments = typing.get_origin(shape), typing.get_args(shape)
    if origin is list:
        return [_decode(arguments[0], item) for item in data]
    if origin is dict:
        return {key: _decode(arguments[1], item) for key, item in data.items()}
    if type(None) in arguments:
        return _decode(arguments[0], data)
    if isinstance(shape, type) and dataclasses.is_dataclass(shape):
        known = {field.name: _hints(shape)[field.name] for field in dataclasses.fields(shape)}
        value = shape(**{name: _decode(hint, data[name]) for name, hint in known.items() if name in data})
        if unknown := data.keys() - known.keys():
            vars(value)[_UNKNOWN] = {name: data[name] for name in unknown}
        return value
    return data
