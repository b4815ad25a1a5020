"""Nested containers, as a function's arguments and results are."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any


def is_dataclass(value: Any) -> bool:
    return dataclasses.is_dataclass(value) and not isinstance(value, type | Mapping)


def map_leaves(function: Callable[[Any], Any], value: Any, is_leaf: Callable[[Any], bool] | None = None) -> Any:
    """A copy with `function` applied to each leaf. Any mapping becomes a dict. Other containers keep their class."""
    if is_leaf is not None and is_leaf(value):
        return function(value)
    if isinstance(value, Mapping):
        return {key: map_leaves(function, item, is_leaf) for key, item in value.items()}
    if is_dataclass(value):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return dataclasses.replace(value, **map_leaves(function, fields, is_leaf))
    if not isinstance(value, list | tuple):
        return function(value)
    items = [map_leaves(function, item, is_leaf) for item in value]
    if hasattr(value, "_fields"):
        return value._make(items)  # type: ignore[union-attr]  # A subclass may have a `__new__` that checks them.
    return items if isinstance(value, list) else tuple(items)


def leaves(value: Any) -> list[Any]:
    found: list[Any] = []
    map_leaves(found.append, value)
    return found
