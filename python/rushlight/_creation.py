"""Tensors from Python's data."""

from typing import Any

import numpy as np

from ._core import Tensor, call_operator
from ._devices import on_device
from ._dtypes import as_dtype
from ._errors import Error


def _as_lists(data: Any) -> Any:
    return [_as_lists(item) for item in data] if isinstance(data, list | tuple) else data


def as_tensor(data: Any, dtype: Any = None) -> Tensor:
    """A tensor over the memory of an array, where the dtype allows. Numbers and nested sequences are copied."""
    if isinstance(data, np.generic):
        data = np.array(data)
    if isinstance(data, range):
        data = list(data)
    if isinstance(data, list | tuple) and _holds_arrays(data):
        data = call_operator("aten::stack", [as_tensor(item, dtype) for item in data])
    if not isinstance(data, int | float | complex | list | tuple) and not hasattr(data, "__dlpack__"):
        raise Error(f"a tensor is made of numbers, arrays or sequences of those, not of a {type(data).__name__}")
    result: Tensor = call_operator("aten::as_tensor", _as_lists(data), dtype=None if dtype is None else as_dtype(dtype))
    return result


def tensor(data: Any, dtype: Any = None, *, device: Any = None, requires_grad: bool = False) -> Tensor:
    """A new tensor with a copy of an array, a number or nested sequences, typed as by `torch.tensor`."""
    result = as_tensor(data, dtype)
    if not isinstance(data, int | float | complex):
        result = result.detach().clone()
    result = on_device(result, device)
    if requires_grad:
        result.requires_grad_()
    return result


def _holds_arrays(items: list[Any] | tuple[Any, ...]) -> bool:
    """Whether there is more to a sequence than `aten::as_tensor` reads. Its first item speaks for the rest."""
    first: Any = items
    for _ in range(64):  # A list may contain itself.
        if not isinstance(first, list | tuple) or not first:
            break
        first = first[0]
    return isinstance(first, np.generic | range) or hasattr(first, "__dlpack__")
