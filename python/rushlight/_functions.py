"""The package's functions that aren't simply an operator of the same name, and the way to those that are."""

from typing import Any

from . import _core, _operators
from ._dtypes import BY_NAME
from ._operators import call


def manual_seed(seed: int) -> None:
    """Restart the random numbers. They differ from PyTorch's for the same seed."""
    _core.call_operator("aten::manual_seed", (int(seed) + 2**63) % 2**64 - 2**63)


def einsum(equation: str, *operands: Any) -> Any:
    """Sum products of the operands, in Einstein's notation."""
    return call("einsum", equation, *operands)


def meshgrid(*tensors: Any, indexing: str = "ij") -> Any:
    """One grid of coordinates for each vector."""
    return call("meshgrid", *tensors, indexing=indexing)


def lookup(name: str) -> Any:
    """The package's `__getattr__`: a dtype or an operator."""
    if (found := BY_NAME.get(name) or _operators.function(name)) is None:
        raise AttributeError(f"module 'rushlight' has no attribute {name!r}")
    return found


def names() -> list[str]:
    """What `lookup` finds."""
    return [*BY_NAME, *_operators.function_names()]
