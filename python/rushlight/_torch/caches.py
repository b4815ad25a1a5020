"""The cache objects of transformers, as the named tuples of tensors in which they enter and leave a trace."""

import dataclasses
import hashlib
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import torch

from .._errors import UnsupportedError
from .._trees import is_dataclass, map_leaves
from .sizes import guarded

# As an int, it would be a guard, and each token would be traced again. So it is a size of a tensor with no elements, in
# the dimension in which the keys grow.
_COUNTER = "cumulative_length"
_PLAIN = (type(None), bool, int, float, str, torch.dtype, torch.device, type)


class FlatCache(NamedTuple):
    layout: str  # Names all of the object but its tensors, so a trace guards that.
    tensors: list[Any]


class WithCaches(NamedTuple):
    """The result of code that was given caches and didn't return them in their order, and what became of those."""

    result: Any
    caches: tuple[FlatCache, ...]


class _Outline(NamedTuple):
    kind: Any  # A class, or one of "tensor", "counter" and "plain".
    contents: Any = None  # A plain value, or the key and the outline of each part.


_outlines: dict[str, _Outline] = {}


def is_cache(value: Any) -> bool:
    module = sys.modules.get("transformers.cache_utils")
    return module is not None and isinstance(value, module.Cache)


def _find(is_wanted: Callable[[Any], bool], value: Any) -> list[Any]:
    """In the order of `map_leaves`. That would run the constructors of dataclasses, which a trace would record."""
    if is_wanted(value):
        return [value]
    if is_dataclass(value):
        value = [getattr(value, field.name) for field in dataclasses.fields(value)]
    parts = value.values() if isinstance(value, Mapping) else value if isinstance(value, list | tuple) else ()
    return [found for part in parts for found in _find(is_wanted, part)]


def caches_in(value: Any) -> list[Any]:
    return _find(is_cache, value)


def is_record(value: Any, cls: type) -> bool:
    """A named tuple comes back from a trace as another class of the same name."""
    return isinstance(value, tuple) and type(value).__name__ == cls.__name__ and hasattr(value, "_fields")


def is_flat(value: Any) -> bool:
    return is_record(value, FlatCache)


def _outline_of(value: Any, key: Any, tensors: list[Any]) -> _Outline:
    if isinstance(value, torch.Tensor):
        tensors.append(value)
        return _Outline("tensor")
    if key == _COUNTER and isinstance(value, int):
        tensors.append(torch.empty(1, 1, value, 0))
        return _Outline("counter")
    if isinstance(value, _PLAIN):
        return _Outline("plain", guarded(value))
    if type(value) in (list, tuple, dict):
        parts = list(value.items() if isinstance(value, dict) else enumerate(value))
    elif is_cache(value) or any(cls.__module__ == "transformers.cache_utils" for cls in type(value).__mro__):
        parts = sorted(vars(value).items())
    else:
        raise UnsupportedError(f"a trace can't follow a cache that holds a {type(value).__name__} as {key!r}")
    return _Outline(type(value), tuple((name, _outline_of(part, name, tensors)) for name, part in parts))


def _built(outline: _Outline, tensors: Iterator[Any], old: Any) -> Any:
    """The objects of `old` are filled anew, since the caller may hold any of them."""
    kind, contents = outline
    if isinstance(kind, str):
        return contents if kind == "plain" else next(tensors) if kind == "tensor" else next(tensors).size(2)
    old = old if type(old) is kind else None
    if kind in (list, tuple):
        before = dict(enumerate(old or ()))
        return kind(_built(part, tensors, before.get(key)) for key, part in contents)
    whole = kind.__new__(kind) if old is None else old
    members = whole if kind is dict else vars(whole)
    parts = {key: _built(part, tensors, members.get(key)) for key, part in contents}
    members.clear()
    members.update(parts)
    return whole


def flattened(cache: Any) -> FlatCache:
    tensors: list[Any] = []
    outline = _outline_of(cache, None, tensors)
    layout = f"{type(cache).__name__} {hashlib.sha256(repr(outline).encode()).hexdigest()[:16]}"
    _outlines.setdefault(layout, outline)
    return FlatCache(layout, tensors)


def restored(flat: Any, old: Any = None) -> Any:
    if flat.layout not in _outlines:
        raise UnsupportedError(f"the cache {flat.layout!r} comes from another process. Pass the object itself")
    return _built(_outlines[flat.layout], iter(flat.tensors), old)


def with_flat_caches(value: Any) -> Any:
    return map_leaves(lambda leaf: flattened(leaf) if is_cache(leaf) else leaf, value) if caches_in(value) else value


def map_flat_caches(function: Callable[[Any], Any], value: Any) -> Any:
    return map_leaves(lambda x: function(x) if is_flat(x) else x, value, is_flat) if _find(is_flat, value) else value


def with_flat_copies(value: Any) -> Any:
    return map_flat_caches(
        lambda flat: flat._replace(tensors=list(map(torch.clone, flat.tensors))), with_flat_caches(value)
    )


def call_with_caches(function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    """Calls code that takes and returns cache objects, where the caller has flat ones."""
    given: list[Any] = []

    def restore(flat: Any) -> Any:
        given.append(restored(flat))
        return given[-1]

    # By name, since a trace takes its arguments in any order.
    with_objects = map_flat_caches(restore, (args, dict(sorted(kwargs.items()))))
    if given:
        args, kwargs = with_objects
    result = function(*args, **kwargs)
    if list(map(id, caches_in(result)[: len(given)])) != list(map(id, given)):
        result = WithCaches(result, tuple(given))
    return with_flat_caches(result)
