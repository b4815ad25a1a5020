"""Joining tensors, or TensorDicts."""

from collections.abc import Sequence
from typing import Any

from . import _tensordict
from ._operators import call, with_keywords

_synonyms = with_keywords(axis="dim", items="tensors", input="tensors")


def _join(name: str, tensors: Sequence[Any], dim: int, out: Any) -> Any:
    if isinstance(tensors, list | tuple) and (not tensors or hasattr(type(tensors[0]), "__dlpack__")):
        return call(name, tensors, dim) if out is None else call(name, tensors, dim, out=out)
    return getattr(_tensordict, name)(tensors, dim, **({} if out is None else {"out": out}))


@_synonyms
def stack(tensors: Sequence[Any], dim: int = 0, *, out: Any = None) -> Any:
    """Join along a new dimension."""
    return _join("stack", tensors, dim, out)


@_synonyms
def cat(tensors: Sequence[Any], dim: int = 0, *, out: Any = None) -> Any:
    """Join along a dimension that they have."""
    return _join("cat", tensors, dim, out)
