"""The package's functions that take TensorDicts as well as tensors."""

from collections.abc import Mapping, Sequence
from typing import Any

from .. import _core
from .._core import TensorDict
from .._errors import Error
from .._operators import call
from .conversion import from_tensordict, is_ours, is_theirs


def stack(items: Sequence[Any], dim: int = 0) -> Any:
    """Join tensors, or TensorDicts, along a new dimension."""
    return _core.stack(items, dim) if len(items) and is_ours(items[0]) else call("stack", items, dim)


def cat(items: Sequence[Any], dim: int = 0) -> Any:
    """Join tensors, or TensorDicts, along a dimension that they have."""
    return _core.cat(items, dim) if len(items) and is_ours(items[0]) else call("cat", items, dim)


def pad(input: Any, pad_size: Sequence[int], value: float = 0.0) -> Any:
    """Pad a TensorDict's batch dimensions from the first on or, as PyTorch does, a tensor's from the last."""
    if is_ours(input):
        return _core.pad(input, pad_size, value)
    return call("constant_pad_nd", input, list(pad_size), value)


def assert_close(
    actual: Any,
    expected: Any,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = True,
    same_cycles: bool = True,
) -> None:
    """Raise an AssertionError, which names the path, unless two TensorDicts or two tensors are nearly equal."""

    def wrapped(value: Any, other: Any) -> TensorDict:
        if is_ours(value) or is_theirs(value):
            return value if is_ours(value) else from_tensordict(value)
        return TensorDict(value if isinstance(value, Mapping) else {"": value}, getattr(other, "batch_size", ()))

    try:
        _core.assert_close(wrapped(actual, expected), wrapped(expected, actual), rtol, atol, equal_nan, same_cycles)
    except Error as error:
        raise AssertionError(str(error)) from None
