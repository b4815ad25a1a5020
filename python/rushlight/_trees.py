"""Nested containers, as a function's arguments and results are."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any


def is_dataclass(value: Any) -> bool:
    return dataclasses.is_dataclass(value) and not isinstance(value, type | Mapping)


def map_leaves(function: Callable[[Any], Any], value: Any) -> Any:
    """A copy with `function` applied to each leaf. Any mapping becomes a dict. Other containers keep their class."""
    if isinstance(value, Mapping):
        return {key: map_leaves(function, item) for key, item in value.items()}
    if is_dataclass(value):
        fields = {field.name: map_leaves(function, getattr(value, field.name)) for field in dataclasses.fields(value)}
        return dataclasses.replace(value, **fields)
    if not isinstance(value, list | tuple):
        return function(value)
    items = [map_leaves(function, item) for item in value]
    if hasattr(value, "_fields"):
        return value._make(items)  # type: ignore[union-attr]  # A subclass may have a `__new__` that checks them.
    return items if isinstance(value, list) else tuple(items)


def leaves(value: Any) -> list[Any]:
    found: list[Any] = []
    map_leaves(found.append, value)
    return found
