"""Tensors from Python's data."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ._core import Tensor, call_operator
from ._devices import on_device
from ._dtypes import as_dtype
from ._errors import BadValueError, Error
from ._properties import Size


def _as_lists(data: Any) -> Any:
    return [_as_lists(item) for item in data] if isinstance(data, list | tuple) else data


def as_tensor(data: Any, dtype: Any = None, device: Any = None) -> Tensor:
    """A tensor over the memory of an array, where the dtype allows. Numbers and nested sequences are copied."""
    if isinstance(data, np.generic):
        data = np.array(data)
    if isinstance(data, Sequence) and not isinstance(data, list | tuple | str):
        data = list(data)
    if isinstance(data, list | tuple) and _holds_arrays(data):
        data = call_operator("aten::stack", [as_tensor(item, dtype) for item in data])
    if not isinstance(data, int | float | complex | list | tuple) and not hasattr(data, "__dlpack__"):
        raise Error(f"a tensor is made of numbers, arrays or sequences of those, not of a {type(data).__name__}")
    result: Tensor = call_operator("aten::as_tensor", _as_lists(data), dtype=None if dtype is None else as_dtype(dtype))
    return on_device(result, device)


def tensor(
    data: Any, dtype: Any = None, *, device: Any = None, requires_grad: bool = False, pin_memory: bool = False
) -> Tensor:
    """A new tensor with a copy of an array, a number or nested sequences, typed as by `torch.tensor`."""
    result = as_tensor(data, dtype)
    if not isinstance(data, int | float | complex):
        result = result.detach().clone()
    result = on_device(result.pin_memory() if pin_memory else result, device)
    if requires_grad:
        result.requires_grad_()
    return result


def asarray(
    obj: Any, *, dtype: Any = None, device: Any = None, copy: bool | None = None, requires_grad: bool | None = None
) -> Tensor:
    """`as_tensor`, which with `copy` always copies, and with `copy=False` raises where it would have to."""
    result = as_tensor(obj, dtype, device)
    if copy is False:
        shared = as_tensor(obj) if hasattr(obj, "__dlpack__") else None
        if shared is None or (shared.dtype, shared.device) != (result.dtype, result.device):
            raise BadValueError(f"this {type(obj).__name__} can't become a {result.dtype} tensor without a copy")
    result = result.clone() if copy else result
    if requires_grad is None or requires_grad == result.requires_grad:
        return result
    changed: Tensor = result.detach().requires_grad_(requires_grad)
    return changed


def from_dlpack(ext_tensor: Any, *, device: Any = None, copy: bool | None = None) -> Tensor:
    return asarray(ext_tensor, device=device, copy=copy)


def construct(dtype: Any, device: Any, args: tuple[Any, ...]) -> Tensor:
    """What PyTorch's constructors make: a tensor of the given sizes, or one with the given elements."""
    if len(args) == 1 and not isinstance(args[0], int | np.integer | Size):
        if isinstance(args[0], float):
            raise TypeError("a constructor takes sizes or a sequence. For one number, use tensor()")
        result: Tensor = call_operator("aten::alias", as_tensor(args[0], dtype))
    else:
        sizes = args[0] if len(args) == 1 and isinstance(args[0], Size) else args or [0]
        result = call_operator("aten::empty", list(sizes), dtype=as_dtype(dtype))
    return on_device(result, device)


class TensorType(type):
    """The type of `FloatTensor` and the like, which construct and recognise the CPU's tensors of one dtype."""

    dtype: Any

    def __call__(cls, *args: Any, device: Any = None) -> Tensor:
        return construct(cls.dtype, device, args)

    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, Tensor) and instance.dtype == cls.dtype and instance.device == "cpu"


TENSOR_TYPES = {
    f"{name}Tensor": TensorType(f"{name}Tensor", (), {"dtype": as_dtype(dtype), "__module__": "rushlight"})
    for name, dtype in {
        "Bool": "bool", "Byte": "uint8", "Char": "int8", "Short": "int16", "Int": "int32", "Long": "int64",
        "Half": "float16", "BFloat16": "bfloat16", "Float": "float32", "Double": "float64",
    }.items()
}  # fmt: skip
FloatTensor = TENSOR_TYPES["FloatTensor"]  # What `Tensor(...)` makes.


def _holds_arrays(items: list[Any] | tuple[Any, ...], depth: int = 0) -> bool:
    """Whether there is more to a sequence than `aten::as_tensor` reads."""
    kinds = set(map(type, items))
    if kinds <= {bool, int, float}:
        return False
    if any(issubclass(kind, np.generic | range) or hasattr(kind, "__dlpack__") for kind in kinds):
        return True
    if not any(issubclass(kind, list | tuple) for kind in kinds):
        return False
    if depth == 64:
        raise Error("the sequence is nested too deeply for a tensor, or contains itself")
    return any(_holds_arrays(item, depth + 1) for item in items if isinstance(item, list | tuple))
