"""The methods of `Tensor` that aren't simply an operator of the same name. Importing this module attaches them."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from . import _core, _functions, _hooks, _operators, autograd
from ._attaching import add_members, method_of
from ._core import Tensor, call_operator
from ._creation import TENSOR_TYPES, TensorType, as_tensor, construct, tensor
from ._devices import gpu_name, on_device
from ._dtypes import ALIASES, BY_NAME, as_dtype, find_dtype
from ._errors import Error, UnsupportedError
from ._methods import attach_operators
from ._operators import call, with_keywords, with_numpy_keywords
from ._properties import strided

attach_operators()
attach = method_of(Tensor)


@attach
def __iter__(self: Tensor) -> Iterator[Tensor]:
    return (self[i] for i in range(len(self)))


@attach
def __reversed__(self: Tensor) -> Any:
    return self.flip(0) if self.ndim > 0 else self


@attach
def __contains__(self: Tensor, element: Any) -> bool:
    return bool((self == element).any())


@attach
def __format__(self: Tensor, spec: str) -> str:
    return format(self.item() if self.ndim == 0 else repr(self), spec)


@attach
def __reduce__(self: Tensor) -> tuple[Any, ...]:
    return _restore, (self.detach().numpy(), self.dtype, self.requires_grad, self._is_parameter)


@attach
def __deepcopy__(self: Tensor, memo: dict[int, Any]) -> Tensor:
    twin = tensor(self.detach().numpy(), self.dtype, device=self.device, requires_grad=self.requires_grad)
    if self.grad is not None:
        twin.grad = self.grad.detach().clone()
    return twin._as_parameter(self.requires_grad) if self._is_parameter else twin


def _restore(array: Any, dtype: Any, requires_grad: bool, is_parameter: bool = False) -> Tensor:
    restored = tensor(array, dtype, requires_grad=requires_grad)
    return restored._as_parameter(requires_grad) if is_parameter else restored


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
    if targets and type(targets[0]) is int:
        targets[0] = gpu_name(targets[0])
    converted = call("to", self, *targets, **kwargs)
    names_device = targets and isinstance(targets[0], str | Tensor) and not find_dtype(targets[0])
    return on_device(converted, getattr(targets[0], "device", targets[0])) if names_device else converted


def _in_format(x: Tensor, memory_format: Any) -> Any:
    return x if memory_format is None else to(x, memory_format=memory_format)


def _type(self: Tensor, dtype: Any = None, non_blocking: bool = False) -> Any:
    """The tensor as a dtype or a class such as `LongTensor`. With no argument, the name of its own class."""
    if dtype is None:
        names = [name for name, each in TENSOR_TYPES.items() if each.dtype == self.dtype] or [str(self.dtype)]
        return f"rushlight.{'cuda.' if self.is_cuda else ''}{names[0]}"
    if isinstance(dtype, str):
        dtype = TENSOR_TYPES.get(dtype.rpartition(".")[2], dtype)
    return to(self, dtype.dtype if isinstance(dtype, TensorType) else as_dtype(dtype))


@attach
def cuda(self: Tensor, device: Any = None, non_blocking: bool = False, memory_format: Any = None) -> Any:
    return on_device(_in_format(self, memory_format), gpu_name(device))


@attach
def cpu(self: Tensor, memory_format: Any = None) -> Any:
    return on_device(_in_format(self, memory_format), "cpu")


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
@with_numpy_keywords
def size(self: Tensor, dim: int | None = None) -> Any:
    return self.shape if dim is None else call("size", self, dim)


@attach
@with_numpy_keywords
def norm(self: Tensor, p: Any = "fro", dim: Any = None, keepdim: bool = False, dtype: Any = None) -> Any:
    return _functions.norm(self, p, dim, keepdim, dtype=dtype)


@attach
@with_keywords(src="other")
def copy_(self: Tensor, other: Any, non_blocking: bool = False) -> Any:
    return call("copy_", self, other, non_blocking)


@attach
def polygamma(self: Tensor, n: int) -> Any:
    return call("polygamma", n, self)


@attach
def new_tensor(self: Tensor, data: Any, dtype: Any = None, device: Any = None, requires_grad: bool = False) -> Tensor:
    return tensor(data, dtype or self.dtype, device=device or self.device, requires_grad=requires_grad)


@attach
def new(self: Tensor, *args: Any, device: Any = None) -> Tensor:
    """Like `Tensor(...)`, with this tensor's dtype and device."""
    return construct(self.dtype, device or self.device, args)


@attach
def apply_(self: Tensor, callable: Callable[[Any], Any]) -> Any:
    """Replace each element by what a Python function makes of it."""
    if self.requires_grad:
        raise Error("apply_ can't change a tensor that requires gradients")
    return self.copy_(tensor([callable(each) for each in self.flatten().tolist()], self.dtype).view(self.shape))


@attach
def data_ptr(self: Tensor) -> Any:
    """The address of the first element."""
    if self.is_cuda:
        raise UnsupportedError("the address of a tensor on a GPU is given only through DLPack")
    return (self.detach().view(BY_NAME["int16"]) if self.dtype == "bfloat16" else self).numpy().ctypes.data


@attach
def backward(
    self: Tensor, gradient: Any = None, retain_graph: bool | None = None, create_graph: bool = False, inputs: Any = None
) -> None:
    """Add to the `grad` of each of the `inputs`, or else of each leaf that this tensor was computed from."""
    if inputs is None:
        call_operator("aten::backward", self, gradient, retain_graph, create_graph)
    else:
        autograd.backward(self, [gradient], retain_graph, create_graph, inputs=inputs)


class _Computed:
    """The `grad_fn` of any tensor that isn't a leaf. The tape can't be looked into."""

    def __repr__(self) -> str:
        return "<grad_fn>"


def _cast(name: str) -> Callable[..., Any]:
    def convert(self: Tensor, memory_format: Any = None) -> Any:
        return _in_format(to(self, BY_NAME[name]), memory_format)

    return convert


def _property(name: str) -> property:
    return property(lambda self: call(name, self))


_MEMBERS = {
    "type": _type,
    "byte": _cast("uint8"),
    "char": _cast("int8"),
    **{name: _cast(name) for name in [*ALIASES, "bool", "bfloat16"]},
    **{name: getattr(_functions, name) for name in ["nonzero", "stft", "unique", "unique_consecutive"]},
    "register_hook": _hooks.register_hook,
    "register_post_accumulate_grad_hook": _hooks.register_post_accumulate_grad_hook,
    "ndimension": lambda self: self.ndim,
    "nelement": lambda self: self.numel(),
    "data": property(
        lambda self: call_operator("prim::data", self), lambda self, new: _core.set_data(self, as_tensor(new))
    ),
    "grad_fn": property(lambda self: None if self.is_leaf else _Computed()),
    "itemsize": property(lambda self: self.dtype.itemsize),
    "nbytes": property(lambda self: self.numel() * self.dtype.itemsize),
    "layout": property(lambda self: strided),
    "is_cpu": property(lambda self: self.device == "cpu"),
    "is_cuda": property(lambda self: self.device != "cpu"),
    **{f"is_{kind}": property(lambda self: False) for kind in ["sparse", "nested", "meta", "mps"]},
    "T": _property("numpy_T"),
    "H": _property("matrix_H"),
    **{name: _property(name) for name in ["mT", "mH", "real", "imag", "retains_grad"]},
}
add_members(Tensor, _MEMBERS)
