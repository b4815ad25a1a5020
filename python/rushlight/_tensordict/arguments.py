"""What the methods share in reading their arguments."""

import enum
import operator
from collections.abc import Iterable
from typing import Any

from .._attaching import method_of
from .._core import TensorDict
from .._errors import Error, IndexingError, UnsupportedError

attach = method_of(TensorDict)


class _Absent(enum.IntEnum):
    NO_DEFAULT = 0


NO_DEFAULT: Any = _Absent.NO_DEFAULT
"""Stands for an argument that wasn't given, where None means something."""


def path_of(key: Any) -> tuple[str, ...]:
    """A key is a string, or tuples of them nested in any way."""
    if isinstance(key, str):
        return (key,)
    if not isinstance(key, tuple) or not key:
        raise Error(f"a key is a string or a tuple of them, not {key!r}")
    return tuple(part for each in key for part in path_of(each))


def listed_keys(keys: Any) -> list[Any]:
    return [keys] if isinstance(keys, str) else list(keys)


def sizes_of(given: tuple[Any, ...]) -> list[int]:
    """From `f(2, 3)` or `f([2, 3])`."""
    is_sequence = len(given) == 1 and isinstance(given[0], Iterable) and getattr(given[0], "ndim", 1) > 0
    return [operator.index(size) for size in (given[0] if is_sequence else given)]


def batch_dim(td: TensorDict, dim: int) -> int:
    if not -td.ndim <= dim < td.ndim:
        raise IndexingError(f"the batch size {list(td.batch_size)} has no dimension {dim}")
    return operator.index(dim) % td.ndim


def batch_dims(td: TensorDict, dims: Any) -> list[int]:
    return [batch_dim(td, dim) for dim in sizes_of((dims,))]


def refuse(**options: Any) -> None:
    """Raises for the first of the options that is in use."""
    for name, value in options.items():
        if value is not None and value is not False:
            raise UnsupportedError(f"the option {name}={value!r} is unsupported")


def written_to(out: TensorDict | None, result: TensorDict) -> TensorDict:
    """The result, or `out` with the result copied into the tensors that it has."""
    if out is None:
        return result
    if out.batch_size != result.batch_size:
        raise Error(f"the result has the batch size {list(result.batch_size)}, but out has {list(out.batch_size)}")
    out._update(result, True)
    return out


def in_place_if(inplace: bool, td: TensorDict, result: TensorDict) -> TensorDict:
    return td._assign(result) if inplace else result
