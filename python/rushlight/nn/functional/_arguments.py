"""Reading and checking the arguments that many functions share."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from ..._core import Tensor
from ..._creation import as_tensor
from ..._errors import BadValueError
from ..._operators import call

Sizes = int | Sequence[int]


def tensor_of(x: Any) -> Tensor:
    """Any function takes an array where it takes a tensor."""
    return x if isinstance(x, Tensor) else as_tensor(x)


def sizes_to_check(x: Any) -> tuple[int, ...]:
    """Sizes that decide only whether to raise or warn. A trace isn't told of them, so they stay free to vary."""
    return x._unheard_sizes if isinstance(x, Tensor) else tuple(x.shape)


def apply(name: str, inplace: bool, /, *args: Any) -> Tensor:
    """Call an operator, or its in-place form."""
    result: Tensor = call(f"{name}_" if inplace else name, *args)
    return result


def compute(name: str, /, *args: Any, **kwargs: Any) -> Tensor:
    """Call an operator that has one result."""
    result: Tensor = call(name, *args, **kwargs)
    return result


def per_axis(name: str, value: Any, count: int) -> list[Any]:
    """One value for each of `count` spatial dimensions."""
    values = list(value) if isinstance(value, Sequence) else [value] * count
    if len(values) != count:
        raise BadValueError(f"{name} must be one number or {count} of them, but is {value}")
    return values


def position_in(choices: Sequence[str], name: str, given: str) -> int:
    """Operators take a choice by its number."""
    if given not in choices:
        raise BadValueError(f"the {name} must be one of {list(choices)}, not {given!r}")
    return choices.index(given)


def with_indices(pool: Callable[..., Any]) -> Callable[..., Any]:
    """The form of a pool that gives the indices of its maxima too, whatever `return_indices` says."""

    @functools.wraps(pool)
    def pool_with_indices(*args: Any, **kwargs: Any) -> Any:
        return pool(**inspect.signature(pool).bind(*args, **kwargs).arguments | {"return_indices": True})

    pool_with_indices.__name__ = pool_with_indices.__qualname__ = f"{pool.__name__}_with_indices"
    return pool_with_indices
