"""The methods of `Tensor` that aren't simply an operator of the same name. Importing this module attaches them."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from . import _operators
from ._attaching import add_members, method_of
from ._core import Tensor
from ._creation import tensor
from ._devices import gpu_name, on_device
from ._dtypes import ALIASES, BY_NAME, as_dtype, find_dtype
from ._operators import call

attach = method_of(Tensor)


def _operator_method(self: Tensor, name: str) -> Any:
    if (method := _operators.method(name)) is None:
        raise AttributeError(f"a rushlight.Tensor has no attribute {name!r}", name=name, obj=self)
    setattr(Tensor, name, method)
    return getattr(self, name)


def _names(self: Tensor) -> list[str]:
    return [*dir(Tensor), *_operators.method_names()]


@attach
def __iter__(self: Tensor) -> Iterator[Tensor]:
    return (self[i] for i in range(len(self)))


@attach
def __contains__(self: Tensor, element: Any) -> bool:
    return bool((self == element).any())


@attach
def __format__(self: Tensor, spec: str) -> str:
    return format(self.item() if self.ndim == 0 else repr(self), spec)


@attach
def __reduce__(self: Tensor) -> tuple[Any, ...]:
    return _restore, (self.detach().numpy(), self.dtype, getattr(self, "requires_grad", False))


@attach
def __deepcopy__(self: Tensor, memo: dict[int, Any]) -> Tensor:
    return tensor(self.detach().numpy(), self.dtype, device=self.device, requires_grad=self.requires_grad)


def _restore(array: Any, dtype: Any, requires_grad: bool) -> Tensor:
    return tensor(array, dtype, requires_grad=requires_grad)


@attach
def __array_function__(self: Tensor, function: Callable[..., Any], types: Any, args: Any, kwargs: Any) -> Any:
    # Left to itself, `np.max(x, 0)` would call the tensor's `max`, which is PyTorch's.
    def plain(value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(plain, value))
        return np.asarray(value) if isinstance(value, Tensor) else value

    return function(*plain(args), **{name: plain(value) for name, value in kwargs.items()})


@attach
def to(self: Tensor, *args: Any, **kwargs: Any) -> Any:
    """The tensor in another dtype, on another device, or like another tensor."""
    targets = list(map(_operators.target, args))
    converted = call("to", self, *targets, **kwargs)
    names_device = targets and isinstance(targets[0], str | Tensor) and not find_dtype(targets[0])
    return on_device(converted, getattr(targets[0], "device", targets[0])) if names_device else converted


@attach
def cuda(self: Tensor, device: Any = None, non_blocking: bool = False) -> Any:
    return on_device(self, gpu_name(device))


@attach
def cpu(self: Tensor) -> Any:
    return on_device(self, "cpu")


@attach
def view(self: Tensor, *args: Any, **kwargs: Any) -> Any:
    """The same memory in another shape, or as another dtype."""
    if len(args) == 1 and (dtype := find_dtype(args[0])):
        return call("view", self, dtype=dtype, **kwargs)
    return call("view", self, *args, **kwargs)


@attach
def where(self: Tensor, condition: Any, other: Any) -> Any:
    """This tensor where the condition holds, and `other` elsewhere."""
    return call("where", condition, self, other)


@attach
def nonzero(input: Tensor, *, as_tuple: bool = False) -> Any:
    """The positions of the elements that aren't zero: one row for each, or one tensor for each dimension."""
    return call("nonzero_numpy" if as_tuple else "nonzero", input)


def _cast(name: str) -> Callable[[Tensor], Any]:
    return lambda self: to(self, BY_NAME[name])


def _property(name: str) -> property:
    return property(lambda self: call(name, self))


_MEMBERS = {
    "__getattr__": _operator_method,
    "__dir__": _names,
    "type": lambda self, dtype: to(self, as_dtype(dtype)),
    "byte": _cast("uint8"),
    "char": _cast("int8"),
    **{name: _cast(name) for name in [*ALIASES, "bool", "bfloat16"]},
    "is_cuda": property(lambda self: self.device != "cpu"),
    "T": _property("numpy_T"),
    **{name: _property(name) for name in ["mT", "mH", "real", "imag"]},
}
add_members(Tensor, _MEMBERS)
