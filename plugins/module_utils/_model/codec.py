"""Dataclasses to JSON and back, guided by their annotations."""

from __future__ import annotations

import dataclasses
import functools
import typing
from typing import Any, TypeVar

T = TypeVar("T")

_hints = functools.cache(typing.get_type_hints)


def encode(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {field.name: encode(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, dict):
        return {key: encode(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [encode(item) for item in value]
    return value


def decode(shape: type[T], data: Any) -> T:
    """Fields that `data` lacks take their defaults, which is what lets a stored format gain fields."""
    return typing.cast(T, _decode(shape, data))


def _decode(shape: Any, data: Any) -> Any:
    origin, arguments = typing.get_origin(shape), typing.get_args(shape)
    if data is None:
        return None
    if origin is list:
        return [_decode(arguments[0], item) for item in data]
    if origin is dict:
        return {key: _decode(arguments[1], item) for key, item in data.items()}
    if type(None) in arguments:
        return _decode(arguments[0], data)
    if isinstance(shape, type) and dataclasses.is_dataclass(shape):
        return shape(**{name: _decode(hint, data[name]) for name, hint in _hints(shape).items() if name in data})
    return data
